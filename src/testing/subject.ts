import type { ReconcileReport } from '../controller/api/report.ts'
import type { Operator } from '../operator/define-operator.ts'
import type { RunningOperator, StartOptions } from '../operator/options.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { formatKey } from '../resource/object.ts'
import { type LogLine, recordingLogger } from './log.ts'

/** A conflict or a lost response is mended by these retries. What fails more often is the state to be tested. */
const QUICK_RETRIES = 3
const QUICK_DELAY = 1000

/** The operator under test across its restarts, and what it has reported. */
export class Subject {
  readonly reconciles: ReconcileReport[] = []
  readonly logs: LogLine[] = []
  /** Why the operator stopped itself, if it did. */
  failure: Error | undefined
  #running: RunningOperator | undefined
  /** When each quick retry is overdue, as it is for an object that has been deleted since. */
  readonly #retries: Map<string, number> = new Map()

  get running(): RunningOperator {
    if (!this.#running) throw this.failure ?? new ConfigError('The operator is not running. Call start() first.')
    return this.#running
  }

  async start(operator: Operator, options: StartOptions): Promise<void> {
    if (this.#running) throw new ConfigError('The operator is already running. Call stop() first, or restart().')
    this.failure = undefined
    const running = await operator.start({
      ...options,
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

  /** Lets the operator catch up, and says what it is still doing. One that is stopped does nothing. */
  async activity(): Promise<string | undefined> {
    const running = this.#running
    if (!running) return undefined
    await running.catchUp()
    if (!running.idle) return 'the operator is still reconciling'
    const [retried] = [...this.#retries].find(([, overdue]) => performance.now() < overdue) ?? []
    return retried && `${retried} is about to be retried`
  }

  #record(report: ReconcileReport): void {
    this.reconciles.push(report)
    const { controller, object, result, failures, nextIn = Infinity } = report
    const key = `${controller} ${formatKey(object)}`
    if (result === 'error' && failures <= QUICK_RETRIES && nextIn <= QUICK_DELAY)
      this.#retries.set(key, performance.now() + nextIn + QUICK_DELAY)
    else this.#retries.delete(key)
  }
}
