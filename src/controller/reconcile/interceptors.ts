/** What happens to each call that a reconcile makes, one job to an interceptor. `runtime/reconcile.ts` stacks them. */
import type { Cache } from '../../cache/cache.ts'
import type { Call, Interceptor } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { onAbort } from '../../client/http/waiting.ts'
import type { StreamCall, StreamEnd } from '../../client/streams/api.ts'
import { cloneJson, fieldOf, isJsonObject } from '../../resource/json.ts'
import type { AnyObject, KubeObject, MetadataInput } from '../../resource/object.ts'
import { type ObjectId, targetId } from '../api/report.ts'
import type { EchoFilter, Writer } from '../watch/echo-filter.ts'

export interface ReconcileCall extends Call {
  /** The version that a write of the parent's status or marks starts from. Its watch event must not trigger the writer. */
  readonly quiet?: Pick<MetadataInput, 'uid' | 'resourceVersion'>
  /** Asks for a reply with its `managedFields`, which no cache may then hold. */
  readonly raw?: boolean
  /** The write is sent in place of a read, so a conflict is an answer and is not reported as a failure. */
  readonly mayConflict?: boolean
}

/** A write in flight gets this long to finish after an abort, so that the next Lease holder sees its result. */
const WRITE_GRACE = 1000
const STREAM_TOO_LATE = 'Cannot reach into a pod after the handler has returned. Await every call on the context.'

/** Lets no write leave, and no stream go on, once its signal has fired, the Lease has lapsed or the reconcile is over. */
export class WriteGuard implements Interceptor {
  readonly #checkLease: () => void
  readonly #inFlight: Set<Promise<unknown>> = new Set()
  #streams: Set<AbortController> | undefined
  #closed: boolean = false

  /** @param checkLease - Throws unless the Lease is valid at this instant. */
  constructor(checkLease: () => void) {
    this.#checkLease = checkLease
  }

  get closed(): boolean {
    return this.#closed
  }

  async call(call: Call, next: (call: Call) => Promise<KubeObject>): Promise<KubeObject> {
    const { signal } = call
    signal?.throwIfAborted()
    if (call.verb === 'get') return next(call)
    const beforeSend = (): void => {
      signal?.throwIfAborted()
      if (this.#closed) throw new Error('Cannot write after the handler has returned. Await every call on the context.')
      this.#checkLease()
    }
    const wire = new AbortController()
    let timer: NodeJS.Timeout | undefined
    const abortSoon = (): void => void (timer = setTimeout(() => wire.abort(signal?.reason), WRITE_GRACE))
    signal?.addEventListener('abort', abortSoon)
    const reply = next({ ...call, signal: wire.signal, beforeSend })
    this.#inFlight.add(reply)
    try {
      return await reply
    } finally {
      this.#inFlight.delete(reply)
      signal?.removeEventListener('abort', abortSoon)
      clearTimeout(timer)
    }
  }

  async stream(call: StreamCall, next: (call: StreamCall) => Promise<StreamEnd>): Promise<StreamEnd> {
    const wire = new AbortController()
    const beforeSend = (): void => {
      call.signal?.throwIfAborted()
      if (this.#closed) throw new Error(STREAM_TOO_LATE)
      this.#checkLease()
    }
    beforeSend()
    const end = next({ ...call, signal: wire.signal, beforeSend })
    const stopListening = onAbort([call.signal], (reason) => wire.abort(reason))
    ;(this.#streams ??= new Set()).add(wire)
    this.#inFlight.add(end)
    return end.finally(() => {
      stopListening()
      this.#streams?.delete(wire)
      this.#inFlight.delete(end)
    })
  }

  /** Cuts streams, refuses further writes, and resolves once none is in flight, as one may be after a `Promise.all` has failed. */
  async close(): Promise<void> {
    this.#closed = true
    this.#streams?.forEach((wire) => wire.abort(new Error(STREAM_TOO_LATE)))
    if (this.#inFlight.size === 0) return
    await Promise.allSettled(this.#inFlight)
    // The interceptors around this one have yet to see the replies.
    await new Promise(setImmediate)
  }
}

/** Shows each reply to the cache before the caller has it, so that the next read includes the write. Replies are frozen. */
export function overlayingCache(cache: Cache): Interceptor {
  return {
    async call(call: ReconcileCall, next) {
      const reply = await next(call)
      if (call.raw) return reply
      const { verb, kind, dryRun, metadataOnly } = call
      const isObject = reply.kind === kind.kind && reply.apiVersion === kind.apiVersion && !metadataOnly
      // A cached object is the reply without `managedFields`, and nothing downstream changes it.
      if (verb === 'get' || dryRun) return isObject ? (cache.freeze(reply) as KubeObject) : reply
      if (verb !== 'delete' || (isObject && reply.metadata.deletionTimestamp))
        return isObject ? (cache.record(kind, reply) as KubeObject) : reply
      const uid = isObject ? reply.metadata.uid : fieldOf(fieldOf(reply, 'details'), 'uid')
      if (typeof uid === 'string') cache.forget(kind, targetId(call), uid)
      return reply
    },
  }
}

/** Tells the echo filter of each write, and which of them are guarded writes to status or marks. */
export function announcingEchoes(echoes: EchoFilter, writer: Writer): Interceptor {
  return {
    call(call: ReconcileCall, next) {
      const reply = next(call)
      const { uid, resourceVersion } = call.quiet ?? ((fieldOf(call.body, 'metadata') ?? {}) as MetadataInput)
      if (uid && resourceVersion && (call.quiet || call.subresource === 'status'))
        echoes.expect(uid, resourceVersion, reply, writer)
      else if (call.verb !== 'get' && !call.dryRun) echoes.noteWrite(targetId(call), writer)
      return reply
    },
  }
}

/** Keeps the writes that the next reconcile must know of if this one fails. */
export class WriteLog implements Interceptor {
  /** What was changed in a way that triggers, each with the generation that the write left. */
  readonly changed: (ObjectId & { readonly generation?: number })[] = []
  /** The targets of writes that failed, and may have happened all the same. The name is empty for a `generateName`. */
  readonly unconfirmed: ObjectId[] = []

  async call(call: ReconcileCall, next: (call: Call) => Promise<KubeObject>): Promise<KubeObject> {
    if (call.verb === 'get' || call.dryRun) return next(call)
    try {
      const reply = await next(call)
      // The reply to a delete or an eviction may be a Status.
      const metadata: Partial<AnyObject['metadata']> | undefined = reply.metadata
      const name = call.name ?? metadata?.name ?? ''
      if (!call.quiet) this.changed.push({ ...targetId({ ...call, name }), generation: metadata?.generation })
      return reply
    } catch (error) {
      // A refused `generateName` has certainly made nothing. A refusal by name may mean that the cache is behind.
      if (call.name || !isApiError(error) || error.code >= 500) this.unconfirmed.push(targetId(call))
      throw error
    }
  }
}

export function withoutOwnerBlock<T extends { readonly metadata?: MetadataInput }>(body: T): T {
  const ownerReferences = body.metadata?.ownerReferences?.map((owner) => ({ ...owner, blockOwnerDeletion: undefined }))
  return { ...body, metadata: { ...body.metadata, ownerReferences } }
}

/**
 * `blockOwnerDeletion` makes a foreground deletion wait for the child. Where OwnerReferencesPermissionEnforcement is on,
 * the server refuses it for up to 30 s after the owner's CRD is installed, until it has refreshed its list of kinds.
 * A child made then does without, which is better than making a first install wait.
 */
export const retryingWithoutOwnerBlock: Interceptor = {
  call: (call, next) =>
    next(call).catch((error: unknown) => {
      const isRefused =
        isApiError(error, 403) && /cannot set blockOwnerDeletion .* cannot find RESTMapping/.test(error.message)
      if (!isJsonObject(call.body) || !isRefused) throw error
      return next({ ...call, body: withoutOwnerBlock(call.body) })
    }),
}

/** For code that may change the replies. */
export const copyingReplies: Interceptor = { call: async (call, next) => cloneJson(await next(call)) }
