/** A value that can be read at every depth and changed at none. */
export type Frozen<T> = T extends object ? { readonly [P in keyof T]: Frozen<T[P]> } : T

/** A link from a child to the object whose deletion removes it. */
export interface OwnerReference {
  apiVersion: string
  kind: string
  name: string
  uid: string
  controller?: boolean
  blockOwnerDeletion?: boolean
}

/** One writer's share of an object. Present on client replies, never on cached objects. */
export interface ManagedFieldsEntry {
  manager?: string
  operation?: string
  apiVersion?: string
  subresource?: string
  time?: string
  fieldsType?: string
  fieldsV1?: object
}

/** The metadata that a writer may set. */
export interface MetadataInput {
  name?: string
  generateName?: string
  namespace?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
  finalizers?: string[]
  ownerReferences?: OwnerReference[]
  uid?: string
  resourceVersion?: string
}

/** The metadata of a stored object. */
export interface ObjectMeta extends MetadataInput {
  name: string
  uid: string
  resourceVersion: string
  generation?: number
  creationTimestamp?: string
  deletionTimestamp?: string
  managedFields?: ManagedFieldsEntry[]
}

/** What every stored object has. */
export interface KubeObject {
  apiVersion: string
  kind: string
  metadata: ObjectMeta
}

/** A stored object of any kind, read-only. */
export type AnyObject = Frozen<KubeObject>

/** Identifies an object within its kind. An object's `metadata` is one. */
export interface ObjectKey {
  readonly name: string
  readonly namespace?: string
}

/** `namespace/name`, or `name` alone for a cluster-scoped object. */
export function formatKey({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name
}

export function parseKey(key: string): ObjectKey {
  const slash = key.indexOf('/')
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) }
}
