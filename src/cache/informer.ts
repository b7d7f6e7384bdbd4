/**
 * Keeps one store current by list and watch, for ever, and says so when it cannot.
 *
 * It always watches from an explicit resourceVersion. It lists again when that version has expired, when watches keep
 * closing empty, and when asked; every difference, deletes included, then reaches the listeners. A watch that broke
 * is resumed only after an audit, since the server may have been restored from a backup meanwhile.
 */
import { EventEmitter, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client, ListOptions } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { backoff } from '../resource/backoff.ts'
import { messageOf } from '../resource/errors.ts'
import { equalJson } from '../resource/json.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type AnyObject, formatKey, type KubeObject } from '../resource/object.ts'
import { compareVersions } from '../resource/version.ts'
import { audit } from './audit.ts'
import { transform } from './transform.ts'
import { matcherOf } from './matching.ts'
import { type Change, ObjectStore } from './object-store.ts'
import { forEachYielding } from './yielding.ts'

interface InformerEvents {
  /** `initial` marks the objects of the first list. */
  change: [change: Change, initial: boolean]
  /** An optional kind's CRD came or went. */
  served: []
  /** `problem` was set, changed or cleared. */
  health: []
  /** The store's version moved, or a list ended. */
  progress: []
}

const MIN_DELAY = 100
const MAX_DELAY = 2000
/** After this many failures in a row the outage is a long one, and is probed less often. */
const LONG_OUTAGE = 60
const LONG_MAX_DELAY = 10_000
/** A watch that delivers nothing has to last this long to count as working. */
const SHORTEST_WATCH = 1000
const SUSPICIOUS_FAILURES = 3
/** How long a resumed watch has to deliver the deletion of what the audit found missing. */
const REPLAY_TIME = 3000

export class Informer extends EventEmitter<InformerEvents> {
  readonly kind: Kind
  readonly selection: ListOptions
  readonly store: ObjectStore = new ObjectStore()
  readonly selects: (object: AnyObject) => boolean
  /** Whether the first list is in, and has been reported. */
  synced: boolean = false
  served: boolean = true
  /** Why the store is not being kept current. */
  problem: string | undefined
  lastContact: number = performance.now()
  /** Lists completed. */
  lists: number = 0
  /** When the last completed list was asked for. */
  listedAt: number = -Infinity
  readonly #client: Client
  readonly #manager: string
  #attempt: AbortController = new AbortController()
  #mustList: boolean = true
  #mustAudit: boolean = false
  /** Keys that the last audit did not find, and of which the watch has said nothing since. */
  #missing: Set<string> = new Set()
  #failures: number = 0
  #stopped: boolean = false

  constructor(client: Client, manager: string, kind: Kind, selection: ListOptions) {
    super()
    this.setMaxListeners(0)
    this.#client = client
    this.#manager = manager
    this.kind = kind
    this.selection = selection
    this.selects = matcherOf(selection)
  }

  /** Whether the store may hold a history that the server has lost, so that its version proves nothing. */
  get mayBeStale(): boolean {
    return this.#mustList || this.#mustAudit || this.#missing.size > 0
  }

  /** Resolves after `stop()`. */
  async run(): Promise<void> {
    while (!this.#stopped) {
      const { signal } = (this.#attempt = new AbortController())
      try {
        if (this.#mustAudit && !this.#mustList) await this.#audit(signal)
        if (this.#mustList) await this.#list(signal)
        if (this.served && (await this.#watch(signal))) continue
        if (this.served)
          this.#failed(`The server keeps closing the watch of ${resourceName(this.kind)} at once.`, 'doubt')
      } catch (error) {
        if (signal.aborted) continue
        this.#classify(error)
      }
      const max = this.#failures > LONG_OUTAGE ? LONG_MAX_DELAY : MAX_DELAY
      await sleep(this.served ? backoff(this.#failures, MIN_DELAY, max) : MAX_DELAY, undefined, { signal }).catch(
        () => {},
      )
    }
  }

  stop(): void {
    this.#stopped = true
    this.#attempt.abort()
  }

  /** Drops a watch that may be behind, in favour of a fresh list. */
  relist(): void {
    if (this.#mustList) return
    this.#mustList = true
    this.#attempt.abort()
  }

  /** Goes on from a later version at which the server held just what the store does. False while in doubt. */
  skipTo(version: string): boolean {
    if (this.mayBeStale) return false
    this.store.bookmark(version)
    this.#attempt.abort()
    return true
  }

  /** Resolves once `condition` holds. It is tried whenever the store moves on. */
  async until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    while (!condition()) await once(this, 'progress', { signal })
  }

  #classify(error: unknown): void {
    const missing = isApiError(error, 404)
    // The second happens when etcd was restored from a backup.
    const expired =
      isApiError(error, 410) || (isApiError(error, 504) && /too large resource version/i.test(error.message))
    if (missing || expired) this.#mustList = true
    // A refusal such as a 403 comes from a server that is up. Anything else may be the outage of a restore.
    if (!isApiError(error) || error.code >= 500) this.#mustAudit = true
    if (missing && !this.kind.optional)
      this.#failed(
        `The cluster does not serve ${resourceName(this.kind)} ${this.kind.version}. Install its CRD.`,
        'sure',
      )
    else this.#failed(messageOf(error), missing || expired ? 'doubt' : 'sure')
  }

  /** A doubtful failure is routine once, and a problem when it repeats. */
  #failed(problem: string, certainty: 'sure' | 'doubt'): void {
    const repeated = ++this.#failures >= SUSPICIOUS_FAILURES
    if (certainty === 'doubt' && repeated) this.#mustList = true
    // A watch that keeps failing at one version, as on an oversized event, gets past it only by a list.
    if (this.#failures % 10 === 0) this.#mustList = true
    if (certainty === 'sure' || repeated) this.#report(problem)
  }

  #report(problem: string | undefined): void {
    if (problem === this.problem) return
    this.problem = problem
    this.emit('health')
  }

  #take(key: string, reply: KubeObject): AnyObject {
    const known = this.store.known(key, reply.metadata.resourceVersion)
    return known?.metadata.uid === reply.metadata.uid ? known : transform(reply, this.#manager)
  }

  /** After a restore, one UID and resourceVersion can stand for two different states. */
  #takeListed(key: string, reply: KubeObject): AnyObject {
    const known = this.store.known(key, reply.metadata.resourceVersion)
    const isSame = known && equalJson(known, { ...reply, metadata: { ...reply.metadata, managedFields: undefined } })
    return isSame ? known : transform(reply, this.#manager)
  }

  async #audit(signal: AbortSignal): Promise<void> {
    const { version, diverged, missing } = await audit(
      this.#client,
      this.kind,
      { ...this.selection, signal },
      this.store,
    )
    this.lastContact = performance.now()
    this.#mustAudit = false
    this.#missing = missing
    if (diverged) this.#diverged()
    // The overlay would take replies from the restored server for old news, and not show them.
    if ((compareVersions(version, this.store.version) ?? 0) < 0) this.store.bookmark('0')
    this.emit('progress')
  }

  #diverged(): void {
    this.#mustList = true
    this.#report(`The cache of ${resourceName(this.kind)} differs from the server, as after a restore of etcd.`)
  }

  async #list(signal: AbortSignal): Promise<void> {
    const began = performance.now()
    const listing = this.store.beginList()
    const version = await this.#client
      .listEach(this.kind, { ...this.selection, signal }, (reply) => {
        const key = formatKey(reply.metadata)
        this.store.addListed(listing, key, this.#takeListed(key, reply))
      })
      .catch((error: unknown) => {
        if (!this.kind.optional || !isApiError(error, 404)) throw error
        listing.objects.clear()
      })
    this.lastContact = performance.now()
    const wasServed = this.served
    this.served = version !== undefined
    await forEachYielding(this.store.finishList(listing, version ?? '0'), (change) =>
      this.emit('change', change, !this.synced),
    )
    if (this.synced && wasServed !== this.served) this.emit('served')
    this.#mustList = !this.served
    this.#mustAudit = false
    this.#missing.clear()
    this.listedAt = began
    this.synced = true
    this.lists++
    if (!this.served) this.#working()
    this.emit('progress')
  }

  #working(): void {
    this.#failures = 0
    this.#report(undefined)
  }

  /** Resolves with whether the watch worked before it ended. */
  async #watch(signal: AbortSignal): Promise<boolean> {
    let worked = false
    let trial: NodeJS.Timeout | undefined
    const working = (): void => {
      worked = true
      this.#working()
    }
    const onContact = (): void => {
      this.lastContact = performance.now()
      // Being accepted proves little: a broken proxy accepts every watch, and then closes it.
      trial ??= setTimeout(working, SHORTEST_WATCH)
    }
    const onCutShort = (): void => {
      this.#mustAudit = true
    }
    const replay = setTimeout(() => this.#missing.size > 0 && this.relist(), REPLAY_TIME)
    try {
      const options = { ...this.selection, resourceVersion: this.store.version, signal, onContact, onCutShort }
      for await (const { type, object } of this.#client.watch(this.kind, options)) {
        signal.throwIfAborted()
        this.lastContact = performance.now()
        if (type === 'BOOKMARK') this.store.bookmark(object.metadata.resourceVersion)
        else {
          working()
          const key = formatKey(object.metadata)
          this.#missing.delete(key)
          for (const change of this.store.observe(key, this.#take(key, object), type === 'DELETED'))
            this.emit('change', change, false)
        }
        this.emit('progress')
      }
      return worked
    } finally {
      clearTimeout(trial)
      clearTimeout(replay)
    }
  }
}
