import type { BodyOf, DraftOf, Kind, ObjectOf } from '../resource/kind.ts'
import type { Frozen, KubeObject, ObjectKey } from '../resource/object.ts'
import type { Labels } from '../resource/selector.ts'
import type { Transport } from './http/transport.ts'
import type { StreamCall, StreamEnd } from './streams/api.ts'

/** Options of every request. */
export interface RequestOptions {
  /** Aborts the request, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal
  /**
   * Waits behind no ordinary request. For a call that ordinary requests may be waiting on, as in an admission webhook.
   * Watches and discovery ignore it.
   * @internal
   */
  readonly urgent?: boolean
}

/** Options of `get` and `find`. */
export interface GetOptions extends RequestOptions {
  /** Ask for `metadata` alone. The reply still carries the kind's own `apiVersion` and `kind`. */
  readonly metadataOnly?: boolean
}

/** Which objects a list or a watch covers. */
export interface Selection extends GetOptions {
  /** The namespace to look in. Default: all namespaces. */
  readonly namespace?: string
  /** Only objects with these labels. */
  readonly labels?: Labels
  /** A field selector, such as `status.phase=Running`. */
  readonly fields?: string
}

/** Options of `list` and `listEach`. */
export interface ListOptions extends Selection {
  /** How many objects to ask for in each page. Default 500. */
  readonly pageSize?: number
  /**
   * For `listEach`. It is called when a page's token has expired and the list starts over, so that you can forget the
   * objects received so far. Without it, `listEach` fails with a 410 in that case.
   */
  readonly onRestart?: () => void
  /** Asks for a streaming list first, and reads pages if that fails. It needs `onRestart`. @internal */
  readonly streaming?: boolean
}

/** Options of `watch`. */
export interface WatchOptions extends Selection {
  /** Where to start: the version of a list, or of the last event seen. */
  readonly resourceVersion: string
  /** Called once the server has accepted the watch, and whenever it or its connection shows a sign of life. @internal */
  readonly onContact?: () => void
  /** Called if the watch ends before its time is up, as when a server shuts down or its connection is replaced. @internal */
  readonly onCutShort?: () => void
  /** Makes it a streaming list: each object as `ADDED`, and then a bookmark that says so. @internal */
  readonly sendInitialEvents?: boolean
  /** When the server is to end the watch. Default: some minutes. @internal */
  readonly timeoutSeconds?: number
}

/** A change to an object. A `BOOKMARK` carries only a resourceVersion. */
export interface WatchEvent<T> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'
  readonly object: T
}

/** Options of every write. */
export interface WriteOptions extends RequestOptions {
  /** The server validates and answers, but stores nothing. */
  readonly dryRun?: boolean
  /** The name that the server records as the writer of the fields. Default: the client's `fieldManager`. */
  readonly fieldManager?: string
  /** With `Strict`, a field that the kind does not have is refused and not dropped. An apply always refuses it. */
  readonly fieldValidation?: 'Strict'
  /** Writes to this subresource, such as `status` or `scale`, and not to the object itself. */
  readonly subresource?: string
}

/** Options of `patch`. */
export interface PatchOptions extends WriteOptions {
  /**
   * The format of the patch. Default: `json` for an array and `merge` otherwise. Only built-in kinds take `strategic`.
   */
  readonly type?: 'merge' | 'json' | 'strategic'
}

/** Options of `apply`. */
export interface ApplyOptions extends WriteOptions {
  /** Take over fields that another manager holds. Default false. */
  readonly force?: boolean
}

/** Options of `delete`. */
export interface DeleteOptions extends RequestOptions {
  /** The server validates and answers, but deletes nothing. */
  readonly dryRun?: boolean
  /** What happens to the object's dependents, as with `kubectl delete --cascade`. Default `Background`. */
  readonly propagation?: 'Background' | 'Foreground' | 'Orphan'
  /** Delete only the object with this UID. */
  readonly uid?: string
  /** Delete only this version of the object. */
  readonly resourceVersion?: string
  /** How long a pod gets to shut down. Default: the pod's own `terminationGracePeriodSeconds`. */
  readonly gracePeriodSeconds?: number
}

/** A merge patch of `T`: any part of it, with `null` to remove a field. */
export type MergePatch<T> = T extends readonly unknown[]
  ? Frozen<T>
  : T extends object
    ? { readonly [P in keyof T]?: MergePatch<T[P]> | null }
    : T

/** One operation of an RFC 6902 JSON Patch. */
export interface JsonPatchOperation {
  readonly op: 'add' | 'remove' | 'replace' | 'move' | 'copy' | 'test'
  readonly path: string
  readonly from?: string
  readonly value?: unknown
}

/** One request for one object, as `Client.call` takes it and an interceptor sees it. */
export interface Call extends PatchOptions, ApplyOptions, DeleteOptions, GetOptions {
  readonly verb: 'get' | 'create' | 'update' | 'patch' | 'apply' | 'delete'
  readonly kind: Kind
  readonly namespace?: string
  /** Absent for a create with `generateName`. */
  readonly name?: string
  readonly body?: object
  /** Runs just before each attempt leaves, after any wait. What it throws fails the call, with nothing sent. @internal */
  readonly beforeSend?: () => void
}

/** A list request, as an interceptor sees it. `onItem` gets each object as it arrives. */
export interface ListCall extends ListOptions {
  readonly kind: Kind
  readonly onItem: (object: KubeObject) => void
}

/** A watch request, as an interceptor sees it. */
export interface WatchCall extends WatchOptions {
  readonly kind: Kind
}

/**
 * Wraps a client's requests. Each method may change the request, the reply, or answer by itself.
 *
 * @example
 * ```ts
 * const readOnly: Interceptor = {
 *   call: (call, next) => next(call.verb === 'get' ? call : { ...call, dryRun: true }),
 *   stream: (stream, next) => next({ ...stream, dryRun: true }),
 * }
 * ```
 */
export interface Interceptor {
  /** Wraps each request for one object. `next` resolves with an object, or with a `Status` for some deletes. */
  call?(call: Call, next: (call: Call) => Promise<KubeObject>): Promise<KubeObject>
  /** Wraps each list. `next` resolves with the list's resourceVersion. */
  list?(list: ListCall, next: (list: ListCall) => Promise<string>): Promise<string>
  /** Wraps each watch. `next` gives its events. */
  watch?(
    watch: WatchCall,
    next: (watch: WatchCall) => AsyncIterable<WatchEvent<KubeObject>>,
  ): AsyncIterable<WatchEvent<KubeObject>>
  /** Wraps each exec, read of a log and port-forward. `next` resolves when the stream has ended. */
  stream?(stream: StreamCall, next: (stream: StreamCall) => Promise<StreamEnd>): Promise<StreamEnd>
}

/** Runs a stream. The caller brings it, so that it is in no bundle that opens none. @internal */
export type SendStream = (transport: Transport, call: StreamCall) => Promise<StreamEnd>

/**
 * A typed client for any kind. Objects are plain JSON exactly as on the wire.
 * A namespaced call that names no namespace uses {@link Client.namespace}.
 */
export interface Client {
  /** The API server's URL. */
  readonly server: string
  /** The namespace of the kubeconfig's context or of the pod, or else `default`. */
  readonly namespace: string
  /** The signal that was given to `intercept`. @internal */
  readonly signal: AbortSignal | undefined

  /**
   * Reads one object. If there is none, it throws an {@link ApiError} with the code 404.
   *
   * @example
   * ```ts
   * const deployment = await client.get(Deployment, { namespace: 'shop', name: 'web' })
   * ```
   */
  get<K extends Kind>(kind: K, key: ObjectKey, options?: GetOptions): Promise<DraftOf<K>>
  /**
   * Reads one object, or gives `undefined` if there is none.
   *
   * @example
   * ```ts
   * const settings = await client.find(ConfigMap, { namespace: 'shop', name: 'settings' })
   * const theme = settings?.data?.theme ?? 'light'
   * ```
   */
  find<K extends Kind>(kind: K, key: ObjectKey, options?: GetOptions): Promise<DraftOf<K> | undefined>
  /**
   * Lists the objects that match, in all namespaces unless you name one. It reads every page of one consistent
   * snapshot.
   *
   * @example
   * ```ts
   * const running = await client.list(Pod, {
   *   namespace: 'shop',
   *   labels: { app: 'web' },
   *   fields: 'status.phase=Running',
   * })
   * ```
   */
  list<K extends Kind>(kind: K, options?: ListOptions): Promise<DraftOf<K>[]>
  /**
   * Like `list`, but calls `onItem` for each object as it arrives and keeps none in memory. Resolves with the list's
   * resourceVersion, from which a watch can start.
   *
   * @example
   * ```ts
   * let containers = 0
   * await client.listEach(Pod, {}, (pod) => {
   *   containers += pod.spec?.containers.length ?? 0
   * })
   * ```
   */
  listEach<K extends Kind>(kind: K, options: ListOptions, onItem: (object: DraftOf<K>) => void): Promise<string>
  /**
   * Gives the changes after a resourceVersion, from one watch request. It ends when the server closes the watch, and
   * throws on any failure, including a connection that has gone silent. It does not reconnect.
   *
   * @example
   * ```ts
   * const resourceVersion = await client.listEach(Site, {}, ({ metadata }) => console.log(metadata.name))
   * for await (const { type, object } of client.watch(Site, { resourceVersion })) {
   *   if (type !== 'BOOKMARK') console.log(type, object.metadata.name)
   * }
   * ```
   */
  watch<K extends Kind>(kind: K, options: WatchOptions): AsyncIterable<WatchEvent<DraftOf<K>>>
  /**
   * Creates an object, named by `metadata.name` or `metadata.generateName`. It throws if the name is taken.
   *
   * @example
   * ```ts
   * await client.create(ConfigMap, { metadata: { namespace: 'shop', name: 'settings' }, data: { theme: 'dark' } })
   * ```
   */
  create<K extends Kind>(kind: K, body: BodyOf<K>, options?: WriteOptions): Promise<DraftOf<K>>
  /**
   * Replaces an object. It fails with a 409 Conflict if the object has changed since you read it.
   *
   * @example
   * ```ts
   * const blog = await client.get(Site, { name: 'blog' })
   * blog.spec.replicas += 1
   * await client.update(Site, blog)
   * ```
   */
  update<K extends Kind>(kind: K, object: ObjectOf<K>, options?: WriteOptions): Promise<DraftOf<K>>
  /**
   * Changes part of an object. An object is sent as a merge patch, in which `null` removes a field, and an array as a
   * JSON Patch.
   *
   * @example
   * ```ts
   * await client.patch(Site, { name: 'blog' }, { spec: { replicas: 3, host: null } })
   * await client.patch(Site, { name: 'blog' }, [{ op: 'replace', path: '/spec/image', value: 'nginx:1.29' }])
   * ```
   */
  patch<K extends Kind>(
    kind: K,
    key: ObjectKey,
    patch: MergePatch<DraftOf<K>> | readonly JsonPatchOperation[],
    options?: PatchOptions,
  ): Promise<DraftOf<K>>
  /**
   * Creates or changes an object by server-side apply. Fields that the same field manager applied before and that
   * `body` leaves out are removed.
   *
   * @example
   * ```ts
   * await client.apply(Site, { metadata: { name: 'blog' }, spec: { image: 'nginx' } }, { fieldManager: 'deploy' })
   * ```
   */
  apply<K extends Kind>(kind: K, body: BodyOf<K>, options?: ApplyOptions): Promise<DraftOf<K>>
  /**
   * Asks for an object's deletion, and does not wait for its finalizers. Resolves with `false` if there was no such
   * object.
   *
   * @example
   * ```ts
   * const existed = await client.delete(Job, { namespace: 'shop', name: 'migrate' }, { propagation: 'Foreground' })
   * ```
   */
  delete(kind: Kind, key: ObjectKey, options?: DeleteOptions): Promise<boolean>
  /**
   * Sends any single request, with a body and a reply that are not checked against the kind. Use it for subresources
   * that have a type of their own, such as `scale`, `token` and `eviction`.
   *
   * @example
   * ```ts
   * const scale = await client.call<Scale>({ verb: 'get', kind: Deployment, name: 'web', subresource: 'scale' })
   * ```
   */
  call<T = KubeObject>(call: Call): Promise<T>
  /** Tells this cluster from others, with no request and no rights. It changes with the cluster's CA. @internal */
  clusterId(): Promise<string>
  /** Passes a stream through the interceptors to `send`. @internal */
  stream(call: StreamCall, send: SendStream): Promise<StreamEnd>
  /**
   * Looks a kind up in the server's discovery, and gives `undefined` if it is not served. An `apiVersion` of
   * `<group>/*` accepts any version.
   *
   * @example
   * ```ts
   * const Certificate = await client.discover('cert-manager.io/v1', 'Certificate')
   * const certificates = Certificate ? await client.list(Certificate) : []
   * ```
   */
  discover(apiVersion: string, kind: string, options?: RequestOptions): Promise<Kind | undefined>
  /**
   * Makes a client that shares this one's connections, and passes each request through `interceptor`. The option
   * `signal` aborts those of its requests that have no signal of their own.
   *
   * @example
   * ```ts
   * const logged = client.intercept({
   *   call(call, next) {
   *     console.log(call.verb, call.kind.kind, call.name)
   *     return next(call)
   *   },
   * })
   * ```
   */
  intercept(interceptor: Interceptor, options?: RequestOptions): Client
  /**
   * Closes every connection, and fails the requests that are still in flight. An idle client does not keep the process
   * alive, so a script need not call it.
   *
   * @example
   * ```ts
   * process.once('SIGTERM', () => void client.close())
   * ```
   */
  close(): Promise<void>
}
