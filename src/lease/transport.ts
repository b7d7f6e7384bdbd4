import type { Client, WatchEvent, WatchOptions } from '../client/api.ts'
import { Lease } from '../kinds/core.ts'
import type { BodyOf, ObjectOf } from '../resource/kind.ts'

export type StoredLease = ObjectOf<typeof Lease>

/** The Leases of one namespace. `update` and `delete` succeed only on the very version that they are given. */
export interface LeaseTransport {
  /** A consistent read. Resolves with the list's resourceVersion. */
  list(onLease: (lease: StoredLease) => void, signal: AbortSignal): Promise<string>
  watch(options: WatchOptions & { readonly signal: AbortSignal }): AsyncIterable<WatchEvent<StoredLease>>
  create(lease: BodyOf<typeof Lease>, signal: AbortSignal): Promise<StoredLease>
  update(lease: StoredLease, signal: AbortSignal): Promise<StoredLease>
  delete(lease: StoredLease, signal: AbortSignal): Promise<unknown>
}

export function leaseTransport(client: Client, namespace: string): LeaseTransport {
  return {
    list: (onLease, signal) => client.listEach(Lease, { namespace, signal }, onLease),
    watch: (options) => client.watch(Lease, { ...options, namespace }),
    create: (lease, signal) =>
      client.create(Lease, { ...lease, metadata: { ...lease.metadata, namespace } }, { signal }),
    update: (lease, signal) => client.update(Lease, lease, { signal }),
    delete: ({ metadata: { name, uid, resourceVersion } }, signal) =>
      client.delete(Lease, { namespace, name }, { uid, resourceVersion, signal }),
  }
}
