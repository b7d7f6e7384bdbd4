/**
 * Keeps one store current through a reflector, and tells listeners of each change.
 * After a fresh list, every difference reaches them, deletes included.
 */
import { EventEmitter, once } from 'node:events'
import type { Client, ListOptions, WatchEvent, WatchOptions } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { equalJson } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type KubeObject } from '../resource/object.ts'
import { isNewer } from '../resource/version.ts'
import { audit } from './audit.ts'
import { mayBeServed } from './discovery.ts'
import { transform } from './transform.ts'
import { matcherOf } from './matching.ts'
import { type Change, ObjectStore } from './object-store.ts'
import { Reflector } from './reflector.ts'
import type { Share } from './share.ts'
import { forEachYielding } from './yielding.ts'

interface InformerEvents {
  /** `initial` marks the objects of the first list. */
  change: [change: Change, initial: boolean]
  /** An object that its share leaves out has changed. With no key, any number of those may have. */
  passed: [key?: string, isDeleted?: boolean]
  /** An optional kind's CRD came or went. */
  served: []
  /** `problem` was set, changed or cleared. */
  health: []
  /** `problem` was cleared. */
  recovered: []
  /** The store's version moved, or a list ended. */
  progress: []
}

/** Takes the objects that a share has gained from a list, while the watch goes on. */
export interface Load {
  add(reply: KubeObject): void
  /** @param isComplete - Whether `add` has been given all of a list. */
  end(isComplete: boolean): void
}

/** How long a resumed watch has to deliver the deletion of what the audit found missing. */
const REPLAY_TIME = 3000

export class Informer extends EventEmitter<InformerEvents> {
  readonly kind: Kind
  readonly selection: ListOptions
  readonly store: ObjectStore = new ObjectStore()
  readonly selects: (object: AnyObject) => boolean
  /** Absent if it keeps every object that it selects. */
  readonly share: Share | undefined
  /** Whether the first list is in, and has been reported. */
  synced: boolean = false
  served: boolean = true
  /** Whether its last view has closed, so that nobody needs it to sync any more. */
  closed: boolean = false
  /** Lists completed. */
  lists: number = 0
  /** When the last completed list was asked for. */
  listedAt: number = -Infinity
  readonly #client: Client
  readonly #manager: string
  readonly #reflector: Reflector<KubeObject>
  readonly #stopping: AbortController = new AbortController()
  /** Keys that the last audit did not find, and of which the watch has said nothing since. */
  #missing: Set<string> = new Set()
  /** For each load under way, the keys that the watch has spoken of since it began. */
  readonly #loads: Set<Set<string>> = new Set()
  /** The object that came last. */
  #latest: AnyObject | undefined

  constructor(client: Client, manager: string, kind: Kind, selection: ListOptions, share?: Share) {
    super()
    this.setMaxListeners(0)
    this.#client = client
    this.#manager = manager
    this.kind = kind
    this.selection = selection
    this.selects = matcherOf(selection)
    this.share = share
    this.#reflector = new Reflector({
      kind,
      list: (signal) => this.#list(signal),
      watch: (options) => this.#watch(options),
      resume: { version: () => this.store.version, audit: (signal) => this.#audit(signal) },
      mayBeServed: () => mayBeServed(client, kind),
      onEvent: (event) => this.#observe(event),
      onSynced: () => this.emit('progress'),
      onHealth: () => {
        this.emit('health')
        if (!this.problem) this.emit('recovered')
      },
    })
  }

  /** Why the store is not being kept current. */
  get problem(): string | undefined {
    return this.#reflector.problem
  }

  get lastContact(): number {
    return this.#reflector.lastContact
  }

  /** Whether the store may hold a history that the server has lost, so that its version proves nothing. */
  get mayBeStale(): boolean {
    return this.#reflector.mayBeStale || this.#missing.size > 0
  }

  /** Resolves after `stop()`. */
  run(): Promise<void> {
    return this.#reflector.run(this.#stopping.signal)
  }

  stop(): void {
    this.#stopping.abort()
  }

  /** Stops, and ends every wait in `until`. */
  close(): void {
    this.closed = true
    this.stop()
    this.emit('progress')
  }

  relist(): void {
    this.#reflector.relist()
  }

  retryNow(): void {
    this.#reflector.retryNow()
  }

  /** Goes on from a later version at which the server held just what the store does. False if the store may be stale. */
  skipTo(version: string): boolean {
    if (this.mayBeStale || this.share?.isLoaded === false) return false
    this.store.bookmark(version)
    this.#reflector.rewatch()
    this.#tellOfGap()
    return true
  }

  keeps(object: AnyObject): boolean {
    return this.share?.keeps(object) ?? true
  }

  /** Call before the list is asked for. Gives nothing if the store has all of its share. */
  beginLoad(): Load | undefined {
    const { share, store } = this
    if (!share || share.isLoaded) return undefined
    const [{ generation }, watched] = [share, new Set<string>()]
    this.#loads.add(watched)
    return {
      add: (reply) => {
        const key = formatKey(reply.metadata)
        // The watch knows better, also of a deletion. So does a relist or a load that has ended first.
        if (share.loaded >= generation || watched.has(key) || !share.keeps(reply)) return
        const current = this.#take(key, reply)
        if (store.fill(key, current)) this.emit('change', { key, current }, false)
      },
      end: (isComplete) => {
        this.#loads.delete(watched)
        if (isComplete) share.loaded = Math.max(share.loaded, generation)
      },
    }
  }

  /** Drops the objects that have left its share. To listeners they have left the selection. */
  async evict(): Promise<void> {
    if (!this.share || this.share.isWhole) return
    await forEachYielding(this.store.values(), ({ metadata }) => {
      const key = formatKey(metadata)
      const old = this.store.evict(key, (object) => this.keeps(object))
      if (old) this.emit('change', { key, old }, false)
    })
  }

  /** Resolves once `condition` holds, or the informer is closed. It is tried whenever the store moves on. */
  async until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    while (!this.closed && !condition()) await once(this, 'progress', { signal })
  }

  /** The object with which a new version under this key has most in common. */
  likest(key: string): AnyObject | undefined {
    return this.store.get(key) ?? this.#latest
  }

  #transform(key: string, reply: KubeObject): AnyObject {
    return transform(reply, this.#manager, this.likest(key))
  }

  #take(key: string, reply: KubeObject): AnyObject {
    const known = this.store.known(key, reply.metadata.resourceVersion)
    return (this.#latest = known?.metadata.uid === reply.metadata.uid ? known : this.#transform(key, reply))
  }

  /** After a restore, one UID and resourceVersion can stand for two different states. */
  #takeListed(key: string, reply: KubeObject): AnyObject {
    const known = this.store.known(key, reply.metadata.resourceVersion)
    const isSame = known && equalJson(known, { ...reply, metadata: { ...reply.metadata, managedFields: undefined } })
    return (this.#latest = isSame ? known : this.#transform(key, reply))
  }

  async #audit(signal: AbortSignal): Promise<boolean> {
    const selection = { ...this.selection, signal }
    const loaded = this.share?.loaded
    // What the share has gained since it was last loaded is yet to come.
    const isExpected = (object: AnyObject): boolean => loaded === this.share?.generation && this.keeps(object)
    const { version, diverged, missing } = await audit(this.#client, this.kind, selection, this.store, isExpected)
    this.#tellOfGap()
    this.#missing = missing
    // The overlay would take replies from the restored server for old news, and not show them.
    if (isNewer(this.store.version, version)) this.store.bookmark('0')
    return !diverged
  }

  async #list(signal: AbortSignal): Promise<string | undefined> {
    const began = performance.now()
    const generation = this.share?.generation
    let listing = this.store.beginList()
    const onRestart = (): void => void (listing = this.store.beginList())
    const version = await this.#client
      .listEach(this.kind, { ...this.selection, signal, onRestart, streaming: true }, (reply) => {
        if (!this.keeps(reply)) return
        const key = formatKey(reply.metadata)
        this.store.addListed(listing, key, this.#takeListed(key, reply))
      })
      .catch((error: unknown) => {
        if (!this.kind.optional || !isApiError(error, 404)) throw error
        listing.objects.clear()
      })
    // The list has left out what the share gained meanwhile, and would replace what has been loaded of that.
    if (generation !== this.share?.generation) return this.#list(signal)
    if (this.share) this.share.loaded = this.share.generation
    const wasServed = this.served
    this.served = version !== undefined
    await forEachYielding(this.store.finishList(listing, version ?? '0'), (change) =>
      this.emit('change', change, !this.synced),
    )
    if (this.synced && wasServed !== this.served) this.emit('served')
    await this.evict()
    if (this.synced) this.#tellOfGap()
    this.#missing.clear()
    this.listedAt = began
    this.synced = true
    this.lists++
    return version ?? undefined
  }

  async *#watch(options: WatchOptions): AsyncIterable<WatchEvent<KubeObject>> {
    const replay = setTimeout(() => this.#missing.size > 0 && this.relist(), REPLAY_TIME)
    try {
      yield* this.#client.watch(this.kind, { ...this.selection, ...options })
    } finally {
      clearTimeout(replay)
    }
  }

  #observe({ type, object }: WatchEvent<KubeObject>): void {
    if (type === 'BOOKMARK') this.store.bookmark(object.metadata.resourceVersion)
    else {
      const key = formatKey(object.metadata)
      this.#missing.delete(key)
      for (const watched of this.#loads) watched.add(key)
      if (!this.keeps(object)) this.#pass(key, object, type === 'DELETED')
      else
        for (const change of this.store.observe(key, this.#take(key, object), type === 'DELETED'))
          this.emit('change', change, false)
    }
    this.emit('progress')
  }

  /** Takes in an event of an object that is not kept, though its last state may have been. */
  #pass(key: string, object: KubeObject, isDeleted: boolean): void {
    const old = this.store.observe(key, object, true)[0]?.old
    if (old === object) return void this.emit('passed', key, isDeleted)
    const isSame = !isDeleted && old?.metadata.uid === object.metadata.uid
    this.emit('change', { key, old, current: isSame ? this.#transform(key, object) : undefined }, false)
  }

  #tellOfGap(): void {
    if (this.share && !this.share.isWhole) this.emit('passed')
  }
}
