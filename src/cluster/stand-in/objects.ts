/**
 * Every object of the cluster, kept by one watch for each kind.
 *
 * A write through `readOwnWrites` returns only once its watch has delivered it. So a controller that has created a
 * pod sees that pod on its next run, and needs no record of what it expects.
 */
import { EventEmitter, once } from 'node:events'
import { isFinallyDeleted } from '../../cache/cache.ts'
import { Multimap } from '../../cache/multimap.ts'
import { Reflector } from '../../cache/reflector.ts'
import type { Client, Interceptor } from '../../client/api.ts'
import { type DraftOf, type Kind, resourceName } from '../../resource/kind.ts'
import { formatKey, type KubeObject, type ObjectKey } from '../../resource/object.ts'

/** An object with its kind. */
export interface Entry {
  readonly kind: Kind
  readonly object: KubeObject
}

/** `object` is the latest version, or the last one if it was deleted. */
export interface Change extends Entry {
  readonly old?: KubeObject
  readonly deleted: boolean
}

interface Store {
  readonly kind: Kind
  readonly byKey: Map<string, KubeObject>
  readonly stop: AbortController
  /** How far its watch has come. */
  version: number
}

const LONGEST_LAG = 10_000

export class Objects {
  readonly #client: Client
  readonly #onChange: (change: Change) => void
  readonly #stores: Map<string, Store> = new Map()
  readonly #outOfReach: Map<string, Store> = new Map()
  readonly #byUid: Map<string, Entry> = new Map()
  readonly #dependents: Multimap<string> = new Multimap()
  readonly #deletedOwners: Map<string, Entry> = new Map()
  readonly #progress: EventEmitter = new EventEmitter().setMaxListeners(0)

  constructor(client: Client, onChange: (change: Change) => void) {
    this.#client = client
    this.#onChange = onChange
  }

  get kinds(): Kind[] {
    return Array.from(this.#stores.values(), ({ kind }) => kind)
  }

  /** Starts to watch a kind, in place of any other version of it. Resolves after the first list. */
  watch(kind: Kind, metadataOnly: boolean): Promise<void> {
    const former = this.#stores.get(resourceName(kind))
    if (former?.kind.version === kind.version) return Promise.resolve()
    former?.stop.abort()
    const byKey = (former ?? this.#outOfReach.get(resourceName(kind)))?.byKey ?? new Map()
    this.#outOfReach.delete(resourceName(kind))
    const store: Store = { kind, byKey, stop: new AbortController(), version: 0 }
    this.#stores.set(resourceName(kind), store)
    const reach = (version: string): void => {
      store.version = Number(version)
      this.#progress.emit(resourceName(kind))
    }
    const list = async (signal: AbortSignal): Promise<string> => {
      const listed = new Map<string, KubeObject>()
      const options = { metadataOnly, signal, onRestart: () => listed.clear() }
      const version = await this.#client.listEach(kind, options, (object) => listed.set(object.metadata.uid, object))
      signal.throwIfAborted()
      for (const object of store.byKey.values()) if (!listed.has(object.metadata.uid)) this.#put(store, object, true)
      for (const object of listed.values()) this.#put(store, object, false)
      reach(version)
      return version
    }
    return new Promise((onSynced) => {
      void new Reflector<KubeObject>({
        kind,
        list,
        onSynced,
        watch: (options) => this.#client.watch(kind, { ...options, metadataOnly }),
        onEvent: ({ type, object }) => {
          if (type !== 'BOOKMARK') this.#put(store, object, type === 'DELETED')
          reach(object.metadata.resourceVersion)
        },
      })
        .run(store.stop.signal)
        .then(onSynced)
    })
  }

  /**
   * Stops watching a resource, such as `sites.example.com`. Unless `areGone`, its objects are only out of reach, and
   * still count as owners.
   */
  forget(resource: string, areGone: boolean): void {
    const store = this.#stores.get(resource) ?? this.#outOfReach.get(resource)
    if (!store) return
    store.stop.abort()
    this.#stores.delete(resource)
    if (!areGone) return void this.#outOfReach.set(resource, store)
    this.#outOfReach.delete(resource)
    for (const object of store.byKey.values()) this.#put(store, object, true)
  }

  stop(): void {
    for (const { stop } of this.#stores.values()) stop.abort()
  }

  find<K extends Kind>(kind: K, key: ObjectKey): DraftOf<K> | undefined {
    return this.#stores.get(resourceName(kind))?.byKey.get(formatKey(key))
  }

  /** Without a namespace, those of the whole cluster. */
  list<K extends Kind>(kind: K, namespace?: string): DraftOf<K>[] {
    const all = [...(this.#stores.get(resourceName(kind))?.byKey.values() ?? [])]
    return namespace ? all.filter(({ metadata }) => metadata.namespace === namespace) : all
  }

  withUid(uid: string): Entry | undefined {
    return this.#byUid.get(uid)
  }

  /** An owner that was seen to go. It is remembered while it has dependents, because its CRD may go as well. */
  deletedOwner(uid: string): Entry | undefined {
    return this.#deletedOwners.get(uid)
  }

  /** The objects with an owner reference to this UID. */
  dependentsOf(uid: string): Entry[] {
    return [...this.#dependents.get(uid)].flatMap((each) => this.#byUid.get(each) ?? [])
  }

  readonly readOwnWrites: Interceptor = {
    call: async (call, next) => {
      const reply = await next(call)
      const store = this.#stores.get(resourceName(call.kind))
      if (!store || call.verb === 'get' || call.subresource === 'token') return reply
      // The reply to a write that removes its object does not carry the version of the removal.
      const isSeen = (): boolean => {
        if (call.verb === 'delete') return isGoing(this.#byUid.get(call.uid ?? '')?.object)
        if (isRemoved(reply)) return !this.#byUid.has(reply.metadata.uid)
        return store.version >= Number(reply.metadata.resourceVersion)
      }
      const signal = AbortSignal.any([store.stop.signal, AbortSignal.timeout(LONGEST_LAG)])
      while (!isSeen()) await once(this.#progress, resourceName(call.kind), { signal })
      return reply
    },
  }

  #put({ kind, byKey }: Store, object: KubeObject, deleted: boolean): void {
    const { uid, ownerReferences = [] } = object.metadata
    const old = this.#byUid.get(uid)?.object
    for (const owner of old?.metadata.ownerReferences ?? []) this.#dependents.delete(owner.uid, uid)
    if (deleted) {
      byKey.delete(formatKey(object.metadata))
      this.#byUid.delete(uid)
    } else {
      delete object.metadata.managedFields
      byKey.set(formatKey(object.metadata), object)
      this.#byUid.set(uid, { kind, object })
      for (const owner of ownerReferences) this.#dependents.add(owner.uid, uid)
    }
    if (deleted && this.#dependents.has(uid)) this.#deletedOwners.set(uid, { kind, object })
    else this.#deletedOwners.delete(uid)
    for (const owner of old?.metadata.ownerReferences ?? [])
      if (!this.#dependents.has(owner.uid)) this.#deletedOwners.delete(owner.uid)
    this.#onChange({ kind, object, old, deleted })
  }
}

function isGoing(object: KubeObject | undefined): boolean {
  return !object || object.metadata.deletionTimestamp !== undefined
}

/** Whether a write took the last thing that held a deleted object. A Namespace also has finalizers in its spec. */
function isRemoved(object: KubeObject): boolean {
  return isFinallyDeleted(object) && object.kind !== 'Namespace'
}
