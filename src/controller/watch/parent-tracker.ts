/**
 * Finds the object behind a key, also where the cache cannot show it and work is still owed: outside the filter, or
 * after it lost its finalizer. It also notes what only a passing version of an object shows.
 */
import type { Cluster } from '../../cache/cluster.ts'
import type { Change } from '../../cache/object-store.ts'
import { timestamp } from '../../resource/conditions.ts'
import { type AnyObject, formatKey, parseKey } from '../../resource/object.ts'
import { hasFinalizer, type Marks, wasWrittenBy } from '../api/marks.ts'
import { claimOn, heldFinalizer, type Install, storedRecord } from '../api/record.ts'
import type { Sources } from './sources.ts'
import { hasLostMarks, needsAttention, type Target, targetOf } from './target.ts'

interface Options extends Pick<Sources, 'parents' | 'held'> {
  readonly cluster: Cluster
  readonly marks: Marks
  readonly install: Install
  /** The field managers whose finalizer, with no record beside it, shows that an object is not new. Absent if nobody asks. */
  readonly trustedManagers?: readonly string[]
  /** Whether the controller has a `gone` handler. */
  readonly hearsDeletions: boolean
  /** Whether this replica works on the key. */
  owns(key: string): boolean
}

/** An object that has lost the controller's marks, or is outside the filter, where only its metadata is watched. */
interface Unmarked {
  /** The last version that had them. */
  readonly marked: AnyObject
  /** The last version seen without them. Absent if it is not known to have lost them. */
  readonly seen?: AnyObject
}

export class ParentTracker {
  readonly #options: Options
  readonly #unmarked: Map<string, Unmarked> = new Map()
  /** The last state of each object that has vanished from the cache, until `gone` has run for it. */
  readonly #vanished: Map<string, AnyObject> = new Map()
  readonly #propagations: Map<string, Target['propagation']> = new Map()

  constructor(options: Options) {
    this.#options = options
  }

  keys(): Iterable<string> {
    return [...this.#unmarked.keys(), ...this.#vanished.keys()]
  }

  forget(key: string): void {
    this.#unmarked.delete(key)
  }

  observe(change: Change, isFromList: boolean): void {
    this.#notePropagation(change, isFromList)
    const { key, old, current } = change
    if (!this.#options.owns(key)) return
    this.#noteLostMarks(change)
    const hasVanished = old && old.metadata.uid !== current?.metadata.uid
    if (hasVanished && this.#options.hearsDeletions && !this.#vanished.has(key)) this.#vanished.set(key, old)
  }

  /** Call when `gone` has run, or will not be tried again. */
  heard(key: string): void {
    this.#vanished.delete(key)
  }

  /** Observes a change that the watch of held objects saw, and says whether it calls for a reconcile. */
  observeHeld(change: Change, isFromList: boolean): boolean {
    const { parents, marks, install, owns } = this.#options
    const { key, old, current } = change
    const [known, cached] = [this.#unmarked.get(key), parents.view.get(parseKey(key))]
    const marked = known?.marked ?? cached
    // A list cannot show that an object lost its marks before it went, and after a restore of etcd it was never deleted.
    const isLost =
      old &&
      !isFromList &&
      !(current ?? old).metadata.deletionTimestamp &&
      claimOn(old, marks, install) === 'ours' &&
      (!current || hasLostMarks(old, current, marks))
    if (isLost && owns(key) && marked?.metadata.uid === old.metadata.uid && heldFinalizer(marked, marks))
      this.#unmarked.set(key, { marked, seen: known?.seen ?? marked })
    if (cached) return false
    this.#notePropagation(change, isFromList)
    return current && needsAttention(current, marks, install) ? true : known !== undefined
  }

  /** Finds the held objects that lack the label, as when a release has added a filter. It keeps nothing that it reads. */
  async sweep(signal: AbortSignal, found: (key: string) => void): Promise<void> {
    const { cluster, parents, held, marks, install } = this.#options
    const { view } = parents
    for (const { selection } of held && view.served ? held.informers : [])
      await cluster.client.listEach(
        view.kind,
        { namespace: selection.namespace, metadataOnly: true, signal },
        (each) => {
          if (needsAttention(each, marks, install) && !view.get(each.metadata)) found(formatKey(each.metadata))
        },
      )
  }

  async find(key: string, signal: AbortSignal): Promise<Target | undefined> {
    const { cluster, parents, held, marks, install, trustedManagers } = this.#options
    const { view } = parents
    const { marked, seen } = this.#unmarked.get(key) ?? {}
    const vanished = this.#vanished.get(key)
    if (vanished && !seen) {
      // To a watch, an object that leaves the filter looks deleted.
      const live = await cluster.client.find(view.kind, parseKey(key), { metadataOnly: true, signal })
      if (live?.metadata.uid !== vanished.metadata.uid)
        return { object: vanished, marked: vanished, claim: 'ours', phase: 'gone', isNew: false, isGone: true }
      this.heard(key)
    }
    const cached = view.get(parseKey(key))
    const reply =
      !cached && (held || seen) ? await cluster.client.find(view.kind, parseKey(key), { signal }) : undefined
    const object = cached ?? (reply && cluster.cache.freeze(reply))
    const isSame = marked?.metadata.uid === object?.metadata.uid
    if (marked && seen && !isSame && heldFinalizer(marked, marks)) {
      const last = { ...seen, metadata: { ...seen.metadata, deletionTimestamp: timestamp() } }
      return { ...targetOf(last, marked, true, marks, install), isGone: true }
    }
    // The watch is about to deliver an object that passes the filter.
    if (!object || (!cached && view.selects(object))) return undefined
    // Outside the filter, a deleted object whose finalizer is gone has been released, by us or by a person.
    const isLost =
      marked && isSame && hasLostMarks(marked, object, marks) && (cached || !object.metadata.deletionTimestamp)
    const target = targetOf(object, isLost ? marked : object, cached !== undefined, marks, install)
    if (!isLost && !cached && target.claim === 'ours') this.#unmarked.set(key, { marked: object })
    else if (!isLost) this.forget(key)
    if (target.phase !== 'live') return { ...target, propagation: this.#propagations.get(key) }
    if (target.isNew || !trustedManagers || storedRecord(target.marked, marks)) return target
    // Format 1 kept no record, so only the field managers can tell its objects from copies of them.
    const live = await cluster.client.find(view.kind, object.metadata, { metadataOnly: true, signal })
    const finalizer = `v:${JSON.stringify(heldFinalizer(object, marks))}`
    return (
      live && { ...target, isNew: wasWrittenBy(live.metadata, trustedManagers, 'f:finalizers', finalizer) === false }
    )
  }

  /** Every replica records the propagation policy at once: the garbage collector removes its finalizer before we reconcile. */
  #notePropagation({ key, old, current }: Change, isFromList: boolean): void {
    if (!current?.metadata.deletionTimestamp) this.#propagations.delete(key)
    else if (hasFinalizer(current, 'orphan')) this.#propagations.set(key, 'Orphan')
    else if (hasFinalizer(current, 'foregroundDeletion')) this.#propagations.set(key, 'Foreground')
    else if (old && !old.metadata.deletionTimestamp && !isFromList) this.#propagations.set(key, 'Background')
  }

  /** Removing the finalizer of an object that is already being deleted is deliberate, and is not undone. */
  #noteLostMarks({ key, old, current }: Change): void {
    const { marks } = this.#options
    const known = this.#unmarked.get(key)
    const isKnown = known?.marked.metadata.uid === old?.metadata.uid
    if (!old || (!isKnown && (known?.seen || old.metadata.deletionTimestamp))) return
    const marked = isKnown && known ? known.marked : old
    if (!current) {
      if (!isKnown && heldFinalizer(old, marks)) this.#unmarked.set(key, { marked })
    } else if (hasLostMarks(marked, current, marks) && (isKnown || !current.metadata.deletionTimestamp))
      this.#unmarked.set(key, { marked, seen: current })
    else this.forget(key)
  }
}
