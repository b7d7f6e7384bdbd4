/**
 * One service, from its first try at starting to its stop.
 *
 * Every value that `start` gives is stopped exactly once, even one that arrives after its try was given up.
 * While the service is not ready it has a `problem`, and each change of that is logged.
 */
import { setMaxListeners } from 'node:events'
import { backoff } from '../resource/backoff.ts'
import { type Clock, sleep } from '../resource/clock.ts'
import { ConfigError, fullMessageOf } from '../resource/errors.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { NamedService, Service, ServiceContext } from './service.ts'

const START_TIMEOUT = 60_000
const SLOW_START = 10_000
const RETRY_DELAYS = [100, 30_000] as const
/** Handlers wait through this many failures, so that one lost connection at a restart marks no object as not ready. */
const ROUTINE_FAILURES = 3
const CHECK_PERIOD = 5000
const CHECK_TIMEOUT = 5000
const STOP_TIMEOUT = 5000

export interface RunningServiceOptions extends NamedService, Omit<ServiceContext, 'signal'> {
  /** The services that it uses. */
  readonly needs: readonly RunningService[]
  readonly clock: Clock
  mask(text: string): string
}

export class RunningService {
  readonly name: string
  /** Resolves when it has started, has failed a few times, or is stopped. */
  readonly tried: Promise<void>
  readonly started: Promise<void>
  /** Present from its start until its stop. */
  current: { readonly value: unknown } | undefined
  readonly #service: Service
  readonly #options: RunningServiceOptions
  readonly #log: Logger
  readonly #stopping: AbortController = new AbortController()
  #attempt: AbortController | undefined
  /** The latest call of `start`, with the stop of a value that came too late. */
  #starting: Promise<unknown> = Promise.resolve()
  #problem: string | undefined = 'is starting.'
  #markTried: () => void = () => {}
  #markStarted: () => void = () => {}

  constructor(options: RunningServiceOptions) {
    this.name = options.name
    this.#service = options.service
    this.#options = options
    this.#log = options.log
    this.tried = new Promise((resolve) => (this.#markTried = resolve))
    this.started = new Promise((resolve) => (this.#markStarted = resolve))
  }

  get problem(): string | undefined {
    const lacking = this.current ? undefined : this.#options.needs.find(({ current }) => !current)
    const problem = lacking ? `waits for another. ${lacking.problem}` : this.#problem
    return problem && `Service "${this.name}" ${problem}`
  }

  /** Starts it and then checks it, until it is stopped. Rejects only with a `ConfigError` from its `start`. */
  async run(): Promise<void> {
    const [{ needs, clock }, { signal }] = [this.#options, this.#stopping]
    await Promise.all(needs.map(({ tried }) => tried))
    if (needs.some(({ current }) => !current)) this.#markTried()
    await Promise.all(needs.map(({ started }) => started))
    for (let failures = 1; !signal.aborted && !this.current; failures++) {
      const began = clock.now()
      try {
        await this.#start()
      } catch (error) {
        if (signal.aborted) return
        this.#problem = `cannot start: ${this.#describe(error)}`
        if (error instanceof ConfigError) throw new ConfigError(this.problem)
        this.#log.warn({ failures }, `${this.problem} It will be tried again.`)
        if (failures >= ROUTINE_FAILURES || clock.now() - began >= SLOW_START) this.#markTried()
        await sleep(clock, backoff(failures, ...RETRY_DELAYS), signal)
      }
    }
    if (signal.aborted) return
    this.#log.info(`Started service "${this.name}".`)
    this.#problem = this.#service.ready && 'has not answered its first readiness check.'
    this.#markStarted()
    this.#markTried()
    await this.#keepChecking()
  }

  /** Ends its tries and its checks. A value that it has stays in use until `stop`. */
  halt(): void {
    this.#stopping.abort(new Error('The operator is stopping.'))
    if (!this.current) this.#attempt?.abort(this.#stopping.signal.reason)
    this.#markTried()
  }

  async stop(): Promise<void> {
    this.halt()
    const { current } = this
    this.current = undefined
    this.#problem = 'has stopped.'
    this.#attempt?.abort(this.#stopping.signal.reason)
    await this.#within(STOP_TIMEOUT, current ? this.#dispose(current.value) : this.#starting).catch(() =>
      this.#log.warn(`Service "${this.name}" did not stop within ${STOP_TIMEOUT / 1000}s, and is left behind.`),
    )
  }

  async #start(): Promise<void> {
    const { config, services, log, clock } = this.#options
    const attempt = (this.#attempt = new AbortController())
    const { signal } = attempt
    setMaxListeners(0, signal)
    const starting = (async (): Promise<void> => {
      const value = await this.#service.start({ config, services, log, signal })
      if (signal.aborted) await this.#dispose(value)
      else this.current = { value }
    })()
    this.#starting = starting.catch(() => {})
    const cancel = clock.after(SLOW_START, () =>
      log.warn(`Service "${this.name}" has not started after ${SLOW_START / 1000}s. Still waiting.`),
    )
    try {
      await this.#within(START_TIMEOUT, starting, signal)
    } catch (error) {
      if (this.current) return
      attempt.abort(error)
      throw error
    } finally {
      cancel()
    }
  }

  async #keepChecking(): Promise<void> {
    const [service, { current }, { signal }] = [this.#service, this, this.#stopping]
    if (!service.ready || !current) return
    let wasFailing = false
    while (!signal.aborted) {
      const problem = await this.#within(CHECK_TIMEOUT, (async () => service.ready?.(current.value))(), signal).then(
        (answer) => (answer === false ? 'is not ready: its check gave false.' : undefined),
        (error: unknown) => `is not ready: ${this.#describe(error)}`,
      )
      if (signal.aborted) return
      this.#problem = problem
      if (problem && !wasFailing) this.#log.warn(`${this.problem}`)
      if (!problem && wasFailing) this.#log.info(`Service "${this.name}" is ready again.`)
      wasFailing = problem !== undefined
      await sleep(this.#options.clock, CHECK_PERIOD, signal)
    }
  }

  async #dispose(value: unknown): Promise<void> {
    try {
      await this.#service.stop?.(value)
    } catch (error) {
      this.#log.warn(`Service "${this.name}" failed to stop: ${this.#describe(error)}`)
    }
  }

  /** Settles as `work` does, or rejects when the time is up or `signal` fires. */
  #within(limit: number, work: Promise<unknown>, signal?: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const end = (): void => {
        cancel()
        signal?.removeEventListener('abort', giveUp)
      }
      const giveUp = (): void => {
        end()
        reject(new Error(`it gave no answer within ${limit / 1000}s`))
      }
      const cancel = this.#options.clock.after(limit, giveUp)
      signal?.addEventListener('abort', giveUp)
      void work.then(resolve, reject).finally(end)
    })
  }

  #describe(error: unknown): string {
    return `${this.#options.mask(fullMessageOf(error)).replace(/\s+/g, ' ').replace(/\.$/, '')}.`
  }
}
