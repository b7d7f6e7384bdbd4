import type { Change } from '../cache/object-store.ts'
import type { AnyObject } from '../resource/object.ts'
import type { Hold } from './hold.ts'
import { hasFinalizer, type Marks } from './marks.ts'
import { ownRecord } from './record.ts'
import type { ObjectId } from './report.ts'

/** What a loop keeps about one object between passes. Most objects need none of it. */
export interface Memory {
  readonly uid: string
  /** Passes in a row that did not succeed, which set the backoff. */
  failures?: number
  /** Those of them that were the handler's own errors. */
  attempts?: number
  /** The generation that they failed on. An edited spec starts afresh. */
  failedAt?: number
  /** Set while the last failure's own writes must not wake the object. */
  hold?: Hold
  /** Writes that failed, and may have happened all the same. */
  doubts?: ObjectId[]
  /** Whether the last failure was the API server's absence. */
  cutOff?: boolean
  /** For children that the server stores differently than they were sent: a hash of both, by child. */
  rewritten?: Map<string, string>
  /** A watcher's last successfully handled state. */
  handled?: AnyObject
  /** Whether anyone else changed the object since then. */
  edited?: boolean
  /** How its deletion was asked for. */
  propagation?: 'Orphan' | 'Foreground'
  /** Whether its anchor is known to exist. */
  anchored?: boolean
}

/** An object that may have lost this controller's marks, as `kubectl replace` makes it do. */
export interface Stripped {
  /** The last state that had them. */
  readonly marked: AnyObject
  /** The last state seen without them. Absent if the object has only left the watch. */
  readonly seen?: AnyObject
}

/** The memories of a loop's objects, by key. An object with a new UID starts with none. */
export class Memories {
  readonly stripped: Map<string, Stripped> = new Map()
  readonly #marks: Marks
  readonly #byKey: Map<string, Memory> = new Map()
  readonly #propagations: Map<string, Memory['propagation']> = new Map()

  constructor(marks: Marks) {
    this.#marks = marks
  }

  keys(): Iterable<string> {
    return [...this.#byKey.keys(), ...this.stripped.keys()]
  }

  peek(key: string): Memory | undefined {
    return this.#byKey.get(key)
  }

  of(key: string, { metadata: { uid, generation } }: AnyObject): Memory {
    const known = this.#byKey.get(key)
    const memory: Memory = known?.uid === uid ? known : { uid }
    if (memory.failures && memory.failedAt !== generation) [memory.failures, memory.attempts] = [1, 0]
    memory.propagation = this.#propagations.get(key)
    this.#byKey.set(key, memory)
    return memory
  }

  /** Records the propagation policy at once: the garbage collector removes its finalizer before we reconcile. */
  notePropagation({ key, current }: Change): void {
    if (!current?.metadata.deletionTimestamp) this.#propagations.delete(key)
    else if (hasFinalizer(current, 'orphan')) this.#propagations.set(key, 'Orphan')
    else if (hasFinalizer(current, 'foregroundDeletion')) this.#propagations.set(key, 'Foreground')
  }

  /** Notes an edit that drops the marks of a live object. Removing the finalizer of a deleted one is deliberate. */
  noteMarks({ key, old, current }: Change): void {
    const known = this.stripped.get(key)
    const isKnown = known?.marked.metadata.uid === old?.metadata.uid
    if (!old || (!isKnown && (known?.seen || old.metadata.deletionTimestamp))) return
    const marked = isKnown && known ? known.marked : old
    if (!current) {
      if (!isKnown && hasFinalizer(old, ...this.#marks.finalizers)) this.stripped.set(key, { marked })
    } else if (this.#hasLostMarks(marked, current) && (isKnown || !current.metadata.deletionTimestamp))
      this.stripped.set(key, { marked, seen: current })
    else this.stripped.delete(key)
  }

  /** Drops a memory that holds nothing. */
  tidy(key: string): void {
    const { uid: _, ...held } = this.#byKey.get(key) ?? {}
    if (!Object.values(held).some(Boolean)) this.#byKey.delete(key)
  }

  forget(key: string): void {
    this.#byKey.delete(key)
    this.stripped.delete(key)
  }

  #hasLostMarks(marked: AnyObject, current: AnyObject): boolean {
    const marks = this.#marks
    if (hasFinalizer(marked, ...marks.finalizers) && !hasFinalizer(current, ...marks.finalizers)) return true
    const [before, now] = [marked, current].map(({ metadata }) => metadata.annotations?.[marks.record])
    return before !== now && ownRecord(marked, marks) !== undefined && !ownRecord(current, marks)
  }
}
