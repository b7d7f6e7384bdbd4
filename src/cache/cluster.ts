import type { Client } from '../client/api.ts'
import { Cache, type CacheOptions } from './cache.ts'

/** One cluster as an operator sees it. Whatever reads or writes takes this, and so could be given a second. */
export interface Cluster {
  readonly client: Client
  readonly cache: Cache
  /** The namespaces that the operator watches there. Absent for all. */
  readonly namespaces?: readonly string[]
}

/** Nothing touches the network before `cache.start()`. */
export function createCluster(options: CacheOptions): Cluster {
  return { client: options.client, cache: new Cache(options), namespaces: options.namespaces }
}
