/**
 * One watch's objects, with the operator's own writes laid over them until the watch delivers those.
 *
 * A written object is shown until the watch passes its resourceVersion, and a deleted one is hidden by UID.
 * Versions that are not decimal (aggregated APIs) cannot be ordered, so those writes bypass the overlay.
 */
import { type AnyObject, formatKey } from '../resource/object.ts'
import { isNewer } from '../resource/version.ts'
import { Multimap } from './multimap.ts'

/** Gives the values under which to index an object. Must not throw. */
export type Indexer = (object: AnyObject) => readonly string[]

/** Hears that a store may have gained its first object under a value, or lost its last. */
export type IndexListener = (store: ObjectStore, indexer: Indexer, value: string) => void

/** An object appeared, changed or went. Both sides always have the same UID. */
export interface Change {
  readonly key: string
  readonly old?: AnyObject
  readonly current?: AnyObject
}

/** Keys by value. */
type Index = Multimap<string>

/** A list in progress. The store goes on answering from its old objects until the swap. */
export interface Listing {
  readonly epoch: number
  readonly objects: Map<string, AnyObject>
  readonly indexes: Map<Indexer, Index>
}

interface Written {
  readonly object: AnyObject
  /** False when the write took the object out of the watch's selection. */
  readonly selected: boolean
  readonly epoch: number
}

function updateIndexes(indexes: Map<Indexer, Index>, key: string, old?: AnyObject, current?: AnyObject): void {
  for (const [indexer, index] of indexes) {
    for (const value of old ? indexer(old) : []) index.delete(value, key)
    for (const value of current ? indexer(current) : []) index.add(value, key)
  }
}

function buildIndex(indexer: Indexer, objects: ReadonlyMap<string, AnyObject>): Index {
  const index: Index = new Multimap()
  const indexes = new Map([[indexer, index]])
  for (const [key, object] of objects) updateIndexes(indexes, key, undefined, object)
  return index
}

function* changesOf(key: string, old?: AnyObject, current?: AnyObject): Generator<Change> {
  if (old && current && old.metadata.uid !== current.metadata.uid)
    yield* [
      { key, old },
      { key, current },
    ]
  else if (old !== current) yield { key, old, current }
}

export class ObjectStore {
  /** How far the watch has come. */
  version: string = '0'
  readonly indexListeners: Set<IndexListener> = new Set()
  #objects: Map<string, AnyObject> = new Map()
  readonly #indexes: Map<Indexer, Index> = new Map()
  /** Has an indexer once for each time that it was added. */
  readonly #indexUsers: Indexer[] = []
  readonly #written: Map<string, Written> = new Map()
  /** The same indexes over `#written`, which is large while a watch lags. */
  readonly #writtenIndexes: Map<Indexer, Index> = new Map()
  /** The epoch of each own delete, by UID. */
  readonly #tombstones: Map<string, number> = new Map()
  #epoch: number = 0

  /** How many objects the watch has delivered, hidden or not. */
  get size(): number {
    return this.#objects.size
  }

  /** Indexes the objects that are there, and all that come. Each call is undone by one `removeIndex`. */
  addIndex(indexer: Indexer): void {
    this.#indexUsers.push(indexer)
    if (this.#indexes.has(indexer)) return
    const written = new Map(Array.from(this.#written, ([key, { object }]) => [key, object]))
    this.#indexes.set(indexer, buildIndex(indexer, this.#objects))
    this.#writtenIndexes.set(indexer, buildIndex(indexer, written))
  }

  removeIndex(indexer: Indexer): void {
    this.#indexUsers.splice(this.#indexUsers.indexOf(indexer), 1)
    if (this.#indexUsers.includes(indexer)) return
    this.#indexes.delete(indexer)
    this.#writtenIndexes.delete(indexer)
  }

  get(key: string): AnyObject | undefined {
    const written = this.#written.get(key)
    const object =
      written && this.#isAhead(written.object)
        ? written.selected
          ? written.object
          : undefined
        : this.#objects.get(key)
    return object && this.#tombstones.has(object.metadata.uid) ? undefined : object
  }

  /** A snapshot. It looks up only what the overlay touches, so that it is quick however large the store. */
  values(): AnyObject[] {
    const objects: AnyObject[] = []
    this.#objects.forEach((object, key) => {
      const shown = this.#written.has(key) || this.#tombstones.size > 0 ? this.get(key) : object
      if (shown) objects.push(shown)
    })
    return objects.concat(
      [...this.#written.keys()].flatMap((key) => (this.#objects.has(key) ? [] : (this.get(key) ?? []))),
    )
  }

  lookUp(indexer: Indexer, value: string): AnyObject[] {
    const keys = this.#indexes.get(indexer)?.get(value) ?? []
    const written = this.#writtenIndexes.get(indexer)
    const objects: AnyObject[] = []
    for (const key of written?.has(value) ? new Set([...keys, ...written.get(value)]) : keys) {
      const object = this.get(key)
      // A write may have changed what the object is filed under.
      if (object && (!this.#written.has(key) || indexer(object).includes(value))) objects.push(object)
    }
    return objects
  }

  isIndexed(indexer: Indexer, value: string): boolean {
    return [this.#indexes, this.#writtenIndexes].some((indexes) => indexes.get(indexer)?.has(value))
  }

  /** A value may be given twice. */
  *indexedValues(indexer: Indexer): Generator<string> {
    for (const indexes of [this.#indexes, this.#writtenIndexes]) yield* indexes.get(indexer)?.keys() ?? []
  }

  /** About how many objects `lookUp` would visit. */
  count(indexer: Indexer, value: string): number {
    return this.#indexes.get(indexer)?.count(value) ?? 0
  }

  /** The object that the store already holds for this version, to save a second copy. */
  known(key: string, version: string): AnyObject | undefined {
    return [this.#objects.get(key), this.#written.get(key)?.object].find(
      (each) => each?.metadata.resourceVersion === version,
    )
  }

  /** Shows the reply to a write, unless the watch or a later reply has overtaken it. */
  wrote(object: AnyObject, selected: boolean): void {
    const key = formatKey(object.metadata)
    const earlier = this.#written.get(key)?.object.metadata.resourceVersion
    if (!this.#isAhead(object) || (earlier && !this.#isAhead(object, earlier))) return
    if (selected || earlier || this.#objects.has(key)) this.#setWritten(key, { object, selected, epoch: this.#epoch })
  }

  /** Hides an object that is known to be gone. */
  deleted(key: string, uid: string): void {
    if (this.get(key)?.metadata.uid === uid) this.#tombstones.set(uid, this.#epoch)
  }

  /** Whether the operator's own delete hides this object. */
  hides(uid: string): boolean {
    return this.#tombstones.has(uid)
  }

  /** Takes in a watch event. `object` is the last state when `gone`. */
  observe(key: string, object: AnyObject, gone: boolean): Change[] {
    const old = this.#objects.get(key)
    const current = gone ? undefined : object
    this.version = object.metadata.resourceVersion
    if (current) this.#objects.set(key, current)
    else this.#objects.delete(key)
    this.#reindex(this.#indexes, key, old, current)
    const written = this.#written.get(key)
    if (written && !this.#isAhead(written.object)) this.#setWritten(key, undefined)
    if (gone && this.#written.get(key)?.object.metadata.uid !== object.metadata.uid)
      this.#tombstones.delete(object.metadata.uid)
    return [...changesOf(key, old ?? (gone ? object : undefined), current)]
  }

  /** Adds an object that came by another way than the watch, unless the watch has delivered one of that key. */
  fill(key: string, object: AnyObject): boolean {
    if (this.#objects.has(key)) return false
    this.#objects.set(key, object)
    this.#reindex(this.#indexes, key, undefined, object)
    return true
  }

  /** Removes an object that still exists, if `isKept` refuses it. Returns what it removed. */
  evict(key: string, isKept: (object: AnyObject) => boolean): AnyObject | undefined {
    const old = this.#objects.get(key)
    if (!old || isKept(old)) return undefined
    this.#objects.delete(key)
    this.#reindex(this.#indexes, key, old, undefined)
    return old
  }

  bookmark(version: string): void {
    this.version = version
    for (const [key, { object }] of this.#written) if (!this.#isAhead(object)) this.#setWritten(key, undefined)
  }

  /** Call before the list request is sent: the list then knows of every write recorded so far. */
  beginList(): Listing {
    const indexes = new Map(Array.from(this.#indexes.keys(), (indexer): [Indexer, Index] => [indexer, new Multimap()]))
    return { epoch: ++this.#epoch, objects: new Map(), indexes }
  }

  addListed({ objects, indexes }: Listing, key: string, object: AnyObject): void {
    updateIndexes(indexes, key, objects.get(key), object)
    objects.set(key, object)
  }

  /** Swaps the list in at once, and gives the differences lazily. Read them all before the next `observe`. */
  finishList({ epoch, objects, indexes }: Listing, version: string): Iterable<Change> {
    const before = this.#objects
    this.#objects = objects
    // An index may have been added or removed since the list began.
    for (const [indexer, old] of this.#indexes) {
      const index = indexes.get(indexer) ?? buildIndex(indexer, objects)
      this.#indexes.set(indexer, index)
      for (const listener of this.indexListeners)
        for (const value of [...old.keys(), ...index.keys()]) listener(this, indexer, value)
    }
    this.version = version
    // Handlers have seen the written objects, so one that the list lacks is a delete too.
    const unlisted: Change[] = []
    // A restore of etcd can undo an own write or delete. That is a change from what handlers saw, if not from `before`.
    const undone = new Map<string, AnyObject>()
    for (const [key, { object, epoch: at }] of this.#written) {
      if (at >= epoch && this.#isAhead(object)) continue
      this.#setWritten(key, undefined)
      if (![before, objects].some((each) => each.get(key)?.metadata.uid === object.metadata.uid))
        unlisted.push({ key, old: object })
      const listed = objects.get(key)?.metadata
      if (listed?.uid === object.metadata.uid && before.get(key)?.metadata.uid === listed.uid)
        if (this.#isAhead(object, listed.resourceVersion)) undone.set(key, object)
    }
    const unhidden = new Set<string>()
    for (const [uid, at] of this.#tombstones) if (at < epoch && this.#tombstones.delete(uid)) unhidden.add(uid)
    return (function* (): Generator<Change> {
      yield* unlisted
      for (const [key, old] of before) if (!objects.has(key)) yield { key, old }
      for (const [key, current] of objects) {
        const old = undone.get(key) ?? before.get(key)
        yield* changesOf(key, old === current && unhidden.has(current.metadata.uid) ? undefined : old, current)
      }
    })()
  }

  #reindex(indexes: Map<Indexer, Index>, key: string, old?: AnyObject, current?: AnyObject): void {
    updateIndexes(indexes, key, old, current)
    if (this.indexListeners.size === 0) return
    for (const indexer of indexes.keys())
      for (const value of [old, current].flatMap((object) => (object ? indexer(object) : [])))
        for (const listener of this.indexListeners) listener(this, indexer, value)
  }

  #isAhead({ metadata }: AnyObject, version: string = this.version): boolean {
    return isNewer(metadata.resourceVersion, version)
  }

  #setWritten(key: string, written: Written | undefined): void {
    this.#reindex(this.#writtenIndexes, key, this.#written.get(key)?.object, written?.object)
    if (written) this.#written.set(key, written)
    else this.#written.delete(key)
  }
}
