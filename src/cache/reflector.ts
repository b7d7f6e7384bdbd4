/**
 * List and watch, for ever, as client-go's reflector does. It keeps no objects, and says when it cannot keep up.
 *
 * It always watches from an explicit resourceVersion. A server that was restored from a backup accepts a watch from a
 * version that it has lost, and stays silent. So a watch that broke is followed by an audit, or else by a fresh list.
 */
import type { Client, ListOptions, WatchEvent, WatchOptions } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { backoff } from '../resource/backoff.ts'
import { type Clock, realClock, sleep } from '../resource/clock.ts'
import { messageOf } from '../resource/errors.ts'
import { type DraftOf, type Kind, resourceName } from '../resource/kind.ts'

export interface ReflectorOptions<T> {
  readonly kind: Kind
  /** Lists and takes in the objects. Resolves with the list's version, or `undefined` if an optional kind is not served. */
  list(signal: AbortSignal): Promise<string | undefined>
  watch(options: WatchOptions & { readonly signal: AbortSignal }): AsyncIterable<WatchEvent<T>>
  onEvent(event: WatchEvent<T>): void
  /** Lets a watch go on where the last one ended. Without it, every watch starts from a fresh list. */
  readonly resume?: {
    version(): string
    /** Runs before a broken watch is resumed. Resolves with whether the server still has the history that was seen. */
    audit(signal: AbortSignal): Promise<boolean>
  }
  /** Asked in place of a list while an optional kind is absent. True if a list is worth trying. */
  mayBeServed?(): Promise<boolean>
  /** A list or an audit has ended. */
  onSynced?(): void
  /** `problem` was set, changed or cleared. */
  onHealth?(): void
  onWatchError?(error: unknown): void
  /** Milliseconds to wait after an attempt that took `elapsed` and failed. Default: exponential backoff. */
  retryDelay?(elapsed: number): number
  readonly clock?: Clock
}

const MIN_DELAY = 100
/** The longest delay at first, so that a restart of the API server is over for us almost as soon as it is for others. */
const PROMPT_DELAY = 2000
/** Later, a delay is at most this part of the time that the trouble has lasted. */
const PATIENCE = 0.2
/** client-go's reflector backs off as far. */
const LONGEST_OUTAGE_DELAY = 30_000
/** controller-runtime asks discovery for a missing CRD as often. */
const LONGEST_ABSENCE_DELAY = 10_000
/** A watch that delivers nothing has to last this long to count as working. */
const SHORTEST_WATCH = 1000
const SUSPICIOUS_FAILURES = 3

export class Reflector<T> {
  /** Why the objects are not being kept current. */
  problem: string | undefined
  /** When the server last answered, on the clock. */
  lastContact: number
  readonly #options: ReflectorOptions<T>
  readonly #clock: Clock
  #attempt: AbortController = new AbortController()
  /** The version of the last list. */
  #listed: string | undefined
  #mustList: boolean = true
  #mustAudit: boolean = false
  #failures: number = 0
  #failingSince: number = 0
  /** Since when an optional kind has not been served. */
  #absentSince: number | undefined
  #isWaiting: boolean = false

  constructor(options: ReflectorOptions<T>) {
    this.#options = options
    this.#clock = options.clock ?? realClock
    this.lastContact = this.#clock.now()
  }

  /** Whether a list or an audit is due. */
  get mayBeStale(): boolean {
    return this.#mustList || this.#mustAudit
  }

  /** Resolves after `stop` has fired, and never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    const { kind, resume } = this.#options
    const abort = (): void => this.#attempt.abort()
    stop.addEventListener('abort', abort)
    while (!stop.aborted) {
      const { signal } = (this.#attempt = new AbortController())
      const began = this.#clock.now()
      const wasWoken = this.#isWaiting
      this.#isWaiting = false
      try {
        if (!resume) this.#mustList = true
        else if (this.#mustAudit && !this.#mustList) await this.#audit(resume.audit(signal))
        if (this.#mustList && (wasWoken || (await this.#isWorthListing()))) await this.#list(signal)
        if (this.#listed === undefined) this.#working()
        else if (await this.#watch(resume?.version() ?? this.#listed, signal)) continue
        else this.#failed(`The server keeps closing the watch of ${resourceName(kind)} at once.`, 'routine')
      } catch (error) {
        if (signal.aborted) continue
        this.#classify(error)
      }
      this.#isWaiting = true
      await sleep(this.#clock, this.#options.retryDelay?.(this.#clock.now() - began) ?? this.#backoff(), signal)
      this.#isWaiting = signal.aborted
    }
    stop.removeEventListener('abort', abort)
  }

  /** Drops a watch that may be behind, in favour of a fresh list. */
  relist(): void {
    if (this.#mustList) return
    this.#mustList = true
    this.rewatch()
  }

  /** Drops the watch, and starts another from `resume.version()`. */
  rewatch(): void {
    this.#attempt.abort()
  }

  /** Ends the wait for the next attempt, when there is evidence that it will succeed. */
  retryNow(): void {
    if (this.#isWaiting) this.#attempt.abort()
  }

  #backoff(): number {
    const limit = (since: number, longest: number): number =>
      Math.min(Math.max((this.#clock.now() - since) * PATIENCE, PROMPT_DELAY), longest)
    // With no failure, it is waiting for the CRD of an optional kind.
    if (this.#failures === 0) return limit(this.#absentSince ?? Infinity, LONGEST_ABSENCE_DELAY)
    return backoff(this.#failures, MIN_DELAY, limit(this.#failingSince, LONGEST_OUTAGE_DELAY))
  }

  async #isWorthListing(): Promise<boolean> {
    if (this.#absentSince === undefined || ((await this.#options.mayBeServed?.()) ?? true)) return true
    this.lastContact = this.#clock.now()
    return false
  }

  async #audit(audit: Promise<boolean>): Promise<void> {
    if (!(await audit)) {
      this.#mustList = true
      const resource = resourceName(this.#options.kind)
      this.#report(`The cache of ${resource} differs from the server, as after a restore of etcd.`)
    }
    this.#synced()
  }

  async #list(signal: AbortSignal): Promise<void> {
    this.#listed = await this.#options.list(signal)
    this.#mustList = this.#listed === undefined
    this.#absentSince = this.#mustList ? (this.#absentSince ?? this.#clock.now()) : undefined
    this.#synced()
  }

  #synced(): void {
    this.lastContact = this.#clock.now()
    this.#mustAudit = false
    this.#options.onSynced?.()
  }

  /** Resolves with whether the watch worked before it ended. */
  async #watch(resourceVersion: string, signal: AbortSignal): Promise<boolean> {
    let worked = false
    let cancelTrial: (() => void) | undefined
    const working = (): void => {
      worked = true
      this.#working()
    }
    const onContact = (): void => {
      this.lastContact = this.#clock.now()
      // Being accepted proves little: a broken proxy accepts every watch, and then closes it.
      cancelTrial ??= this.#clock.after(SHORTEST_WATCH, working)
    }
    const onCutShort = (): void => {
      this.#mustAudit = true
    }
    try {
      for await (const event of this.#options.watch({ resourceVersion, signal, onContact, onCutShort })) {
        signal.throwIfAborted()
        this.lastContact = this.#clock.now()
        if (event.type !== 'BOOKMARK') working()
        this.#options.onEvent(event)
      }
      return worked
    } catch (error) {
      this.#options.onWatchError?.(error)
      throw error
    } finally {
      cancelTrial?.()
    }
  }

  #classify(error: unknown): void {
    const { kind } = this.#options
    const missing = isApiError(error, 404)
    // The second happens when etcd was restored from a backup.
    const expired =
      isApiError(error, 410) || (isApiError(error, 504) && /too large resource version/i.test(error.message))
    if (missing || expired) this.#mustList = true
    // A refusal such as a 403 comes from a server that is up. Anything else may be the outage of a restore.
    if (!isApiError(error) || error.code >= 500) this.#mustAudit = true
    if (missing && !kind.optional)
      this.#failed(`The cluster does not serve ${resourceName(kind)} ${kind.version}. Install its CRD.`, 'serious')
    else this.#failed(messageOf(error), missing || expired ? 'routine' : 'serious')
  }

  /** A routine failure becomes a problem only when it repeats. */
  #failed(problem: string, severity: 'serious' | 'routine'): void {
    if (this.#failures === 0) this.#failingSince = this.#clock.now()
    const repeated = ++this.#failures >= SUSPICIOUS_FAILURES
    if (severity === 'routine' && repeated) this.#mustList = true
    // A watch that keeps failing at one version, as on an oversized event, gets past it only by a list.
    if (this.#failures % 10 === 0) this.#mustList = true
    if (severity === 'serious' || repeated) this.#report(problem)
  }

  #working(): void {
    this.#failures = 0
    this.#report(undefined)
  }

  #report(problem: string | undefined): void {
    if (problem === this.problem) return
    this.problem = problem
    this.#options.onHealth?.()
  }
}

/**
 * Reports each object of a kind, then each change, through outages, until the signal fires.
 * It keeps nothing, so it cannot report a deletion that it missed. `onSynced` follows each list, which may hide one.
 */
export function follow<K extends Kind>(
  client: Client,
  kind: K,
  selection: ListOptions & { readonly signal: AbortSignal },
  onChange: (object: DraftOf<K>, deleted: boolean) => void,
  options: Pick<ReflectorOptions<DraftOf<K>>, 'onSynced' | 'retryDelay'> = {},
): Promise<void> {
  return new Reflector<DraftOf<K>>({
    ...options,
    kind,
    // Hearing of an object twice does no harm.
    list: (signal) =>
      client.listEach(kind, { ...selection, signal, onRestart() {} }, (object) => onChange(object, false)),
    watch: (watch) => client.watch(kind, { ...selection, ...watch }),
    onEvent({ type, object }) {
      if (type !== 'BOOKMARK') onChange(object, type === 'DELETED')
    },
  }).run(selection.signal)
}
