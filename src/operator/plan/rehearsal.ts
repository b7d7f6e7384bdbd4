/**
 * The cluster as a plan sees it. Every write through this client is a dry run, whatever its caller asks for.
 *
 * Reads show the objects that are being tried in place of the stored ones, and watches are silent, so the view is that
 * of one moment. It also remembers what a dry run would otherwise forget between two writes.
 */
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { matcherOf } from '../../cache/matching.ts'
import type { Call, Client, ListOptions, WatchOptions } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { cloneJson, fieldOf, isJsonObject } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import { formatKey, type KubeObject, type ManagedFieldsEntry, type ObjectKey } from '../../resource/object.ts'
import type { Masker } from '../../resource/secrets.ts'
import { afterHandover } from './handover.ts'

type Send = (call: Call) => Promise<KubeObject>

export function idOf(kind: Kind, { name = '', namespace }: Partial<ObjectKey>): string {
  return `${resourceName(kind)} ${formatKey({ name, namespace: kind.scope === 'Cluster' ? undefined : namespace })}`
}

/** RFC 7386. */
export function patched(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch ?? undefined
  const changes = Object.entries(patch).map(([key, value]) => [key, patched(fieldOf(target, key), value)])
  return cloneJson({ ...(isJsonObject(target) && target), ...Object.fromEntries(changes) })
}

export class Rehearsal {
  readonly client: Client
  /** Every Secret that went by, whose values must not be shown. */
  readonly secrets: Masker
  /** By id: what would replace an object that is deleted first, with the server's defaults. */
  readonly successors: Map<string, KubeObject> = new Map()
  /** Ids of objects that would be deleted and leave their dependents. */
  readonly orphaning: Set<string> = new Set()
  /** By id: the replicas before and after writes to `scale`, whose replies are not the object. */
  readonly scaled: Map<string, { readonly from: number; readonly to: number }> = new Map()
  /** Rejects when a list fails, which a cache would retry for ever. */
  readonly failure: Promise<never>
  readonly #real: Client
  readonly #tried: Map<string, KubeObject> = new Map()
  readonly #created: Map<string, KubeObject> = new Map()
  readonly #keptManagers: Map<string, readonly ManagedFieldsEntry[]> = new Map()
  #fail: (error: unknown) => void = () => {}

  constructor(client: Client, secrets: Masker) {
    this.secrets = secrets
    this.#real = client
    this.client = this.#dress(client.intercept((call, next) => this.#call(call, next)))
    this.failure = new Promise((_, reject) => (this.#fail = reject))
    this.failure.catch(() => {})
  }

  /** Shows from now on what `kubectl apply` would make of a manifest. Gives the stored object and that. */
  async try(kind: Kind, body: KubeObject): Promise<{ before?: KubeObject; after: KubeObject }> {
    const { name, namespace } = this.#see(body).metadata
    const before = this.#see(await this.#real.find(kind, { name, namespace }))
    const call = { kind, name, namespace, dryRun: true, fieldManager: 'kubectl' }
    const isKubectl = ({ manager }: ManagedFieldsEntry): boolean => /^kubectl(-client-side-apply)?$/.test(manager ?? '')
    // This one also checks for unknown fields, which an update would drop in silence.
    let after = await this.#real.call({ ...call, verb: 'apply', force: true, body })
    if (before?.metadata.managedFields?.some(({ manager }) => manager === 'kubectl-client-side-apply'))
      after = await this.#real.call({ ...call, verb: 'update', body: afterHandover(before, body, isKubectl) })
    after.metadata.resourceVersion ||= '1'
    this.#tried.set(idOf(kind, after.metadata), this.#see(after))
    return { before, after: cloneJson(after) }
  }

  #see<T extends object | undefined>(object: T): T {
    return this.secrets.see(object)
  }

  #dress(client: Client): Client {
    const [listEach, intercept] = [client.listEach.bind(client), client.intercept.bind(client)]
    const overrides = {
      intercept: (...args: Parameters<Client['intercept']>): Client => this.#dress(intercept(...args)),
      listEach: async (kind: Kind, options: ListOptions, onItem: (object: KubeObject) => void): Promise<string> => {
        const version = await listEach(kind, options, (object) => {
          if (!this.#tried.has(idOf(kind, object.metadata))) onItem(this.#see(object))
        }).catch((error: unknown) => {
          if (!isApiError(error, 404) && !options.signal?.aborted) this.#fail(error)
          throw error
        })
        const matches = matcherOf(options)
        for (const [id, object] of this.#tried)
          if (id === idOf(kind, object.metadata) && matches(object)) onItem(cloneJson(object))
        return version
      },
      async *watch(_: Kind, { signal }: WatchOptions): AsyncIterable<never> {
        if (signal && !signal.aborted) await once(signal, 'abort')
        signal?.throwIfAborted()
        yield* []
      },
    }
    return Object.assign(client, overrides)
  }

  async #call(given: Call, next: Send): Promise<KubeObject> {
    const id = idOf(given.kind, given)
    const pretended = this.#tried.get(id) ?? this.#created.get(id)
    if (given.verb === 'get')
      return pretended && !given.subresource ? cloneJson(pretended) : this.#see(await next(given))
    const call = { ...given, dryRun: true }
    this.#see(call.body && { ...call.body, apiVersion: call.kind.apiVersion, kind: call.kind.kind })
    if (call.verb === 'delete' && call.propagation === 'Orphan') this.orphaning.add(id)
    if (call.subresource === 'scale' && !pretended) return this.#scale(id, call, next)
    // The server would judge these by an object that it does not have.
    if (pretended && call.verb === 'update') return call.body as KubeObject
    if (pretended && call.verb === 'patch' && !Array.isArray(call.body))
      return patched(pretended, call.body) as KubeObject
    const managers = fieldOf(fieldOf(call.body, 'metadata'), 'managedFields')
    if (call.verb === 'patch' && Array.isArray(managers)) this.#keptManagers.set(id, managers)
    const reply = await next(await this.#afterTakeover(id, call)).catch(async (error: unknown) => {
      if (call.verb === 'create' && isApiError(error, 'AlreadyExists')) await this.#noteSuccessor(id, call, next)
      throw error
    })
    const isNew = call.verb !== 'delete' && !call.subresource && !reply.metadata.resourceVersion
    if (isNew) this.#created.set(idOf(call.kind, reply.metadata), cloneJson(reply))
    return this.#see(reply)
  }

  async #scale(id: string, call: Call, next: Send): Promise<KubeObject> {
    const { kind, name, namespace, subresource, signal } = call
    const replicasOf = (scale: KubeObject): number => Number(fieldOf(fieldOf(scale, 'spec'), 'replicas') ?? 0)
    const before = await next({ verb: 'get', kind, name, namespace, subresource, signal })
    const after = await next(call)
    this.scaled.set(id, { from: replicasOf(before), to: replicasOf(after) })
    return after
  }

  async #afterTakeover(id: string, call: Call): Promise<Call> {
    const kept = this.#keptManagers.get(id)
    if (!kept || call.verb !== 'apply') return call
    const live = await this.#real.get(call.kind, { name: call.name ?? '', namespace: call.namespace })
    // The last entry is the operator's own, into which the others have been merged.
    const isReplaced = ({ manager, operation }: ManagedFieldsEntry): boolean =>
      !kept.slice(0, -1).some((each) => each.manager === manager && each.operation === operation && !each.subresource)
    return { ...call, verb: 'update', body: afterHandover(live, call.body ?? {}, isReplaced) }
  }

  /** The name is taken, so the server is asked about the same object under another. */
  async #noteSuccessor(id: string, call: Call, next: Send): Promise<void> {
    const name = `plan-${randomBytes(6).toString('hex')}`
    const body = patched(call.body, { metadata: { name } }) as object
    const reply = await next({ ...call, name, body }).catch(() => undefined)
    if (reply)
      this.successors.set(id, JSON.parse(JSON.stringify(reply).replaceAll(name, call.name ?? '')) as KubeObject)
  }
}
