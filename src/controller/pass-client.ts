/**
 * The one way from a pass to the API server.
 *
 * No write leaves once the signal has fired or the Lease has lapsed. Each reply reaches the cache before the caller,
 * and a write that failed is remembered, because it may have happened all the same.
 */
import { displacedManager } from '../cache/intake.ts'
import type { Call, Client, Interceptor } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { messageOf } from '../resource/errors.ts'
import { cloneJson, fieldOf } from '../resource/json.ts'
import type { AnyObject, KubeObject } from '../resource/object.ts'
import { isSecret, type Masker, maskSecret } from '../resource/secrets.ts'
import { isBlockRefused, withoutOwnerBlock } from './owner-block.ts'
import type { ObjectId, WriteRecord } from './report.ts'
import type { Shared } from './setup.ts'

/** A call made by the engine itself, which needs no copy of the reply. */
export interface EngineCall extends Call {
  /** The object as it was, for the report. */
  readonly before?: AnyObject
  /** It sends a body that was applied before, so what it changes is someone else's doing. */
  readonly repairs?: boolean
  /** Its echo must trigger nothing. */
  readonly quiet?: boolean
}

/** A write in flight gets this long to finish after an abort, so that the next Lease holder sees its result. */
const WRITE_GRACE = 1000

export class PassClient {
  readonly writes: WriteRecord[] = []
  /** Targets of failed writes. The name is empty for a `generateName`. */
  readonly doubts: ObjectId[] = []
  /** The objects that it has changed, with the reply to the last write of each. Writes that trigger nothing are left out. */
  readonly changed: (ObjectId & { readonly generation?: number })[] = []
  /** Secrets that went by, whose values must stay out of messages. */
  readonly secrets: Masker
  readonly #shared: Shared
  readonly check: () => void
  readonly #inFlight: Map<Promise<unknown>, AbortController> = new Map()

  /** @param check - Throws if no write may leave. */
  constructor(shared: Shared, check: () => void, secrets: Masker) {
    this.secrets = secrets
    this.#shared = shared
    this.check = check
  }

  /** A client for code that may change the replies. */
  client(signal: AbortSignal): Client {
    const intercept: Interceptor = async (call) => cloneJson(await this.send(call, signal)) as KubeObject
    return this.#shared.client.intercept(intercept, { signal })
  }

  see<T extends AnyObject | undefined>(object: T): T {
    return this.secrets.see(object)
  }

  /** Resolves with a frozen reply. */
  async send(call: EngineCall, signal: AbortSignal): Promise<AnyObject> {
    const { client, cache, ownWrites, dryRun } = this.#shared
    signal.throwIfAborted()
    if (call.verb === 'get') return this.see(cache.freeze(await client.call({ ...call, signal })))
    if (call.body && isSecret(call.kind)) this.secrets.add(call.body)
    const beforeSend = (): void => {
      signal.throwIfAborted()
      this.check()
    }
    const wire = new AbortController()
    const before =
      call.before ?? (this.#shared.onReconcile && call.name ? cache.peek(call.kind, idOf(call)) : undefined)
    const sent = { ...call, dryRun: dryRun || call.dryRun, signal: wire.signal, beforeSend }
    const reply = client.call(sent).catch((error: unknown) => {
      if (!call.body || !isBlockRefused(error)) throw error
      return client.call({ ...sent, body: withoutOwnerBlock(call.body) })
    })
    const { uid, resourceVersion } = (fieldOf(call.body, 'metadata') ?? {}) as Partial<KubeObject['metadata']>
    if (uid && resourceVersion && (call.quiet || call.subresource === 'status'))
      ownWrites.track(uid, resourceVersion, reply)
    this.#inFlight.set(reply, wire)
    try {
      const after = this.see(this.#absorb(call, await reply))
      if (call.subresource === 'token')
        this.secrets.add({ stringData: { token: fieldOf(fieldOf(after, 'status'), 'token') } })
      if (!call.dryRun) this.record(call, before, after)
      // The reply to a delete may be a Status, which has no metadata worth reading.
      const { name = after.metadata?.name, quiet, dryRun: isTried } = call
      if (!quiet && !isTried) this.changed.push({ ...idOf({ ...call, name }), generation: after.metadata?.generation })
      return after
    } catch (error) {
      if (call.dryRun) throw error
      // A refused `generateName` has certainly made nothing. A refusal by name may mean that the cache is behind.
      if (call.name || !isApiError(error) || error.code >= 500) this.doubts.push(idOf(call))
      const alreadyGone = call.verb === 'delete' && isApiError(error, 404)
      if (!alreadyGone) this.record(call, before, undefined, messageOf(error))
      throw error
    } finally {
      this.#inFlight.delete(reply)
    }
  }

  record(call: EngineCall, before?: AnyObject, after?: AnyObject, error?: string): void {
    const { verb, kind, subresource, repairs } = call
    if (!this.#shared.onReconcile || verb === 'get') return
    const reverted = repairs && before && after ? displacedManager(before, after) : undefined
    const kept = after?.kind === kind.kind && verb !== 'delete' ? maskSecret(after) : undefined
    const id = idOf({ ...call, name: call.name ?? kept?.metadata.name })
    this.writes.push({ ...id, verb, subresource, reverted, error, before: before && maskSecret(before), after: kept })
  }

  /** Cuts off the writes in flight, soon. */
  abort(reason: unknown): void {
    for (const [reply, wire] of this.#inFlight) {
      const timer = setTimeout(() => wire.abort(reason), WRITE_GRACE)
      const clear = (): void => clearTimeout(timer)
      reply.then(clear, clear)
    }
  }

  /** Resolves once no write is in flight, as one may be after a `Promise.all` has failed. */
  async drained(): Promise<void> {
    while (this.#inFlight.size > 0) await Promise.allSettled(this.#inFlight.keys())
  }

  #absorb(call: Call, reply: KubeObject): AnyObject {
    const { cache, dryRun } = this.#shared
    const isObject = reply.kind === call.kind.kind && reply.apiVersion === call.kind.apiVersion
    if (dryRun || call.dryRun) return isObject ? cache.freeze(reply) : reply
    if (call.verb !== 'delete' || (isObject && reply.metadata.deletionTimestamp))
      return isObject ? cache.record(call.kind, reply) : reply
    const uid = isObject ? reply.metadata.uid : fieldOf(fieldOf(reply, 'details'), 'uid')
    if (typeof uid === 'string') cache.forget(call.kind, idOf(call), uid)
    return reply
  }
}

function idOf({ kind, namespace, name = '' }: Call): ObjectId {
  return { kind, namespace, name }
}
