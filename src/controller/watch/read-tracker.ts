/**
 * Remembers what each object's last reconcile read, so that a change to it reconciles the object again.
 *
 * A read is noted before it is made, so no change can fall between the two. Nothing is stored in the cluster:
 * every object is reconciled at start, which notes its reads anew.
 */
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'

interface Read {
  readonly readers: Set<string>
  readonly matches?: (object: AnyObject) => boolean
}

/** Has a change to one object by its key, or to any that `matches`, reconcile the reader again. */
export type NoteRead = (kind: Kind, what: string, matches?: Read['matches']) => void

/** Stands for a read of any object that shards leave out of the cache. No key looks like it. */
export const UNCACHED: string = '/'

export class ReadTracker {
  readonly #objects: Map<string, Read> = new Map()
  readonly #queries: Map<string, Read> = new Map()
  readonly #byReader: Map<string, Set<string>> = new Map()

  /** Notes a read of one object by its key, or with `matches`, of a query by its text. Returns the read's id. */
  note(reader: string, kind: Kind, what: string, matches?: Read['matches']): string {
    const id = `${resourceName(kind)} ${what}`
    const reads = matches ? this.#queries : this.#objects
    const read = reads.get(id) ?? { readers: new Set(), matches }
    reads.set(id, read)
    read.readers.add(reader)
    this.#byReader.set(reader, (this.#byReader.get(reader) ?? new Set<string>()).add(id))
    return id
  }

  readers(): Iterable<string> {
    return this.#byReader.keys()
  }

  /** Forgets a reader's reads, except those in `kept`. */
  retain(reader: string, kept?: ReadonlySet<string>): void {
    const ids = this.#byReader.get(reader)
    for (const id of ids ?? []) {
      if (kept?.has(id)) continue
      ids?.delete(id)
      for (const reads of [this.#objects, this.#queries])
        if (reads.get(id)?.readers.delete(reader) && reads.get(id)?.readers.size === 0) reads.delete(id)
    }
    if (ids?.size === 0) this.#byReader.delete(reader)
  }

  *readersOf(kind: Kind, key: string, states: readonly AnyObject[]): Generator<string> {
    if (this.#byReader.size === 0) return
    const prefix = `${resourceName(kind)} `
    yield* this.#objects.get(prefix + key)?.readers ?? []
    for (const [id, { matches, readers }] of this.#queries)
      if (matches && id.startsWith(prefix) && states.some(matches)) yield* readers
  }
}
