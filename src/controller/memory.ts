import type { AnyObject } from '../resource/object.ts'
import { hasFinalizer } from './finalizers.ts'
import type { ObjectId } from './report.ts'

/** What a loop keeps about one object between passes. Most objects need none of it. */
export interface Memory {
  readonly uid: string
  failures?: number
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
  /** How its deletion was asked for. The garbage collector removes the finalizer that says so. */
  propagation?: 'Orphan' | 'Foreground'
}

/** The memories of a loop's objects, by key. An object with a new UID starts with none. */
export class Memories {
  readonly #byKey: Map<string, Memory> = new Map()

  keys(): Iterable<string> {
    return this.#byKey.keys()
  }

  peek(key: string): Memory | undefined {
    return this.#byKey.get(key)
  }

  of(key: string, { metadata: { uid } }: AnyObject): Memory {
    const known = this.#byKey.get(key)
    if (known?.uid === uid) return known
    const memory = { uid }
    this.#byKey.set(key, memory)
    return memory
  }

  notePropagation(key: string, object: AnyObject): void {
    if (!object.metadata.deletionTimestamp) return
    if (hasFinalizer(object, 'orphan')) this.of(key, object).propagation = 'Orphan'
    if (hasFinalizer(object, 'foregroundDeletion')) this.of(key, object).propagation = 'Foreground'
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
