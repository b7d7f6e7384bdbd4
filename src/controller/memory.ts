import type { AnyObject } from '../resource/object.ts'
import { hasFinalizer } from './finalizers.ts'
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
}

/** The memories of a loop's objects, by key. An object with a new UID starts with none. */
export class Memories {
  readonly #byKey: Map<string, Memory> = new Map()
  readonly #propagations: Map<string, Memory['propagation']> = new Map()

  keys(): Iterable<string> {
    return this.#byKey.keys()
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

  /** The garbage collector soon removes the finalizer that tells, so every replica notes it, whoever works on the object. */
  notePropagation(key: string, object: AnyObject | undefined): void {
    if (!object?.metadata.deletionTimestamp) this.#propagations.delete(key)
    else if (hasFinalizer(object, 'orphan')) this.#propagations.set(key, 'Orphan')
    else if (hasFinalizer(object, 'foregroundDeletion')) this.#propagations.set(key, 'Foreground')
  }

  /** Drops a memory that holds nothing. */
  tidy(key: string): void {
    const { uid: _, ...held } = this.#byKey.get(key) ?? {}
    if (!Object.values(held).some(Boolean)) this.forget(key)
  }

  forget(key: string): void {
    this.#byKey.delete(key)
  }
}
