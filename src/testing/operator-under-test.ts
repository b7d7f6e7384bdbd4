import { inspect } from 'node:util'
import type { ReconcileReport } from '../controller/api/report.ts'
import type { Operator } from '../operator/define-operator.ts'
import type { RunningOperator, StartOptions } from '../operator/options.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { formatKey } from '../resource/object.ts'
import type { Logger, LogMethod } from '../telemetry/logger.ts'
import { MovableClock } from './clock.ts'
import { CreationTimes } from './creation-times.ts'

/**
 * `settled()` waits for this many quick retries, which get past a conflict or a lost response.
 * A failure that outlasts them is what the test wants to see.
 */
const QUICK_RETRIES = 3
const QUICK_DELAY = 1000

/** One line of an operator's log, with its fields. */
export interface LogLine {
  readonly level: 'debug' | 'info' | 'warn' | 'error'
  readonly message: string
  readonly [field: string]: unknown
}

export function formatLine({ level, message, ...fields }: LogLine): string {
  return `${level} ${message} ${inspect(fields, { breakLength: Infinity, compact: true })}`
}

/** Adds each line to `lines`, and also prints it if `SETPOINT_TEST_LOG` is set. */
export function recordingLogger(lines: LogLine[], bound: object = {}): Logger {
  const method =
    (level: LogLine['level']): LogMethod =>
    (first: string | object, message: string = '') => {
      const given = typeof first === 'string' ? { message: first } : { ...first, message }
      const line = { ...bound, ...given, level }
      lines.push(line)
      if (process.env.SETPOINT_TEST_LOG) process.stderr.write(`${formatLine(line)}\n`)
    }
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    child: (fields) => recordingLogger(lines, { ...bound, ...fields }),
  }
}

/** The operator under test across its restarts, and what it has reported. */
export class OperatorUnderTest {
  readonly reconciles: ReconcileReport[] = []
  readonly logs: LogLine[] = []
  readonly clock: MovableClock = new MovableClock()
  readonly creationTimes: CreationTimes = new CreationTimes((stamped) => stamped + this.clock.lead)
  /** Why the operator stopped itself, if it did. */
  failure: Error | undefined
  #running: RunningOperator | undefined
  /** When to stop waiting for each quick retry. It never comes if the object has been deleted since. */
  readonly #retries: Map<string, number> = new Map()

  get running(): RunningOperator {
    if (!this.#running) throw this.failure ?? new ConfigError('The operator is not running. Call start() first.')
    return this.#running
  }

  /** Where it serves webhooks, while it runs. */
  get webhookUrl(): string | undefined {
    return this.#running?.urls.webhooks
  }

  get isIdle(): boolean {
    return this.#running?.idle ?? true
  }

  async start(operator: Operator, options: StartOptions): Promise<void> {
    if (this.#running) throw new ConfigError('The operator is already running. Call stop() first, or restart().')
    this.failure = undefined
    const running = await operator.start({
      ...options,
      clock: this.clock,
      middleware: [this.creationTimes.middleware],
      log: recordingLogger(this.logs),
      onReconcile: (report) => {
        this.#record(report)
        options.onReconcile?.(report)
      },
    })
    this.#running = running
    running.stopped.catch((cause: unknown) => {
      if (this.#running !== running) return
      this.#running = undefined
      this.failure = new Error(`The operator stopped itself: ${messageOf(cause)}`, { cause })
    })
  }

  async stop(): Promise<void> {
    const running = this.#running
    this.#running = this.failure = undefined
    await running?.stop()
    this.#retries.clear()
  }

  /** Why the operator is not ready. */
  async problems(): Promise<string[]> {
    return this.running.problems()
  }

  async metrics(): Promise<string> {
    return this.running.registry.metrics()
  }

  /** Lets the operator catch up, and says what it is still doing. One that is stopped does nothing. */
  async activity(): Promise<string | undefined> {
    const running = this.#running
    if (!running) return undefined
    await running.catchUp()
    if (!running.idle) return 'the operator is still reconciling'
    // Whoever has stopped the clock runs the retries too.
    if (this.clock.isStopped) return undefined
    const [retried] = [...this.#retries].find(([, overdue]) => performance.now() < overdue) ?? []
    return retried && `${retried} is about to be retried`
  }

  #record(report: ReconcileReport): void {
    this.reconciles.push(report)
    const { controller, object, result, failures, nextIn = Infinity } = report
    const key = `${controller} ${formatKey(object)}`
    // Its own delete does not wake a reconcile that waits for a child to go, so only the retry will see that it has.
    const awaitsOwnDelete = result === 'waiting' && report.writes.some(({ verb }) => verb === 'delete')
    if ((result === 'error' || awaitsOwnDelete) && failures <= QUICK_RETRIES && nextIn <= QUICK_DELAY)
      this.#retries.set(key, performance.now() + nextIn + QUICK_DELAY)
    else this.#retries.delete(key)
  }
}
