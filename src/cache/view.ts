import { type Kind, resourceName } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { formatRequirement, type Labels, requirementsOf } from '../resource/selector.ts'
import type { Informer } from './informer.ts'
import type { Change, Indexer } from './object-store.ts'

/** What a view covers. */
export interface ViewOptions {
  /** Absent for all. */
  readonly namespaces?: readonly string[]
  /** Takes `namespaces` as given. Otherwise they are narrowed to the operator's, so that two installs share no work. */
  readonly unconfined?: boolean
  readonly labels?: Labels
  readonly fields?: string
  readonly metadataOnly?: boolean
}

/** A kind's cached objects under one filter. The API watches one namespace or all, so a view may span several watches. */
export class View {
  readonly kind: Kind
  readonly options: ViewOptions
  #informers: readonly Informer[] | undefined
  /** What `close` undoes. */
  readonly #cleanups: (() => void)[]

  constructor(kind: Kind, options: ViewOptions, informers: readonly Informer[], onClose: () => void) {
    this.kind = kind
    this.options = options
    this.#informers = informers
    this.#cleanups = [onClose]
  }

  /** Throws once the view is closed, since an empty answer would read as "no such object". */
  get informers(): readonly Informer[] {
    if (!this.#informers) throw new Error(`Cannot use a closed view of ${resourceName(this.kind)}: open another.`)
    return this.#informers
  }

  /** Removes its listeners and indexes, and stops the informers that no other view uses. */
  close(): void {
    this.#informers = undefined
    for (const cleanup of this.#cleanups.splice(0)) cleanup()
  }

  get served(): boolean {
    return this.informers.every(({ served }) => served)
  }

  /** Whether objects of this namespace, or of every namespace for `undefined`, can be in the view. */
  spans(namespace: string | undefined): boolean {
    return this.informers.some(({ selection }) => !selection.namespace || selection.namespace === namespace)
  }

  /** Whether the filter leaves out no object that has these labels. Only the server can vouch for other `fields` than its own. */
  includesAll(labels?: Labels, fields: string = ''): boolean {
    const given = requirementsOf(labels).map(formatRequirement)
    return (
      (this.options.fields ?? '') === fields &&
      requirementsOf(this.options.labels).every((each) => given.includes(formatRequirement(each)))
    )
  }

  selects(object: AnyObject): boolean {
    return this.informers.some((informer) => informer.selects(object))
  }

  get(key: ObjectKey): AnyObject | undefined {
    const informer = this.informers.find(
      ({ selection }) => !selection.namespace || selection.namespace === key.namespace,
    )
    return informer?.store.get(formatKey(key))
  }

  *values(): Generator<AnyObject> {
    for (const { store } of this.informers) yield* store.values()
  }

  addIndex(indexer: Indexer): void {
    for (const { store } of this.informers) {
      store.addIndex(indexer)
      this.#cleanups.push(() => store.removeIndex(indexer))
    }
  }

  lookUp(indexer: Indexer, value: string): AnyObject[] {
    return this.informers.flatMap(({ store }) => store.lookUp(indexer, value))
  }

  /** Reports changes from now on. What a shared informer already holds is in `values()`. */
  onChange(listener: (change: Change, initial: boolean) => void): void {
    for (const informer of this.informers) {
      informer.on('change', listener)
      this.#cleanups.push(() => informer.off('change', listener))
    }
  }
}
