/** The part of a parent's record that lists its things outside the cluster, dependencies first. It never holds a spec. */
import { TerminalError } from '../../resource/errors.ts'
import { equalJson } from '../../resource/json.ts'
import { ParentChangedError } from '../api/errors.ts'
import { annotationBytes, type ExternalRecord, externalsIn, MOST_ANNOTATION_BYTES, ownRecord } from '../api/record.ts'
import { inputHash, type Parent } from '../reconcile/parent.ts'
import { withRecord } from '../reconcile/finalizers.ts'
import type { Engine } from '../runtime/reconcile.ts'

/** Each new entry rewrites the whole record, so the cost of a first reconcile grows with the square of this. */
const MOST_ENTRIES = 1000

export type Ref = Pick<ExternalRecord, 'type' | 'name'>

export function idOf({ type, name }: Ref): string {
  return `${type} ${JSON.stringify(name)}`
}

export class Inventory {
  readonly #engine: Engine
  readonly #parent: Parent
  readonly #entries: Map<string, ExternalRecord>
  #saving: Promise<unknown> = Promise.resolve()
  #hasChanged: boolean = false

  constructor(engine: Engine) {
    this.#engine = engine
    this.#parent = engine.children.parent
    this.#entries = new Map(externalsIn(this.#parent.record).map((entry) => [idOf(entry), entry]))
  }

  get entries(): ExternalRecord[] {
    return [...this.#entries.values()]
  }

  /** Whether the parent has been edited since a reconcile last went through all of it. */
  get isOutdated(): boolean {
    return this.#parent.record.externalsFor !== inputHash(this.#parent.object)
  }

  get(ref: Ref): ExternalRecord | undefined {
    return this.#entries.get(idOf(ref))
  }

  /** Changes the record in memory. The engine stores it when the handler ends, or `save` does sooner. */
  set(entry: ExternalRecord): void {
    const known = this.get(entry)
    if (equalJson(known, entry)) return
    if (!known) this.#checkRoom(entry)
    this.#entries.set(idOf(entry), entry)
    this.#changed()
  }

  forget(ref: Ref): void {
    if (this.#entries.delete(idOf(ref))) this.#changed()
  }

  /**
   * Call when a reconcile has gone through all of the parent. The things that it applied take that order, so that one
   * which was added later, and which an older one now depends on, is still deleted after it.
   */
  complete(applied: ReadonlySet<string>): void {
    const isOutdated = this.isOutdated
    // Calls that run side by side come in any order, which must not rewrite the record of a settled parent.
    if (!isOutdated && !this.#hasChanged) return
    const inOrder = [...applied].flatMap((id) => this.#entries.get(id) ?? []).reverse()
    const sorted = this.entries.map((entry) => (applied.has(idOf(entry)) ? (inOrder.pop() ?? entry) : entry))
    if (sorted.length > 0)
      Object.assign(this.#parent.record, { externals: sorted, externalsFor: inputHash(this.#parent.object) })
  }

  /** Resolves once the API server has the record as it is now. */
  save(): Promise<void> {
    const saved = this.#saving.then(() => this.#store())
    this.#saving = saved.catch(() => {})
    return saved
  }

  async #store(): Promise<void> {
    const parent = this.#parent
    const { marks, record, isDeleting, isGone } = parent
    const wanted = this.entries
    // `saveMarks` leaves the record of an object that is being deleted as it is.
    if (isDeleting) await parent.edit('metadata', (it) => withRecord(it, record, true, marks, this.#engine.install))
    else await parent.saveMarks()
    const stored = new Set(externalsIn(ownRecord(parent.latest, marks)).map(idOf))
    if (!isGone && wanted.some((entry) => this.get(entry) && !stored.has(idOf(entry))))
      throw new ParentChangedError('The object is being deleted, or has passed to another install.')
  }

  #changed(): void {
    const { record } = this.#parent
    record.externals = this.#entries.size > 0 ? this.entries : undefined
    record.externalsFor = undefined
    this.#hasChanged = true
  }

  #checkRoom(entry: ExternalRecord): void {
    const { latest, marks, record } = this.#parent
    const grown = [...this.entries, entry].map((each) => ({ ...each, keep: 'observe', held: true }))
    // What `ensure` found gives way when room is short.
    const bytes = annotationBytes(latest, { ...record, children: undefined, externals: grown }, marks)
    if (grown.length <= MOST_ENTRIES && bytes <= MOST_ANNOTATION_BYTES) return
    throw new TerminalError(
      `Cannot record ${idOf(entry)}, so it was not created. An object can list ${MOST_ENTRIES} things outside the cluster, ` +
        `in ${MOST_ANNOTATION_BYTES / 1024} KiB of annotations. Spread them over more objects, or shorten its annotations.`,
      { reason: 'RecordFull' },
    )
  }
}
