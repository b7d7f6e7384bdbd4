import { ConfigError } from '../resource/errors.ts'
import { cloneJson, equalJson } from '../resource/json.ts'
import { resourceName, type BodyOf, type DraftOf, type Kind } from '../resource/kind.ts'
import type { KubeObject, MetadataInput, ObjectKey } from '../resource/object.ts'
import type { Client, DeleteOptions, MergePatch, Selection } from './api.ts'
import { isApiError } from './errors.ts'
import { cannot } from './explain.ts'
import { sleep } from './waiting.ts'

/** An object's name in the store's namespace, or its name and namespace. */
export type StoreKey = string | ObjectKey

/** Edits a copy of an object, or returns its replacement. After a conflict it runs again, on the newer object. */
export type Change<T> = (draft: T) => T | void | Promise<T | void>

/** The objects of one kind as a key-value store. Every read goes to the server. */
export interface Store<K extends Kind> {
  /** Gives `undefined` if there is no such object. */
  get(key: StoreKey): Promise<DraftOf<K> | undefined>
  /** Lists the store's namespace, or all namespaces if it has none. */
  list(selection?: Pick<Selection, 'namespace' | 'labels' | 'fields'>): Promise<DraftOf<K>[]>
  /** Creates an object, and throws if the name is taken. */
  add(body: BodyOf<K>): Promise<DraftOf<K>>
  /** Reads, changes and writes an object without losing anyone else's write. Writes nothing if nothing changed. */
  update(key: StoreKey, change: Change<DraftOf<K>>): Promise<DraftOf<K>>
  /** Like `update`, for the status. */
  updateSubresource(key: StoreKey, subresource: 'status', change: Change<DraftOf<K>>): Promise<DraftOf<K>>
  /** Creates an object or replaces its content. Its status stays, and so does metadata that `body` does not set. */
  upsert(body: BodyOf<K>): Promise<DraftOf<K>>
  /** Applies a merge patch. */
  patch(key: StoreKey, patch: MergePatch<DraftOf<K>>): Promise<DraftOf<K>>
  /** Resolves with false if there was no such object. */
  delete(key: StoreKey, options?: DeleteOptions): Promise<boolean>
}

const MAX_ATTEMPTS = 30

/** A store of `kind`. Keys and bodies that name no namespace use `namespace`, or else the client's. */
export function createStore<K extends Kind>(
  client: Client,
  kind: K,
  { namespace }: { readonly namespace?: string } = {},
): Store<K> {
  const keyOf = (key: StoreKey): ObjectKey =>
    typeof key === 'string' ? { name: key, namespace } : { name: key.name, namespace: key.namespace || namespace }
  const metadataOf = (body: { readonly metadata?: object }): MetadataInput => body.metadata ?? {}

  const add = (body: BodyOf<K>): Promise<DraftOf<K>> => {
    const { name, namespace: own } = metadataOf(body)
    return client.call({ verb: 'create', kind, name, namespace: own || namespace, body })
  }

  const write = async (live: KubeObject, next: KubeObject, subresource?: string): Promise<DraftOf<K>> => {
    const { name, namespace, uid, resourceVersion } = live.metadata
    if ((next.metadata?.name ?? name) !== name || (next.metadata?.namespace ?? namespace) !== namespace)
      throw new ConfigError(
        `${cannot({ verb: 'update', resource: resourceName(kind), name, namespace })}: ` +
          'a name or namespace cannot change. Add a new object and delete this one.',
      )
    // Whatever the change returned, the write is guarded by the version that it was given.
    const body = { ...next, metadata: { ...next.metadata, name, namespace, uid, resourceVersion } }
    if (equalJson(body, live)) return live
    return client.call({ verb: 'update', kind, name, namespace, subresource, body })
  }

  const update = (key: StoreKey, change: Change<DraftOf<K>>, subresource?: string): Promise<DraftOf<K>> =>
    retried(['Conflict'], async () => {
      const live = await client.get(kind, keyOf(key))
      const draft = cloneJson(live)
      const returned = await change(draft)
      // In JavaScript, `(draft) => (draft.spec = spec)` returns a value by accident.
      const isReplacement =
        typeof returned === 'object' && returned !== null && 'metadata' in returned && 'kind' in returned
      return write(live, isReplacement ? returned : draft, kind.hasStatus ? subresource : undefined)
    })

  return {
    get: (key) => client.find(kind, keyOf(key)),
    list: (selection) => client.list(kind, { ...selection, namespace: selection?.namespace ?? namespace }),
    add,
    update: (key, change) => update(key, change),
    updateSubresource: (key, subresource, change) => update(key, change, subresource),
    upsert: (body) =>
      retried(['Conflict', 'AlreadyExists', 'NotFound'], async () => {
        const metadata = metadataOf(body)
        const live = await client.find(kind, keyOf({ name: metadata.name ?? '', namespace: metadata.namespace }))
        return live ? write(live, replacement(live, body, cloneJson(metadata))) : add(body)
      }),
    patch: (key, patch) => client.patch(kind, keyOf(key), patch),
    delete: (key, options) => client.delete(kind, keyOf(key), options),
  }
}

/** Finalizers, owners, labels and annotations that others have put on the object survive. */
function replacement(live: KubeObject & { status?: unknown }, body: object, given: MetadataInput): KubeObject {
  const metadata = { ...live.metadata, ...given }
  if (given.labels) metadata.labels = { ...live.metadata.labels, ...given.labels }
  if (given.annotations) metadata.annotations = { ...live.metadata.annotations, ...given.annotations }
  if (given.finalizers) metadata.finalizers = [...new Set([...(live.metadata.finalizers ?? []), ...given.finalizers])]
  const { apiVersion, kind, status } = live
  const kept = { apiVersion, kind, status }
  return { ...kept, ...body, metadata }
}

async function retried<T>(reasons: readonly string[], action: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await action()
    } catch (error) {
      const raced = isApiError(error) && reasons.includes(error.reason)
      // A create that finds no namespace or no kind has lost no race.
      if (!raced || (error.code === 404 && error.target.verb === 'create') || attempt === MAX_ATTEMPTS) throw error
      await sleep(Math.random() * Math.min(5 * 2 ** attempt, 500), [])
    }
  }
}
