import type { BodyOf, DraftOf, Kind, ObjectOf } from '../resource/kind.ts'
import { withoutNulls } from '../resource/nulls.ts'
import type { KubeObject, ObjectKey } from '../resource/object.ts'
import type * as api from './api.ts'
import { discoverKind } from './codec/discover.ts'
import { encodeCall } from './codec/encode.ts'
import { ignoreStatus } from './errors.ts'
import { parseReply } from './codec/explain.ts'
import { listPages, withType } from './codec/list.ts'
import { streamList } from './codec/stream-list.ts'
import type { Transport } from './http/transport.ts'
import { watchEvents } from './codec/watch.ts'
import type { StreamCall, StreamEnd } from './streams/api.ts'

/** The four sorts of request, as the next layer takes them. */
interface Layer {
  call(call: api.Call): Promise<KubeObject>
  list(list: api.ListCall): Promise<string>
  watch(watch: api.WatchCall): AsyncIterable<api.WatchEvent<KubeObject>>
  stream(call: StreamCall, send: api.SendStream): Promise<StreamEnd>
}

export function createClient(transport: Transport, namespace: string, fieldManager: string): api.Client {
  const call: Layer['call'] = async (call) => {
    const request = encodeCall(call, fieldManager)
    const reply = parseReply<KubeObject>((await transport.fetch(request)).toString(), request.target)
    return reply.kind === 'PartialObjectMetadata' ? withType(reply, call.kind, request.target) : reply
  }
  return new RestClient(transport, namespace, {
    call,
    list: async (list) => (list.streaming && (await streamList(transport, list))) || listPages(transport, list),
    watch: (watch) => watchEvents(transport, watch),
    stream: (stream, send) => send(transport, stream),
  })
}

/** Every single-object method comes down to `call`, so that an interceptor sees them all. */
class RestClient implements api.Client {
  readonly server: string
  readonly namespace: string
  readonly #transport: Transport
  readonly #next: Layer
  readonly signal: AbortSignal | undefined

  constructor(transport: Transport, namespace: string, next: Layer, signal?: AbortSignal) {
    this.server = transport.server
    this.namespace = namespace
    this.#transport = transport
    this.#next = next
    this.signal = signal
  }

  get<K extends Kind>(kind: K, key: ObjectKey, options?: api.GetOptions): Promise<DraftOf<K>> {
    return this.call({ ...options, verb: 'get', kind, name: key.name, namespace: key.namespace })
  }

  find<K extends Kind>(kind: K, key: ObjectKey, options?: api.GetOptions): Promise<DraftOf<K> | undefined> {
    return this.get(kind, key, options).catch(ignoreStatus(404))
  }

  async list<K extends Kind>(kind: K, options: api.ListOptions = {}): Promise<DraftOf<K>[]> {
    const objects: DraftOf<K>[] = []
    const onRestart = (): void => void (objects.length = 0)
    await this.listEach(kind, { ...options, onRestart }, (object) => objects.push(object))
    return objects
  }

  listEach<K extends Kind>(kind: K, options: api.ListOptions, onItem: (object: DraftOf<K>) => void): Promise<string> {
    return this.#next.list({ ...options, kind, onItem, signal: options.signal ?? this.signal })
  }

  watch<K extends Kind>(kind: K, options: api.WatchOptions): AsyncIterable<api.WatchEvent<DraftOf<K>>> {
    return this.#next.watch({ ...options, kind, signal: options.signal ?? this.signal })
  }

  create<K extends Kind>(kind: K, body: BodyOf<K>, options?: api.WriteOptions): Promise<DraftOf<K>> {
    return this.#write('create', kind, withoutNulls(kind, body), options)
  }

  update<K extends Kind>(kind: K, object: ObjectOf<K>, options?: api.WriteOptions): Promise<DraftOf<K>> {
    return this.#write('update', kind, object, options)
  }

  apply<K extends Kind>(kind: K, body: BodyOf<K>, options?: api.ApplyOptions): Promise<DraftOf<K>> {
    return this.#write('apply', kind, withoutNulls(kind, body), options)
  }

  patch<K extends Kind>(
    kind: K,
    key: ObjectKey,
    patch: api.MergePatch<DraftOf<K>> | readonly api.JsonPatchOperation[],
    options?: api.PatchOptions,
  ): Promise<DraftOf<K>> {
    return this.call({ ...options, verb: 'patch', kind, name: key.name, namespace: key.namespace, body: patch })
  }

  async delete(kind: Kind, { name, namespace }: ObjectKey, options?: api.DeleteOptions): Promise<boolean> {
    return (
      (await this.call({ ...options, verb: 'delete', kind, name, namespace }).catch(ignoreStatus(404))) !== undefined
    )
  }

  async call<T = KubeObject>(call: api.Call): Promise<T> {
    const { verb, kind, subresource = 'status' } = call
    const namespace = kind.scope === 'Namespaced' ? call.namespace || this.namespace : undefined
    const isWhole = (verb === 'create' || verb === 'update' || verb === 'apply') && subresource === 'status'
    const body = isWhole ? { apiVersion: kind.apiVersion, kind: kind.kind, ...call.body } : call.body
    return (await this.#next.call({ ...call, namespace, body, signal: call.signal ?? this.signal })) as T
  }

  async stream(call: StreamCall, send: api.SendStream): Promise<StreamEnd> {
    return this.#next.stream(call, send)
  }

  discover(apiVersion: string, kind: string, options?: api.RequestOptions): Promise<Kind | undefined> {
    return discoverKind(this.#transport, apiVersion, kind, options?.signal ?? this.signal)
  }

  intercept(interceptor: api.Interceptor, options?: api.RequestOptions): api.Client {
    const { call, list, watch, stream } = this.#next
    const next: Layer = {
      call: (each) => interceptor.call?.(each, call) ?? call(each),
      list: (each) => interceptor.list?.(each, list) ?? list(each),
      watch: (each) => interceptor.watch?.(each, watch) ?? watch(each),
      stream: (each, send) => interceptor.stream?.(each, (last) => stream(last, send)) ?? stream(each, send),
    }
    return new RestClient(this.#transport, this.namespace, next, options?.signal ?? this.signal)
  }

  clusterId(): Promise<string> {
    return this.#transport.clusterId()
  }

  close(): Promise<void> {
    return this.#transport.close()
  }

  #write<T>(
    verb: api.Call['verb'],
    kind: Kind,
    body: { metadata?: Partial<ObjectKey> },
    options?: api.ApplyOptions,
  ): Promise<T> {
    return this.call({ ...options, verb, kind, name: body.metadata?.name, namespace: body.metadata?.namespace, body })
  }
}
