/**
 * The one way from a reconcile to an outside system.
 *
 * No write starts in a dry run, after the signal has fired, after the Lease has lapsed, or once the handler has
 * returned. Those are checked after every wait, with nothing asynchronous between the check and the call.
 *
 * Each call gets its own copy of the spec, whose lists may be the frozen ones of the cached parent.
 */
import { realClock, sleep } from '../../resource/clock.ts'
import { fullMessageOf, TerminalError } from '../../resource/errors.ts'
import { fieldOf, isJsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import { RetryError } from '../../resource/retry-error.ts'
import type { Uses } from '../../services/service.ts'
import { valuesOf } from '../../services/uses.ts'
import type { External, ExternalContext, ExternalOptions, ExternalWrite, Observation } from '../api/external.ts'
import type { EngineReconcile } from '../runtime/reconcile.ts'
import { idOf } from './inventory.ts'
import { withLastReads } from './last-reads.ts'
import { type Side, sidesOf, stringsIn } from './shown.ts'

export interface DefinedExternal extends External {
  readonly options: Omit<ExternalOptions<string, object, unknown, Uses, Kind>, 'sensitive'> & {
    readonly sensitive?: readonly string[]
  }
  readonly pollInterval: number
  /** What stands for it where a report wants a kind. */
  readonly reportedAs: Kind
}

export type Found = Observation<object, unknown>

/** What all the reconciles of one running operator share. */
interface Shared {
  /** By thing: resolves when the last work that was queued on it has ended. */
  readonly turns: Map<string, Promise<unknown>>
  /** By rate limit: when its next call may start. */
  readonly slots: Map<object, number>
}

const sharedByOperator = new WeakMap<object, Shared>()

export class Calls {
  readonly #reconcile: EngineReconcile
  readonly #shared: Shared
  readonly #running: Set<Promise<unknown>> = new Set()
  #closed: boolean = false

  constructor(reconcile: EngineReconcile) {
    const { cluster } = reconcile.engine.options
    this.#reconcile = reconcile
    this.#shared = sharedByOperator.get(cluster) ?? { turns: new Map(), slots: new Map() }
    sharedByOperator.set(cluster, this.#shared)
  }

  /** Runs `work` while no other reconcile of this replica works on the thing, so that what it observed still holds when it writes. */
  exclusively<T>(id: string, work: () => Promise<T>): Promise<T> {
    const { turns } = this.#shared
    const result = Promise.resolve(turns.get(id)).then(work)
    const ended: Promise<unknown> = Promise.allSettled([result]).then(() => {
      this.#running.delete(ended)
      if (turns.get(id) === ended) turns.delete(id)
    })
    turns.set(id, ended)
    this.#running.add(ended)
    return result
  }

  /** Refuses further calls, and resolves once none is in flight, as one may be after a `Promise.all` has failed. */
  async close(): Promise<void> {
    this.#closed = true
    await Promise.all(this.#running)
  }

  /** Has the sensitive fields of a spec masked in all that the operator says from now on. */
  conceal({ options: { sensitive = [] } }: DefinedExternal, spec: object): void {
    for (const value of sensitive.flatMap((field) => stringsIn(fieldOf(spec, field))))
      this.#reconcile.engine.masker.add({ stringData: { '': value } })
  }

  async observe(external: DefinedExternal, name: string, wanted?: object): Promise<Found | undefined> {
    await this.#waitForSlot(external)
    const found = await explained('observe', external, name, () =>
      this.#call(external, (context) => external.options.observe(name, context, structuredClone(wanted))),
    )
    if (found === undefined) return undefined
    if (!isJsonObject(found) || !isJsonObject(found.spec))
      throw new TypeError(`"observe" of ${external.name} must give { mark, spec }, or undefined if there is nothing.`)
    this.conceal(external, found.spec)
    return found
  }

  /** Creates what was not `found`, deletes what is not `wanted`, and otherwise updates. */
  async write(
    external: DefinedExternal,
    name: string,
    found: Found | undefined,
    wanted: (Side & { readonly mark: string }) | undefined,
  ): Promise<void> {
    const { context, engine, writes, mask } = this.#reconcile
    const { options, reportedAs: kind } = external
    const verb = !found ? 'create' : wanted ? 'update' : 'delete'
    const sendWith = async (given: ExternalContext<Uses, Kind>): Promise<unknown> => {
      this.#checkOpen()
      engine.checkLease()
      if (!wanted) return found && options.delete(name, given, found)
      const marking = { ...given, mark: wanted.mark }
      const spec = structuredClone(wanted.spec)
      return found ? options.update(name, spec, marking, found) : options.create(name, spec, marking)
    }
    const send = (): Promise<unknown> => this.#call(external, sendWith)
    const sides = sidesOf(kind, name, [found, wanted], options.sensitive ?? [], mask)
    const write = { kind, name, verb, external: true } as const
    if (!context.dryRun) {
      await this.#waitForSlot(external)
      const { parent } = engine.children
      // A newer version of the parent may want what this one would delete.
      await (wanted ? parent.confirm() : parent.confirmUnchanged())
      const call: ExternalWrite = { verb, type: external.name, name }
      await explained(verb, external, name, () => engine.controller.aroundExternal?.(call, send) ?? send()).catch(
        (error: unknown) => {
          writes.push({ ...write, before: sides.before, error: fullMessageOf(error) })
          throw error
        },
      )
    }
    writes.push({ ...write, ...sides })
  }

  #call<T>({ uses }: DefinedExternal, call: (context: ExternalContext<Uses, Kind>) => Promise<T>): Promise<T> {
    const { object: parent, context, engine } = this.#reconcile
    const [{ log, signal }, services] = [context, valuesOf(uses, engine.options.services)]
    return withLastReads(this.#reconcile, (get) => call({ parent, services, get, log, signal }))
  }

  #checkOpen(): void {
    this.#reconcile.context.signal.throwIfAborted()
    if (this.#closed) throw new Error('The handler has returned. Await every call on the context.')
  }

  /** The outside system counts real time, so a test that moves the operator's clock does not move this. */
  async #waitForSlot({ options: { rateLimit } }: DefinedExternal): Promise<void> {
    this.#checkOpen()
    if (!rateLimit) return
    const [{ slots }, now] = [this.#shared, realClock.now()]
    const slot = Math.max(now, slots.get(rateLimit) ?? 0)
    slots.set(rateLimit, slot + 1000 / rateLimit.perSecond)
    if (slot > now) await sleep(realClock, slot - now, this.#reconcile.context.signal)
    this.#checkOpen()
  }
}

/** Says what failed. An error that tells the engine how to go on passes as it is. */
async function explained<T>(verb: string, external: External, name: string, call: () => Promise<T>): Promise<T> {
  try {
    return await call()
  } catch (cause) {
    if (cause instanceof TerminalError || cause instanceof RetryError) throw cause
    throw new Error(`Cannot ${verb} ${idOf({ type: external.name, name })}.`, { cause })
  }
}
