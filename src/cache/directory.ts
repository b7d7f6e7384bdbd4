import type { Indexer, IndexListener, ObjectStore } from './object-store.ts'

/** For one index, the stores that have each value. With a store for each namespace, a look-up need not ask them all. */
export class Directory {
  readonly #indexer: Indexer
  /** Most values are in one store. */
  readonly #stores: Map<string, ObjectStore | Set<ObjectStore>> = new Map()

  constructor(indexer: Indexer) {
    this.#indexer = indexer
  }

  add(store: ObjectStore): void {
    store.indexListeners.add(this.#refile)
    for (const value of store.indexedValues(this.#indexer)) this.#file(store, value)
  }

  /** Call while the store still has the index. */
  delete(store: ObjectStore): void {
    store.indexListeners.delete(this.#refile)
    for (const value of store.indexedValues(this.#indexer)) this.#unfile(store, value)
  }

  storesOf(value: string): ObjectStore[] {
    const stores = this.#stores.get(value)
    if (!stores) return []
    return stores instanceof Set ? [...stores] : [stores]
  }

  readonly #refile: IndexListener = (store, indexer, value) => {
    if (indexer !== this.#indexer) return
    if (store.isIndexed(indexer, value)) this.#file(store, value)
    else this.#unfile(store, value)
  }

  #file(store: ObjectStore, value: string): void {
    const stores = this.#stores.get(value) ?? store
    if (stores instanceof Set) stores.add(store)
    else this.#stores.set(value, stores === store ? store : new Set([stores, store]))
  }

  #unfile(store: ObjectStore, value: string): void {
    const stores = this.#stores.get(value)
    if (stores instanceof Set ? stores.delete(store) && stores.size === 0 : stores === store) this.#stores.delete(value)
  }
}
