/**
 * Remembers what each object's last reconcile read, so that a change to it reconciles the object again.
 *
 * A read is noted before it is made, so no change can fall between the two. Nothing is stored in the cluster:
 * every object is reconciled at start, which notes its reads anew.
 *
 * Each query is filed under one of its terms, so a change is tested only against the queries that it could match.
 */
import type { Term } from '../../cache/matching.ts'
import type { Indexer } from '../../cache/object-store.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'

/** What a query asks for. */
export interface Criteria {
  readonly matches: (object: AnyObject) => boolean
  /** Each object that matches meets every one of these. */
  readonly terms: readonly Term[]
}

/** Has a change to one object by its key, or to any that meets `criteria`, reconcile the reader again. */
export type NoteRead = (kind: Kind, what: string, criteria?: Criteria) => void

interface Read {
  readonly readers: Set<string>
  /** Present for a query: takes it out of its index. */
  readonly unfile?: () => void
}

interface Query extends Pick<Criteria, 'matches'>, Pick<Read, 'readers'> {}

/** For a query that any object may match. */
const ANYTHING: Term = { indexer: () => [''], values: [''] }

/** The remembered queries of one resource. */
class QueryIndex {
  readonly #filed: Map<Indexer, Map<string, Set<Query>>> = new Map()

  /** Files a query under the term that the fewest others are under. Returns a function that removes it. */
  add(query: Query, terms: readonly Term[]): () => void {
    const crowd = ({ indexer, values }: Term): number =>
      values.reduce((sum, value) => sum + (this.#filed.get(indexer)?.get(value)?.size ?? 0), 0)
    const { indexer, values } = terms.toSorted((a, b) => crowd(a) - crowd(b))[0] ?? ANYTHING
    const byValue = this.#filed.get(indexer) ?? new Map<string, Set<Query>>()
    this.#filed.set(indexer, byValue)
    for (const value of values) byValue.set(value, (byValue.get(value) ?? new Set<Query>()).add(query))
    return () => {
      for (const value of values)
        if (byValue.get(value)?.delete(query) && byValue.get(value)?.size === 0) byValue.delete(value)
      if (byValue.size === 0) this.#filed.delete(indexer)
    }
  }

  *matching(object: AnyObject): Generator<Query> {
    for (const [indexer, byValue] of this.#filed)
      for (const value of indexer(object))
        for (const query of byValue.get(value) ?? []) if (query.matches(object)) yield query
  }
}

/** Stands for a read of any object that shards leave out of the cache. No key looks like it. */
export const UNCACHED: string = '/'

export class ReadTracker {
  /** By id. */
  readonly #reads: Map<string, Read> = new Map()
  /** By resource. */
  readonly #queries: Map<string, QueryIndex> = new Map()
  readonly #byReader: Map<string, Set<string>> = new Map()

  /** Notes a read of one object by its key, or with `criteria`, of a query by its text. Returns the read's id. */
  note(reader: string, kind: Kind, what: string, criteria?: Criteria): string {
    const resource = resourceName(kind)
    const id = `${resource}${criteria ? '?' : ' '}${what}`
    const read = this.#reads.get(id) ?? (criteria ? this.#file(resource, criteria) : { readers: new Set<string>() })
    this.#reads.set(id, read)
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
      const read = this.#reads.get(id)
      if (!read?.readers.delete(reader) || read.readers.size > 0) continue
      this.#reads.delete(id)
      read.unfile?.()
    }
    if (ids?.size === 0) this.#byReader.delete(reader)
  }

  /** A reader may be given more than once. */
  *readersOf(kind: Kind, key: string, states: readonly AnyObject[]): Generator<string> {
    if (this.#byReader.size === 0) return
    const resource = resourceName(kind)
    yield* this.#reads.get(`${resource} ${key}`)?.readers ?? []
    const index = this.#queries.get(resource)
    for (const { readers } of index ? new Set(states.flatMap((each) => [...index.matching(each)])) : []) yield* readers
  }

  #file(resource: string, { matches, terms }: Criteria): Read {
    const index = this.#queries.get(resource) ?? new QueryIndex()
    this.#queries.set(resource, index)
    const readers = new Set<string>()
    return { readers, unfile: index.add({ matches, readers }, terms) }
  }
}
