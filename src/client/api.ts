import type { BodyOf, DraftOf, Kind, ObjectOf } from '../resource/kind.ts'
import type { Frozen, KubeObject, ObjectKey } from '../resource/object.ts'
import type { Labels } from '../resource/selector.ts'
import type { Transport } from './http/transport.ts'
import type { StreamCall, StreamEnd } from './streams/api.ts'

/** Options of every request. */
export interface RequestOptions {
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
  /** Default: all namespaces. */
  readonly namespace?: string
  readonly labels?: Labels
  /** A field selector, such as `status.phase=Running`. */
  readonly fields?: string
}

/** Options of `list` and `listEach`. */
export interface ListOptions extends Selection {
  /** Objects a page. Default 500. */
  readonly pageSize?: number
  /**
   * For `listEach`: the list begins again, because a page's token has expired, so forget the objects given so far.
   * Without it, `listEach` then fails with a 410.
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
  /** Default: the client's. */
  readonly fieldManager?: string
  /** With `Strict`, a field that the kind does not have is refused and not dropped. An apply always refuses it. */
  readonly fieldValidation?: 'Strict'
  /** Such as `status` or `scale`. */
  readonly subresource?: string
}

/** Options of `patch`. */
export interface PatchOptions extends WriteOptions {
  /** Default `json` for an array and `merge` otherwise; both work on every kind. */
  readonly type?: 'merge' | 'json' | 'strategic'
}

/** Options of `apply`. */
export interface ApplyOptions extends WriteOptions {
  /** Take over fields that another manager holds. Default false. */
  readonly force?: boolean
}

/** Options of `delete`. */
export interface DeleteOptions extends RequestOptions {
  readonly dryRun?: boolean
  /** Default `Background`. */
  readonly propagation?: 'Background' | 'Foreground' | 'Orphan'
  /** Delete only the object with this UID. */
  readonly uid?: string
  /** Delete only this version of the object. */
  readonly resourceVersion?: string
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

/** One request for one object. */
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

/** One list. `onItem` gets each object as it arrives. */
export interface ListCall extends ListOptions {
  readonly kind: Kind
  readonly onItem: (object: KubeObject) => void
}

/** One watch. */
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
  /** `next` resolves with the list's resourceVersion. */
  list?(list: ListCall, next: (list: ListCall) => Promise<string>): Promise<string>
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

  /** Reads one object, and throws if there is none. */
  get<K extends Kind>(kind: K, key: ObjectKey, options?: GetOptions): Promise<DraftOf<K>>
  /** Reads one object, or gives `undefined` if there is none. */
  find<K extends Kind>(kind: K, key: ObjectKey, options?: GetOptions): Promise<DraftOf<K> | undefined>
  /** Reads every page of a consistent list. */
  list<K extends Kind>(kind: K, options?: ListOptions): Promise<DraftOf<K>[]>
  /** Like `list`, but hands over each object as it arrives and keeps none. Resolves with the list's resourceVersion. */
  listEach<K extends Kind>(kind: K, options: ListOptions, onItem: (object: DraftOf<K>) => void): Promise<string>
  /** One watch request. It ends when the server closes it, and throws on any failure, a silent connection included. */
  watch<K extends Kind>(kind: K, options: WatchOptions): AsyncIterable<WatchEvent<DraftOf<K>>>
  /** Creates an object from `metadata.name` or `metadata.generateName`. */
  create<K extends Kind>(kind: K, body: BodyOf<K>, options?: WriteOptions): Promise<DraftOf<K>>
  /** Replaces an object. Fails with a conflict if its resourceVersion is no longer current. */
  update<K extends Kind>(kind: K, object: ObjectOf<K>, options?: WriteOptions): Promise<DraftOf<K>>
  /** Changes part of an object. */
  patch<K extends Kind>(
    kind: K,
    key: ObjectKey,
    patch: MergePatch<DraftOf<K>> | readonly JsonPatchOperation[],
    options?: PatchOptions,
  ): Promise<DraftOf<K>>
  /** Server-side apply. */
  apply<K extends Kind>(kind: K, body: BodyOf<K>, options?: ApplyOptions): Promise<DraftOf<K>>
  /** Asks for an object's deletion. Resolves with false if there was none. */
  delete(kind: Kind, key: ObjectKey, options?: DeleteOptions): Promise<boolean>
  /** Any single call, untyped: the way to subresources of another type, such as `scale`, `token` and `eviction`. */
  call<T = KubeObject>(call: Call): Promise<T>
  /** Passes a stream through the interceptors to `send`. @internal */
  stream(call: StreamCall, send: SendStream): Promise<StreamEnd>
  /** The kind that the server serves under these names, from discovery, or `undefined` if it serves none. `<group>/*` asks for any version. */
  discover(apiVersion: string, kind: string, options?: RequestOptions): Promise<Kind | undefined>
  /** A client on the same connections whose requests pass through `interceptor`, and obey `signal` unless they bring their own. */
  intercept(interceptor: Interceptor, options?: RequestOptions): Client
  /** Fails whatever is in flight and closes every connection. */
  close(): Promise<void>
}
