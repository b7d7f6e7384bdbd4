/**
 * The one dry run: an interceptor through which no write is stored, whatever its caller asks for.
 *
 * The server judges each write and forgets it. This remembers the result, and shows it to later reads in place of the
 * stored object, so the engine above works exactly as it does for real. Watches are silent.
 */
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { matcherOf } from '../cache/matching.ts'
import type { Call, Interceptor, ListCall, WatchCall } from '../client/api.ts'
import { ApiError, isApiError } from '../client/errors.ts'
import type { ExecCall, PortForwardCall, StreamCall, StreamEnd } from '../client/streams/api.ts'
import { repairManager } from '../controller/api/marks.ts'
import { Event } from '../kinds/core.ts'
import { cloneJson, fieldOf, isJsonObject } from '../resource/json.ts'
import { type Kind, resourceName, sameKind } from '../resource/kind.ts'
import {
  type AnyObject,
  formatKey,
  type KubeObject,
  type ManagedFieldsEntry,
  type ObjectKey,
} from '../resource/object.ts'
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

function notFound({ verb, kind, name, namespace }: Call): ApiError {
  const target = { verb, resource: resourceName(kind), name, namespace }
  return new ApiError(`${kind.kind} "${name}" would be deleted by now.`, target, { code: 404, reason: 'NotFound' })
}

export class DryRun implements Interceptor {
  /** Ids of objects that would be deleted and leave their dependents. */
  readonly orphaning: Set<string> = new Set()
  /** By id: the replicas before and after writes to `scale`, whose replies are not the object. */
  readonly scaled: Map<string, { readonly from: number; readonly to: number }> = new Map()
  /** The commands that would be run, and the ports that would be connected to. */
  readonly streams: (ExecCall | PortForwardCall)[] = []
  /** Rejects when a list fails, which a cache would retry for ever. */
  readonly failure: Promise<never>
  /** By id: what an object would be by now, or `undefined` if it would be gone. */
  readonly #simulated: Map<string, KubeObject | undefined> = new Map()
  /** By id: the field managers that would be left after a takeover. */
  readonly #keptManagers: Map<string, readonly ManagedFieldsEntry[]> = new Map()
  /** Ids of objects whose last write was the patch that comes before an apply. */
  readonly #repaired: Set<string> = new Set()
  /** Far above any real resourceVersion, so that the cache takes each simulated object for the newest. */
  #version: bigint = 10n ** 30n
  #fail: (error: unknown) => void = () => {}

  constructor() {
    this.failure = new Promise((_, reject) => (this.#fail = reject))
    this.failure.catch(() => {})
  }

  /** Shows this object from now on in place of the stored one, and returns a copy of what is shown. */
  simulate(kind: Kind, object: AnyObject): KubeObject {
    const shown = patched(object, { metadata: { resourceVersion: String(this.#version++) } }) as KubeObject
    this.#simulated.set(idOf(kind, shown.metadata), shown)
    return cloneJson(shown)
  }

  async list(list: ListCall, next: (list: ListCall) => Promise<string>): Promise<string> {
    const { kind, signal, onItem } = list
    const unlessSimulated = (object: KubeObject): void => {
      if (!this.#simulated.has(idOf(kind, object.metadata))) onItem(object)
    }
    const version = await next({ ...list, onItem: unlessSimulated }).catch((error: unknown) => {
      if (!isApiError(error, 404) && !signal?.aborted) this.#fail(error)
      throw error
    })
    const matches = matcherOf(list)
    for (const [id, object] of this.#simulated)
      if (object && id === idOf(kind, object.metadata) && matches(object)) onItem(cloneJson(object))
    return version
  }

  async *watch({ signal }: WatchCall): AsyncIterable<never> {
    if (signal && !signal.aborted) await once(signal, 'abort')
    signal?.throwIfAborted()
    yield* []
  }

  async stream(call: StreamCall, next: (call: StreamCall) => Promise<StreamEnd>): Promise<StreamEnd> {
    if (call.subresource === 'log') return next(call)
    const end = await next({ ...call, dryRun: true })
    this.streams.push(call)
    return end
  }

  async call(call: Call, next: Send): Promise<KubeObject> {
    const { verb, kind, subresource = 'status' } = call
    const id = idOf(kind, call)
    const [isSimulated, simulated] = [this.#simulated.has(id), this.#simulated.get(id)]
    const isCreation = !simulated && (verb === 'create' || verb === 'apply') && !call.subresource
    if (isSimulated && !simulated && !isCreation) throw notFound(call)
    if (verb === 'get') return simulated && !call.subresource ? cloneJson(simulated) : next(call)
    if (sameKind(kind, Event)) return cloneJson({ metadata: {}, ...call.body }) as KubeObject
    const send: Send = (each) => next({ ...(isSimulated ? unguarded(each) : each), dryRun: true })
    if (call.dryRun) return send(call)
    if (subresource === 'scale' && !simulated) return this.#scale(id, call, next)
    if (subresource !== 'status') return send(call)
    if (verb === 'delete') return this.#delete(id, call, send, simulated)
    if (isSimulated && isCreation) return this.simulate(kind, await successorOf(call, send))
    if (call.fieldManager?.endsWith(repairManager(''))) this.#repaired.add(id)
    // The repair has already made the changes of the apply, which the server alone would refuse or make in part.
    if (verb === 'apply' && this.#repaired.delete(id)) {
      const annotations = fieldOf(fieldOf(call.body, 'metadata'), 'annotations')
      return this.simulate(kind, patched(simulated, { metadata: { annotations } }) as KubeObject)
    }
    const managers = fieldOf(fieldOf(call.body, 'metadata'), 'managedFields')
    if (verb === 'patch' && Array.isArray(managers)) this.#keptManagers.set(id, managers)
    const isMerge = verb === 'patch' && !Array.isArray(call.body) && call.type !== 'strategic'
    if (!simulated || !(isMerge || verb === 'update'))
      return this.simulate(kind, await send(await this.#afterTakeover(id, call, next)))
    // The server can say whether it accepts the patch, but its reply would be based on the object that it has.
    if (isMerge) await send(call).catch(unlessAbsent)
    return this.simulate(kind, (isMerge ? patched(simulated, call.body) : call.body) as KubeObject)
  }

  async #delete(id: string, call: Call, send: Send, simulated?: KubeObject): Promise<KubeObject> {
    const reply = await send(call).catch((error: unknown) => (simulated ? unlessAbsent(error) : Promise.reject(error)))
    if (call.propagation === 'Orphan') this.orphaning.add(id)
    this.#simulated.set(id, undefined)
    const uid = simulated?.metadata.uid ?? reply?.metadata.uid ?? fieldOf(fieldOf(reply, 'details'), 'uid')
    return { apiVersion: 'v1', kind: 'Status', metadata: {}, details: { uid } } as object as KubeObject
  }

  async #scale(id: string, call: Call, next: Send): Promise<KubeObject> {
    const { kind, name, namespace, subresource, signal } = call
    const replicasOf = (scale: KubeObject): number => Number(fieldOf(fieldOf(scale, 'spec'), 'replicas') ?? 0)
    const before = await next({ verb: 'get', kind, name, namespace, subresource, signal })
    const after = await next({ ...call, dryRun: true })
    this.scaled.set(id, { from: replicasOf(before), to: replicasOf(after) })
    return after
  }

  async #afterTakeover(id: string, call: Call, next: Send): Promise<Call> {
    const kept = this.#keptManagers.get(id)
    if (!kept || call.verb !== 'apply') return call
    const live = await next({ verb: 'get', kind: call.kind, name: call.name, namespace: call.namespace })
    // The last entry is the operator's own, into which the others have been merged.
    const isReplaced = ({ manager, operation }: ManagedFieldsEntry): boolean =>
      !kept.slice(0, -1).some((each) => each.manager === manager && each.operation === operation && !each.subresource)
    return { ...call, verb: 'update', body: afterHandover(live, call.body ?? {}, isReplaced) }
  }
}

/** A write to a simulated object, without the UID and resourceVersion that only that object has. */
function unguarded(call: Call): Call {
  if (call.verb === 'update') return call
  if (Array.isArray(call.body))
    return { ...call, body: call.body.filter((each) => fieldOf(each, 'path') !== '/metadata/resourceVersion') }
  const metadata = fieldOf(call.body, 'metadata')
  const body = isJsonObject(metadata)
    ? { ...call.body, metadata: { ...metadata, uid: undefined, resourceVersion: undefined } }
    : call.body
  return { ...call, body, uid: undefined, resourceVersion: undefined }
}

function unlessAbsent(error: unknown): undefined {
  if (!isApiError(error, 404)) throw error
  return undefined
}

/** The server still has an object of this name, so it is asked about the same body under another. */
async function successorOf(call: Call, send: Send): Promise<KubeObject> {
  const name = `plan-${randomBytes(6).toString('hex')}`
  const reply = await send({ ...call, name, body: patched(call.body, { metadata: { name } }) as object }).catch(
    () => undefined,
  )
  if (!reply) return patched(call.body, { metadata: { uid: name } }) as KubeObject
  return JSON.parse(JSON.stringify(reply).replaceAll(name, call.name ?? '')) as KubeObject
}
