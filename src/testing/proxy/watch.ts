import type { Readable } from 'node:stream'
import { Fragments } from '../../client/codec/fragments.ts'
import type { KubeObject } from '../../resource/object.ts'
import type { Faults } from './faults.ts'
import { matches, type ProxiedRequest, type RequestMatch } from './request.ts'

/** Keeps a watch's events back for this many milliseconds, or with `Infinity` until the fault ends. */
export interface Lag {
  readonly match: RequestMatch
  readonly delay: number
}

interface Pending {
  readonly line: string
  readonly arrived: number
}

/** The events of one watch on their way to the client: in order, and as late as the faults in force say. */
export class WatchRelay {
  readonly request: ProxiedRequest
  readonly #lags: Faults<Lag>
  #pending: Pending[] = []
  #ended = false
  #failure: Error | undefined
  #wake = (): void => {}

  constructor(request: ProxiedRequest, source: Readable, lags: Faults<Lag>) {
    this.request = request
    this.#lags = lags
    const line = new Fragments(Infinity, () => {
      throw new RangeError('An event is too large.')
    })
    source.on('data', (chunk: Buffer) => {
      let start = 0
      for (let stop; !this.#ended && (stop = chunk.indexOf('\n', start) + 1) > 0; start = stop) {
        this.#pending.push({ line: line.finish(chunk, start, stop), arrived: performance.now() })
        for (const lag of lags.active) if (matches(lag.rule.match, request)) lag.hit()
      }
      line.add(chunk.subarray(start))
      this.#wake()
    })
    source.on('close', () => {
      this.#failure = source.errored ?? undefined
      this.#ended = true
      this.#wake()
    })
  }

  async *events(): AsyncGenerator<Buffer> {
    while (!this.#failure && (this.#pending.length > 0 || !this.#ended)) {
      const [next] = this.#pending
      const delays = this.#lags.active
        .filter(({ rule }) => matches(rule.match, this.request))
        .map(({ rule }) => rule.delay)
      const wait = !next ? Infinity : next.arrived < 0 ? 0 : next.arrived + Math.max(0, ...delays) - performance.now()
      if (next && wait <= 0) {
        this.#pending.shift()
        yield Buffer.from(next.line)
        continue
      }
      let timer: NodeJS.Timeout | undefined
      await new Promise<void>((resolve) => {
        this.#wake = resolve
        if (wait < Infinity) timer = setTimeout(resolve, wait)
      })
      clearTimeout(timer)
    }
    if (this.#failure) throw this.#failure
  }

  /** Looks again at what is due, after a fault has ended. */
  release(coalesce: boolean): void {
    if (coalesce) this.#pending = coalesced(this.#pending)
    this.#wake()
  }

  /** Drops what is pending and ends the watch, after one last line that no fault holds back. */
  cut(line?: string): void {
    this.#pending = line ? [{ line, arrived: -1 }] : []
    this.#ended = true
    this.#wake()
  }
}

/** Each object's last event. One that came and went meanwhile is never seen. */
function coalesced(pending: readonly Pending[]): Pending[] {
  const last = new Map<unknown, Pending & { readonly added: boolean }>()
  for (const { line, arrived } of pending) {
    const { type, object } = JSON.parse(line) as { type: string; object: Partial<KubeObject> }
    const key = object.metadata?.uid ?? type
    const added = last.get(key)?.added ?? type === 'ADDED'
    last.delete(key)
    if (added && type === 'DELETED') continue
    last.set(key, { added, arrived, line: `${JSON.stringify({ type: added ? 'ADDED' : type, object })}\n` })
  }
  return [...last.values()]
}
