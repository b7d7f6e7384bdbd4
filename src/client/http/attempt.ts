/** One try at a request on one connection. It always ends: by a reply, a failure, a time limit or a signal. */
import type { IncomingHttpHeaders } from 'node:http'
import type { Connection, Exchange, Outgoing, Receiver } from './connection.ts'
import type { Sink } from './request.ts'
import { Deadline, onAbort, type Signals } from './waiting.ts'

/** More of a refusal than this is not kept. It is above the size of any object that the server could echo. */
const REFUSAL_LIMIT = 8 << 20

export type Outcome =
  | { readonly type: 'done' }
  | { readonly type: 'refused'; readonly code: number; readonly body: string }
  | { readonly type: 'lost'; readonly problem: string; readonly unsent?: boolean; readonly timedOut?: boolean }
  | { readonly type: 'thrown'; readonly error: unknown }

export interface TimeLimits {
  /** For the whole reply, or for a watch's acceptance. */
  readonly reply: number
  /** For a watch: how long it may then be quiet. */
  readonly quiet?: number
}

export class Attempt implements Receiver {
  code: number | undefined
  headers: IncomingHttpHeaders = {}
  readonly outcome: Promise<Outcome>
  readonly #sink: Sink
  readonly #limits: TimeLimits
  readonly #exchange: Exchange
  readonly #stopListening: () => void
  #resolve: ((outcome: Outcome) => void) | undefined
  #deadline: Deadline
  #refusal: Buffer[] | undefined
  #refusalSize = 0
  #streaming = false
  #paused = false

  constructor(connection: Connection, outgoing: Outgoing, sink: Sink, limits: TimeLimits, signals: Signals) {
    this.#sink = sink
    this.#limits = limits
    this.outcome = new Promise((resolve) => (this.#resolve = resolve))
    this.#exchange = connection.send(outgoing, this)
    this.#deadline = this.#limit(limits.reply, 'no complete answer within')
    this.#stopListening = onAbort(signals, (error) => this.#cancel({ type: 'thrown', error }))
  }

  head(code: number, headers: IncomingHttpHeaders): void {
    if (!this.#resolve) return
    this.code = code
    this.headers = headers
    if (code < 200 || code > 299) return void (this.#refusal = [])
    if (this.#limits.quiet === undefined) return
    this.#streaming = true
    this.#deadline.clear()
    this.#deadline = this.#limit(this.#limits.quiet, 'the connection was silent for')
    const pause = (paused: boolean): void => {
      if (!this.#resolve) return
      this.#paused = paused
      this.#deadline.restart()
      this.#exchange[paused ? 'pause' : 'resume']()
    }
    const cancel = (): void => this.#cancel({ type: 'done' })
    this.#guard(() => this.#sink.start?.({ pause: () => pause(true), resume: () => pause(false), cancel }))
  }

  data(chunk: Buffer): void {
    if (!this.#resolve) return
    if (this.#streaming) this.#deadline.restart()
    if (!this.#refusal) return this.#guard(() => this.#sink.data(chunk))
    this.#refusal.push(chunk)
    if ((this.#refusalSize += chunk.length) > REFUSAL_LIMIT)
      this.#cancel({ type: 'refused', code: this.code ?? 0, body: '' })
  }

  end(): void {
    if (this.code === undefined) this.fail('the connection was closed')
    else if (!this.#refusal) this.#settle({ type: 'done' })
    else this.#settle({ type: 'refused', code: this.code, body: Buffer.concat(this.#refusal).toString() })
  }

  fail(problem: string, unsent?: boolean): void {
    if (this.#resolve) this.#settle({ type: 'lost', problem, unsent })
  }

  alive(): void {
    if (this.#resolve && this.#streaming) this.#guard(() => this.#sink.alive?.())
  }

  #limit(milliseconds: number, problem: string): Deadline {
    return new Deadline(milliseconds, () => {
      if (!this.#paused) this.#cancel({ type: 'lost', problem: `${problem} ${milliseconds / 1000} s`, timedOut: true })
    })
  }

  #guard(action: () => void): void {
    try {
      action()
    } catch (error) {
      this.#cancel({ type: 'thrown', error })
    }
  }

  #cancel(outcome: Outcome): void {
    if (!this.#resolve) return
    this.#settle(outcome)
    this.#exchange.cancel()
  }

  #settle(outcome: Outcome): void {
    this.#deadline.clear()
    this.#stopListening()
    this.#resolve?.(outcome)
    this.#resolve = undefined
  }
}
