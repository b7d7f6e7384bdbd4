import { Multimap } from './multimap.ts'
import type { Indexer, IndexListener, ObjectStore } from './object-store.ts'

/** For one index, the stores that have each value. With a store for each namespace, a look-up need not ask them all. */
export class Directory {
  readonly #indexer: Indexer
  readonly #stores: Multimap<ObjectStore> = new Multimap()

  constructor(indexer: Indexer) {
    this.#indexer = indexer
  }

  add(store: ObjectStore): void {
    store.indexListeners.add(this.#refile)
    for (const value of store.indexedValues(this.#indexer)) this.#stores.add(value, store)
  }

  /** Call while the store still has the index. */
  delete(store: ObjectStore): void {
    store.indexListeners.delete(this.#refile)
    for (const value of store.indexedValues(this.#indexer)) this.#stores.delete(value, store)
  }

  storesOf(value: string): ObjectStore[] {
    return [...this.#stores.get(value)]
  }

  readonly #refile: IndexListener = (store, indexer, value) => {
    if (indexer !== this.#indexer) return
    if (store.isIndexed(indexer, value)) this.#stores.add(value, store)
    else this.#stores.delete(value, store)
  }
}
