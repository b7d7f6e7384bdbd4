import { isApiError } from '../client/errors.ts'
import type { Permit } from '../lease/authority.ts'
import { messageOf } from '../resource/errors.ts'
import { equalJson, mergePatch } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { compareVersions } from '../resource/version.ts'
import type { Logger } from '../telemetry/logger.ts'
import { handlerLogger, maskerOf } from '../telemetry/masked-logger.ts'
import type { Health } from './context.ts'
import type { EventInput } from './events.ts'
import { ParentChanged } from './interruptions.ts'
import type { Located } from './locate.ts'
import { type Marks, withoutMarks } from './marks.ts'
import type { Memory } from './memory.ts'
import { type EngineCall, PassClient } from './pass-client.ts'
import { currentRecord, type ParentRecord } from './record.ts'
import type { ObjectId, ReconcileReport, Trigger } from './report.ts'
import type { Setup } from './setup.ts'

const CONFLICT_TRIES = 10

/** One run for one object. */
export class Pass {
  readonly setup: Setup
  readonly key: string
  readonly memory: Memory
  readonly triggers: readonly Trigger[]
  readonly api: PassClient
  /** The state that the handler is given. */
  readonly object: AnyObject
  /** The newest state known: `object`, or a reply to a write. */
  latest: AnyObject
  /** The generation that the handler is given, or the one that the engine's own annotations have moved it to. */
  generation: number | undefined
  readonly located: Located
  readonly marks: Marks
  /** The parent's record, with what this pass has added. */
  readonly record: ParentRecord
  /** Whether the parent needs a record although it holds no finalizer. */
  needsRecord: boolean
  /** Ids of the children that `ensure` was asked for. */
  readonly ensured: Set<string> = new Set()
  anchoring: Promise<void> | undefined
  /** The first refusal by a terminating namespace that the handler was let past. */
  terminating: Error | undefined
  handler: ReconcileReport['handler'] | undefined
  /** Whether this pass cleans up. */
  finalizing: boolean = false
  health: Health = {}
  traceId: string | undefined
  readonly skipped: ObjectId[] = []
  /** What `attempt` caught. */
  readonly setbacks: unknown[] = []
  /** Ids of the dependencies noted. */
  readonly reads: Set<string> = new Set()
  readonly #abort: AbortController = new AbortController()
  #events: Promise<void> = Promise.resolve()
  #closed: boolean = false

  constructor(
    setup: Setup,
    located: Located,
    memory: Memory,
    triggers: readonly Trigger[],
    permit: Pick<Permit, 'check'>,
  ) {
    const { object, marked = object } = located
    this.setup = setup
    this.located = located
    this.marks = setup.marks
    this.record = currentRecord(marked, setup.marks)
    this.needsRecord = marked !== object
    this.generation = object.metadata.generation
    this.key = formatKey(object.metadata)
    this.memory = memory
    this.triggers = triggers
    const check = (): void => {
      if (this.#closed) throw new Error('Cannot write after the handler has returned. Await every call on the context.')
      permit.check()
    }
    this.api = new PassClient(setup, check, maskerOf(setup.log).about(object))
    this.latest = this.object = object
    this.api.see(memory.handled)
  }

  get signal(): AbortSignal {
    return this.#abort.signal
  }

  abort(reason: Error): void {
    this.#abort.abort(reason)
    this.api.abort(reason)
  }

  /** A pass with a fresh signal, through which the engine reports that this one timed out. */
  aftermath(): Pass {
    const pass = new Pass(this.setup, this.located, this.memory, this.triggers, this.api)
    return Object.assign(pass, { latest: this.latest, finalizing: this.finalizing })
  }

  async close(): Promise<void> {
    await this.#events
    this.#closed = true
    await this.api.drained()
  }

  send(call: EngineCall): Promise<AnyObject> {
    return this.api.send(call, this.signal)
  }

  /** Reads from the API server. */
  async fetch(kind: Kind, { name, namespace }: ObjectKey): Promise<AnyObject | undefined> {
    return this.send({ verb: 'get', kind, name, namespace }).catch((error: unknown) => {
      if (!isApiError(error, 404)) throw error
      return undefined
    })
  }

  /** Has a change to this object, or to any that `matches`, run the pass again. */
  dependOn(kind: Kind, what: string, matches?: (object: AnyObject) => boolean): void {
    if (!this.#closed) this.reads.add(this.setup.dependencies.note(this.key, kind, what, matches))
  }

  /** Reads the object afresh, and ends the pass if it is gone or has begun to go. */
  async confirmParent(): Promise<AnyObject> {
    if (this.setup.dryRun || this.located.standing === 'gone') return this.object
    const live = await this.fetch(this.setup.declaration.kind, this.object.metadata)
    if (live?.metadata.uid !== this.object.metadata.uid || (live.metadata.deletionTimestamp && !this.finalizing))
      throw new ParentChanged('The object is being deleted.')
    this.#advance(live)
    return live
  }

  /** Also ends the pass if the object has been edited, since the new version may want what the old one would delete. */
  async confirmParentUnchanged(): Promise<void> {
    const live = await this.confirmParent()
    const input = (object: AnyObject): object => {
      const { labels, annotations } = withoutMarks(object).metadata
      return { ...object, metadata: { labels, annotations }, status: undefined }
    }
    if (!this.finalizing && !equalJson(input(this.object), input(live)))
      throw new ParentChanged('The object was edited during the reconcile.')
  }

  /** Changes the object's metadata or status, guarded by its resourceVersion so that nobody's change is lost. */
  async edit(part: 'metadata' | 'status', change: (object: AnyObject) => object): Promise<void> {
    const {
      declaration: { kind },
      dryRun,
    } = this.setup
    if (this.located.standing === 'gone') return
    for (let tries = 1; ; tries++) {
      const before: AnyObject & { status?: object } = this.latest
      const [old, next] = [before[part] ?? {}, change(before)]
      if (equalJson(old, next)) return
      const { name, namespace, uid, resourceVersion } = before.metadata
      const patch = mergePatch(old, next)
      const guard = dryRun ? {} : { uid, resourceVersion }
      const body = part === 'status' ? { metadata: guard, status: patch } : { metadata: { ...patch, ...guard } }
      const subresource = part === 'status' && kind.hasStatus ? 'status' : undefined
      const call: EngineCall = {
        verb: 'patch',
        type: 'merge',
        kind,
        name,
        namespace,
        subresource,
        body,
        before,
        quiet: true,
      }
      if (dryRun) return this.#rehearse(call, { ...before, [part]: next })
      try {
        const after = await this.send(call)
        // A Deployment's generation also counts changes to its annotations.
        if (before.metadata.generation === this.generation) this.generation = after.metadata.generation
        this.#advance(after)
        return
      } catch (error) {
        if (!(isApiError(error, 409) || isApiError(error, 404)) || tries === CONFLICT_TRIES) throw error
        await this.confirmParent()
      }
    }
  }

  /** Sends in the background, in order. A lost Event is not worth a failed pass. */
  event({ message, ...rest }: EventInput): void {
    const { events, dryRun } = this.setup
    if (dryRun) return
    const client = new PassClient({ ...this.setup, onReconcile: undefined }, this.api.check, this.api.secrets).client(
      this.signal,
    )
    this.#events = this.#events
      .then(() => events.record(client, this.object, { ...rest, message: this.redact(message) }))
      .catch((error: unknown) => this.log().debug(`An Event was not recorded. ${messageOf(error)}`))
  }

  redact(text: string): string {
    return this.api.secrets.mask(text)
  }

  /** @param own - Fields of the engine's, which are never masked. */
  log(own?: object): Logger {
    const { name, namespace } = this.object.metadata
    const trace = this.traceId && { trace_id: this.traceId }
    return handlerLogger(this.setup.log, this.api.secrets, { namespace, name, ...trace, ...own })
  }

  /** Calls made at once can be answered out of order. */
  #advance(state: AnyObject): void {
    if ((compareVersions(state.metadata.resourceVersion, this.latest.metadata.resourceVersion) ?? 0) >= 0)
      this.latest = state
  }

  // A dry run's reply is based on the stored object, which may be absent or differ from the one being tried.
  async #rehearse(call: EngineCall, after: AnyObject): Promise<void> {
    await this.send({ ...call, dryRun: true }).catch((error: unknown) => {
      if (!isApiError(error, 404)) throw error
    })
    this.api.record(call, this.latest, after)
    this.latest = after
  }
}
