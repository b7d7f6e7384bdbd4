import { fieldOf } from '../resource/json.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { formatRequirement, type Labels, requirementsOf } from '../resource/selector.ts'
import { Directory } from './directory.ts'
import type { Informer } from './informer.ts'
import { byNamespace, type Term } from './matching.ts'
import type { Change, Indexer, ObjectStore } from './object-store.ts'
import type { ShardRule } from './share.ts'

/** What a view covers. */
export interface ViewOptions {
  /** Absent for all. */
  readonly namespaces?: readonly string[]
  /** Takes `namespaces` as given. Otherwise they are narrowed to the operator's, so that two installs share no work. */
  readonly unconfined?: boolean
  readonly labels?: Labels
  readonly fields?: string
  readonly metadataOnly?: boolean
  /** Under a namespace selector: leaves out a namespace that is only pinned. */
  readonly selectedOnly?: boolean
  /** Under a namespace selector: covers the namespaces that do not match too. */
  readonly ignoresSelector?: boolean
  /** The operator is ready without its first list, since whoever opens it waits for that. */
  readonly onDemand?: boolean
  /** With shards: the objects that it needs. Without a rule, it needs all. */
  readonly shardRule?: ShardRule
}

type Listener = (change: Change, initial: boolean) => void
type PassedListener = (key?: string, isDeleted?: boolean) => void

/** Testing this many objects, or asking this many stores, costs less than keeping another index. */
const FEW = 32
/** Each index costs memory, and label keys may be made from objects' names. */
const MOST_LABEL_INDEXES = 8

/** A kind's cached objects under one filter. The API watches one namespace or all, so a view may span several watches. */
export class View {
  readonly kind: Kind
  readonly options: ViewOptions
  /** By namespace, or under the empty name for all. */
  readonly #informers: Map<string, Informer> = new Map()
  /** Those of the informers that shards divide. */
  readonly #divided: Set<Informer> = new Set()
  readonly #indexers: Indexer[] = []
  /** Each is made by the first look-up that would otherwise ask many stores. */
  readonly #directories: Map<Indexer, Directory> = new Map()
  readonly #labelIndexers: Map<string, Indexer> = new Map()
  readonly #listeners: Listener[] = []
  readonly #servedListeners: (() => void)[] = []
  readonly #passedListeners: PassedListener[] = []
  /** What `served` was when the listeners last heard of it, unless the informers have changed since. */
  #toldServed: boolean | undefined
  #onClose: ((informers: readonly Informer[]) => void) | undefined

  constructor(kind: Kind, options: ViewOptions, onClose: (informers: readonly Informer[]) => void) {
    this.kind = kind
    this.options = options
    this.#onClose = onClose
  }

  get informers(): readonly Informer[] {
    return [...this.#open.values()]
  }

  /** Throws once the view is closed, since an empty answer would read as "no such object". */
  get #open(): Map<string, Informer> {
    if (!this.#onClose) throw new Error(`Cannot use a closed view of ${resourceName(this.kind)}: open another.`)
    return this.#informers
  }

  /** Removes its listeners and indexes, and stops the informers that no other view uses. */
  close(): void {
    const informers = [...this.#informers.values()]
    for (const informer of informers) this.detach(informer)
    this.#onClose?.(informers)
    this.#onClose = undefined
  }

  attach(informer: Informer): void {
    const { namespace = '' } = informer.selection
    if (this.#informers.has(namespace)) return
    this.#informers.set(namespace, informer)
    for (const indexer of this.#indexers) informer.store.addIndex(indexer)
    for (const directory of this.#directories.values()) directory.add(informer.store)
    if (informer.share) this.#divided.add(informer)
    this.#toldServed = undefined
    informer.on('change', this.#tell).on('served', this.#tellServed).on('passed', this.#tellPassed)
  }

  detach(informer: Informer): void {
    if (!this.#informers.delete(informer.selection.namespace ?? '')) return
    this.#divided.delete(informer)
    this.#toldServed = undefined
    for (const directory of this.#directories.values()) directory.delete(informer.store)
    for (const indexer of this.#indexers) informer.store.removeIndex(indexer)
    informer.off('change', this.#tell).off('served', this.#tellServed).off('passed', this.#tellPassed)
  }

  /** Tells the listeners of each object of an informer that has entered or left the view. */
  announce({ store }: Informer, how: 'added' | 'removed', initial: boolean): void {
    for (const object of this.#listeners.length > 0 ? store.values() : [])
      this.#tell({ key: formatKey(object.metadata), [how === 'added' ? 'current' : 'old']: object }, initial)
  }

  readonly #tell: Listener = (change, initial) => {
    for (const listener of this.#listeners) listener(change, initial)
  }

  // Each namespace's informer finds out for itself, and a listener reconciles every object.
  readonly #tellServed = (): void => {
    const { served } = this
    if (served === this.#toldServed) return
    this.#toldServed = served
    for (const listener of this.#servedListeners) listener()
  }

  readonly #tellPassed: PassedListener = (key, isDeleted) => {
    for (const listener of this.#passedListeners) listener(key, isDeleted)
  }

  /** Whether shards leave some objects out, so that one which is not in the view may exist all the same. */
  get isPartial(): boolean {
    if (this.options.shardRule) for (const { share } of this.#divided) if (!share?.isWhole) return true
    return false
  }

  get served(): boolean {
    return !this.kind.optional || this.informers.every(({ served }) => served)
  }

  /** Whether objects of this namespace, or of every namespace for `undefined`, can be in the view. */
  spans(namespace: string | undefined): boolean {
    return this.#informerOf(namespace) !== undefined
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
    return this.#informerOf(object.metadata.namespace)?.selects(object) ?? false
  }

  get(key: ObjectKey): AnyObject | undefined {
    return this.#informerOf(key.namespace)?.store.get(formatKey(key))
  }

  *values(): Generator<AnyObject> {
    for (const { store } of this.informers) yield* store.values()
  }

  addIndex(indexer: Indexer): void {
    this.#indexers.push(indexer)
    for (const { store } of this.informers) store.addIndex(indexer)
  }

  lookUp(indexer: Indexer, value: string): AnyObject[] {
    return this.#storesWith({ indexer, values: [value] }).flatMap((store) => store.lookUp(indexer, value))
  }

  /**
   * The objects under the narrowest index that a query allows: all that match it, and perhaps others. The indexes of
   * namespaces and labels are built by the first query that needs them.
   *
   * @param indexed - Terms whose indexers have been added.
   */
  candidates(namespace: string | undefined, labels: Labels | undefined, indexed: readonly Term[] = []): AnyObject[] {
    const stores = namespace ? [this.#informerOf(namespace)?.store ?? []].flat() : this.#storesWith(indexed[0])
    let best: Term | undefined
    let fewest = stores.reduce((sum, { size }) => sum + size, 0)
    const consider = (term: Term): void => {
      let count = 0
      for (const store of stores) for (const value of term.values) count += store.count(term.indexer, value)
      if (count <= fewest) [best, fewest] = [term, count]
    }
    indexed.forEach(consider)
    if (namespace && fewest > FEW && this.#informers.has('')) {
      if (!this.#indexers.includes(byNamespace)) this.addIndex(byNamespace)
      consider({ indexer: byNamespace, values: [namespace] })
    }
    for (const { key, operator, values } of requirementsOf(labels)) {
      const indexer = operator === 'In' && fewest > FEW && this.#labelIndexer(key)
      if (indexer) consider({ indexer, values: [...new Set(values)] })
    }
    return stores.flatMap((store) => {
      const term = best
      return term ? term.values.flatMap((value) => store.lookUp(term.indexer, value)) : store.values()
    })
  }

  /** Whether the watch that covers this namespace works, as far as is known. */
  isFollowing(namespace: string | undefined): boolean {
    const informer = this.#informerOf(namespace)
    return informer !== undefined && !informer.problem && !informer.mayBeStale
  }

  /** Whether a list or an audit is due for the watch that covers this namespace. */
  mayBeStale(namespace: string | undefined): boolean {
    return this.#informerOf(namespace)?.mayBeStale ?? false
  }

  /** Reports changes from now on. What a shared informer already holds is in `values()`. */
  onChange(listener: Listener): void {
    this.#listeners.push(listener)
  }

  /** Reports a change to an object that shards leave out. With no key, any of those may have changed. */
  onPassed(listener: PassedListener): void {
    this.#passedListeners.push(listener)
  }

  /** Reports when an optional kind's CRD comes or goes. */
  onServed(listener: () => void): void {
    this.#servedListeners.push(listener)
  }

  /** The stores that may have an object which meets a term. */
  #storesWith(term: Term | undefined): ObjectStore[] {
    if (!term || this.#open.size <= FEW) return this.informers.map(({ store }) => store)
    const directory = this.#directories.get(term.indexer) ?? this.#addDirectory(term.indexer)
    return [...new Set(term.values.flatMap((value) => directory.storesOf(value)))]
  }

  #addDirectory(indexer: Indexer): Directory {
    const directory = new Directory(indexer)
    for (const { store } of this.informers) directory.add(store)
    this.#directories.set(indexer, directory)
    return directory
  }

  #labelIndexer(key: string): Indexer | undefined {
    const known = this.#labelIndexers.get(key)
    if (known || this.#labelIndexers.size === MOST_LABEL_INDEXES) return known
    const indexer: Indexer = ({ metadata }) => {
      const value = fieldOf(metadata.labels, key)
      return typeof value === 'string' ? [value] : []
    }
    this.#labelIndexers.set(key, indexer)
    this.addIndex(indexer)
    return indexer
  }

  #informerOf(namespace: string = ''): Informer | undefined {
    return this.#open.get('') ?? this.#informers.get(namespace)
  }
}
