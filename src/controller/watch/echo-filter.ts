/**
 * Recognises the watch events that echo the operator's own status and finalizer writes.
 *
 * A version alone cannot tell, since a write that changes nothing returns someone else's. So only writes guarded by
 * a resourceVersion count: the step from that version to the reply's is then the operator's and nobody else's.
 */
import type { AnyObject } from '../../resource/object.ts'
import { childId, type ObjectId } from '../api/report.ts'

/** An echo later than this causes one needless reconcile. */
const KEPT_FOR = 30_000

/** The reconcile that made a write. */
export interface Writer {
  readonly controller: string
  /** The UID of the object that it was for. */
  readonly uid: string
  /** How many status writes in a row had led to it. */
  readonly round: number
}

type Replies = Map<string, Promise<{ readonly version: string; readonly writer: Writer } | undefined>>

export class EchoFilter {
  #recent: Replies = new Map()
  #older: Replies = new Map()
  #rotatedAt: number = performance.now()
  /** By id, oldest first: the other objects that were written in a round after the first. */
  readonly #rounds: Map<string, { readonly round: number; readonly at: number }> = new Map()

  /** Call when the write starts, since its event may overtake its reply. */
  expect(uid: string, from: string, reply: Promise<AnyObject>, writer: Writer): void {
    if (performance.now() - this.#rotatedAt > KEPT_FOR) {
      this.#older = this.#recent
      this.#recent = new Map()
      this.#rotatedAt = performance.now()
    }
    const id = `${uid}@${from}`
    const reached = reply.then(
      ({ metadata: { resourceVersion: version } }) => (version === from ? undefined : { version, writer }),
      () => undefined,
    )
    // Two controllers may race from one version, and only one of them wins.
    const rival = this.#recent.get(id)
    this.#recent.set(id, rival ? rival.then((won) => won ?? reached) : reached)
  }

  /** Call when any other write starts. */
  noteWrite(target: ObjectId, { round }: Writer): void {
    const [id, at] = [childId(target.kind, target), performance.now()]
    for (const [each, write] of this.#rounds) {
      if (at - write.at < KEPT_FOR) break
      this.#rounds.delete(each)
    }
    this.#rounds.delete(id)
    if (round > 0) this.#rounds.set(id, { round, at })
  }

  /** The round of the reconcile that has just written this object, or 0. */
  roundOfWrite(target: ObjectId): number {
    const write = this.#rounds.get(childId(target.kind, target))
    return write && performance.now() - write.at < KEPT_FOR ? write.round : 0
  }

  /** Who made a change, if the operator did. `undefined` at once, unless a write of the operator's started from `old`. */
  writerOf(old: AnyObject, current: AnyObject): undefined | Promise<Writer | undefined> {
    const id = `${old.metadata.uid}@${old.metadata.resourceVersion}`
    const reached = this.#recent.get(id) ?? this.#older.get(id)
    return reached?.then((write) => (write?.version === current.metadata.resourceVersion ? write.writer : undefined))
  }
}
