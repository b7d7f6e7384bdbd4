import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigError } from '../resource/errors.ts'
import { cloneJson, equalJson } from '../resource/json.ts'
import { resourceName, type BodyOf, type DraftOf, type Kind } from '../resource/kind.ts'
import type { KubeObject, MetadataInput, ObjectKey } from '../resource/object.ts'
import type { ApplyOptions, Client, DeleteOptions, PatchOptions, Selection } from './api.ts'
import { isApiError } from './errors.ts'
import { cannot } from './codec/explain.ts'
import type { Change, Patch, StoreApplyOptions, StoreKey, Subresource, SubresourceOf } from './store-types.ts'

/** The objects of one kind as a key-value store. Every read goes to the server. */
export interface Store<K extends Kind> {
  /**
   * Reads one object, or gives `undefined` if there is none.
   *
   * @example
   * ```ts
   * const settings = await createStore(client, ConfigMap).get('settings')
   * ```
   */
  get(key: StoreKey): Promise<DraftOf<K> | undefined>
  /**
   * Lists the store's namespace, or all namespaces if it has none.
   *
   * @example
   * ```ts
   * const webPods = await createStore(client, Pod, { namespace: 'shop' }).list({ labels: { app: 'web' } })
   * ```
   */
  list(selection?: Pick<Selection, 'namespace' | 'labels' | 'fields'>): Promise<DraftOf<K>[]>
  /**
   * Creates an object, and throws if the name is taken.
   *
   * @example
   * ```ts
   * await createStore(client, ConfigMap).add({ metadata: { name: 'visits' }, data: { count: '0' } })
   * ```
   */
  add(body: BodyOf<K>): Promise<DraftOf<K>>
  /**
   * Reads an object, calls `change` on a copy and writes the result. After a conflict it starts over, so nobody else's
   * write is lost. It writes nothing if nothing changed.
   *
   * @example
   * ```ts
   * await createStore(client, ConfigMap).update('visits', (draft) => {
   *   draft.data = { count: String(Number(draft.data?.count) + 1) }
   * })
   * ```
   */
  update(key: StoreKey, change: Change<DraftOf<K>>): Promise<DraftOf<K>>
  /**
   * Like `update`, but writes the object's status.
   *
   * @example
   * ```ts
   * await createStore(client, Site).updateSubresource('blog', 'status', (draft) => {
   *   draft.status = { ...draft.status, url: 'https://blog.example.com' }
   * })
   * ```
   */
  updateSubresource(key: StoreKey, subresource: 'status', change: Change<DraftOf<K>>): Promise<DraftOf<K>>
  /**
   * Creates an object or replaces its content. Its status stays, and so does metadata that `body` does not set.
   *
   * @example
   * ```ts
   * await createStore(client, ConfigMap).upsert({ metadata: { name: 'visits' }, data: { count: '0' } })
   * ```
   */
  upsert(body: BodyOf<K>): Promise<DraftOf<K>>
  /**
   * Applies a merge patch, a JSON Patch for an array, or a strategic merge patch with `{ type: 'strategic' }`.
   *
   * @example
   * ```ts
   * await createStore(client, Pod).patch('web-0', { metadata: { labels: { role: 'primary' } } })
   * ```
   */
  patch: Patch<DraftOf<K>>
  /**
   * Creates or changes an object by server-side apply. Fields that the same `fieldManager` applied before and that
   * `body` leaves out are removed.
   *
   * @example
   * ```ts
   * const cordoned = { metadata: { name: 'worker-1' }, spec: { unschedulable: true } }
   * await createStore(client, Node).apply(cordoned, { fieldManager: 'drainer', force: true })
   * ```
   */
  apply(body: BodyOf<K>, options: StoreApplyOptions): Promise<DraftOf<K>>
  /**
   * Gives access to one subresource of the kind's objects, such as `scale`, `eviction` or `token`.
   *
   * @example
   * ```ts
   * await createStore(client, Pod).subresource('eviction').create('web-0')
   * ```
   */
  subresource<Name extends string>(name: Name): SubresourceOf<K, Name>
  /**
   * Asks for an object's deletion. Resolves with `false` if there was no such object.
   *
   * @example
   * ```ts
   * await createStore(client, Pod).delete('web-0', { gracePeriodSeconds: 5 })
   * ```
   */
  delete(key: StoreKey, options?: DeleteOptions): Promise<boolean>
}

const MAX_ATTEMPTS = 30

/** The subresources whose bodies are of another kind than their object. */
const BODY_TYPES: ReadonlyMap<string, Pick<KubeObject, 'apiVersion' | 'kind'>> = new Map([
  ['binding', { apiVersion: 'v1', kind: 'Binding' }],
  ['eviction', { apiVersion: 'policy/v1', kind: 'Eviction' }],
  ['scale', { apiVersion: 'autoscaling/v1', kind: 'Scale' }],
  ['token', { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest' }],
])

/**
 * Makes a {@link Store} for one kind. Keys and bodies that name no namespace use `namespace`, or else the client's. A
 * handler gets one from its context's `store`.
 *
 * @example
 * ```ts
 * const configMaps = createStore(client, ConfigMap, { namespace: 'shop' })
 * const settings = await configMaps.get('settings')
 * ```
 */
export function createStore<K extends Kind>(
  client: Pick<Client, 'call' | 'find' | 'list' | 'delete'>,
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
          'a name or namespace cannot change. To have an object under another, add a new one.',
      )
    // Whatever the change returned, the write is guarded by the version that it was given.
    const body = { ...next, metadata: { ...next.metadata, name, namespace, uid, resourceVersion } }
    if (equalJson(body, live)) return live
    return client.call({ verb: 'update', kind, name, namespace, subresource, body })
  }

  // Reading the object serves for a subresource of the same kind, and needs no further right.
  const read = (key: StoreKey, subresource?: string): Promise<DraftOf<K>> =>
    client.call({ verb: 'get', kind, ...keyOf(key), subresource: subresource === 'scale' ? subresource : undefined })

  const update = (key: StoreKey, change: Change<DraftOf<K>>, subresource?: string): Promise<DraftOf<K>> =>
    retried(['Conflict'], async () => {
      const live = await read(key, subresource)
      const draft = cloneJson(live)
      const returned = await change(draft)
      // In JavaScript, `(draft) => (draft.spec = spec)` returns a value by accident.
      const isReplacement =
        typeof returned === 'object' && returned !== null && 'metadata' in returned && 'kind' in returned
      return write(live, isReplacement ? returned : draft, subresource)
    })

  const patcher =
    (subresource?: string): Patch<DraftOf<K>> =>
    (key: StoreKey, body: object, options?: Pick<PatchOptions, 'type'>) =>
      client.call<DraftOf<K>>({ verb: 'patch', kind, ...keyOf(key), subresource, body, type: options?.type })

  /** Sends a whole body, with its type and name filled in. */
  const send = (
    verb: 'create' | 'apply',
    key: StoreKey,
    given: { readonly metadata?: object },
    options: Pick<ApplyOptions, 'fieldManager' | 'force' | 'subresource'>,
  ): Promise<DraftOf<K>> => {
    const { name, namespace } = keyOf(key)
    const { fieldManager, force, subresource } = options
    if (verb === 'apply' && !fieldManager)
      throw new ConfigError(
        `${cannot({ verb, resource: resourceName(kind), name, namespace })}: give a fieldManager that no other writer of ` +
          'this object uses, because an apply removes what the same manager applied before.',
      )
    const type = BODY_TYPES.get(subresource ?? '') ?? { apiVersion: kind.apiVersion, kind: kind.kind }
    const body = { ...type, ...given, metadata: { ...given.metadata, name } }
    return client.call({ verb, kind, name, namespace, subresource, body, fieldManager, force })
  }

  const subresourceOf = (subresource: string): Subresource<DraftOf<K>, object> => ({
    get: (key) => read(key, subresource),
    create: async (key, body = {}) => send('create', key, body, { subresource }),
    update: (key, change) => update(key, change, subresource),
    patch: patcher(subresource),
    apply: async (key, body, options) => send('apply', key, body, { ...options, subresource }),
  })

  return {
    get: (key) => client.find(kind, keyOf(key)),
    list: (selection) => client.list(kind, { ...selection, namespace: selection?.namespace ?? namespace }),
    add,
    update: (key, change) => update(key, change),
    updateSubresource: (key, subresource, change) => update(key, change, kind.hasStatus ? subresource : undefined),
    upsert: (body) =>
      retried(['Conflict', 'AlreadyExists', 'NotFound'], async () => {
        const metadata = metadataOf(body)
        const live = await client.find(kind, keyOf({ name: metadata.name ?? '', namespace: metadata.namespace }))
        return live ? write(live, replacement(live, body, cloneJson(metadata))) : add(body)
      }),
    patch: patcher(),
    async apply(body, options) {
      const { name = '', namespace } = metadataOf(body)
      return send('apply', { name, namespace }, body, { ...options, subresource: undefined })
    },
    subresource<Name extends string>(name: Name) {
      // With no name, each call would go to the object itself.
      if (!name)
        throw new ConfigError(`Cannot use a subresource of ${resourceName(kind)}: give its name, such as "scale".`)
      // Only the server can vouch for the type of a subresource's replies.
      return subresourceOf(name) as SubresourceOf<K, Name>
    },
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
      await sleep(Math.random() * Math.min(5 * 2 ** attempt, 500))
    }
  }
}
