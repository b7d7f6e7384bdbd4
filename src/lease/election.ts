import { setMaxListeners } from 'node:events'
import { sleep } from '../resource/clock.ts'
import { messageOf } from '../resource/errors.ts'
import type { LeaderElector, ElectorHooks, LeaseState, LeaseGuard } from './elector.ts'
import { LeaseNames, slotOf } from './format.ts'
import { type Layout, leaderLayout } from './layout.ts'
import { SlotActivator } from './activator.ts'
import { ShardLayout } from './shards.ts'
import { Slot } from './slot.ts'
import type { Dependencies } from './dependencies.ts'
import { RequestErrors } from './errors.ts'
import { LeaseView } from './view.ts'
import { LeaseWriter } from './writer.ts'

export interface ElectionOptions extends Pick<Dependencies, 'identity' | 'log' | 'clock' | 'timings' | 'transport'> {
  /** The name of the election's Lease, and the stem of any others. */
  readonly id: string
  /** Where the Leases are kept. */
  readonly namespace: string
  /** The number of slots. Without it, one leader does all the work. */
  readonly shards?: number
  /** Joins only once this resolves, so that a replica which cannot work yet takes no Lease from one that can. */
  readonly after?: Promise<unknown>
  /** Never called before the constructor has returned. */
  readonly hooks: ElectorHooks
}

const IDLE_TICK = 250
const HANDOVER_TICK = 50
/** How long a stop waits on the API server. Leases that it could not release by then expire. */
const RELEASE_TIMEOUT = 4_000

/** One replica's part in an election. It decides afresh from the view, whenever that changes and on every tick. */
export class Election implements LeaderElector {
  readonly #closer = new AbortController()
  readonly #deps: Dependencies
  readonly #hooks: ElectorHooks
  readonly #view: LeaseView
  readonly #writer: LeaseWriter
  readonly #layout: Layout
  readonly #slots: readonly Slot[]
  readonly #activator: SlotActivator
  #cancelTick: (() => void) | undefined
  #stepQueued = false
  #mayJoin: boolean
  /** Whether the first writes have had their answers, and so would have shown a missing namespace or permission. */
  #started = false
  #stopping = false
  #stopped: Promise<void> | undefined

  constructor({ id, namespace, shards, after, hooks, ...given }: ElectionOptions) {
    // Every request in flight listens to it.
    setMaxListeners(0, this.#closer.signal)
    const deps: Dependencies = {
      ...given,
      names: new LeaseNames(id),
      errors: new RequestErrors(namespace, given.clock, given.timings, given.log),
      closed: this.#closer.signal,
      changed: () => this.#queueStep(),
    }
    const view = new LeaseView(deps)
    const writer = new LeaseWriter(deps, view)
    this.#deps = deps
    this.#hooks = hooks
    this.#view = view
    this.#writer = writer
    this.#layout =
      shards === undefined
        ? leaderLayout(deps, view, writer)
        : new ShardLayout(shards, deps, view, writer, (error) => queueMicrotask(() => hooks.fatal(error)))
    this.#slots = this.#layout.slots.map((lease) => new Slot(lease, deps, view, writer))
    this.#activator = new SlotActivator(this.#slots, this.#layout, deps, view, hooks)
    void view.run()
    this.#mayJoin = !after
    void after?.then(
      () => {
        this.#mayJoin = true
        this.#queueStep()
      },
      // The replica never joins. Whoever passed `after` reports why it was rejected.
      () => {},
    )
  }

  owns(key: string): boolean {
    return this.#slotFor(key)?.term?.phase === 'open'
  }

  enter(key: string): LeaseGuard | undefined {
    return this.#slotFor(key)?.enter()
  }

  get acquiring(): boolean {
    return !this.#stopping && (!this.#started || this.#slots.some((slot) => slot.acquiring))
  }

  leases(): LeaseState[] {
    return this.#slots.map(({ name, term }) => ({
      name,
      holder: this.#view.get(name)?.holder,
      mine: term !== undefined && !this.#closer.signal.aborted,
    }))
  }

  problems(): string[] {
    const problems = [...this.#deps.errors.problems(), ...this.#layout.problems()]
    return problems.length > 0 || this.#started
      ? problems
      : [`Not in the election for Lease "${this.#deps.names.id}" yet.`]
  }

  stop(deadline: AbortSignal): Promise<void> {
    return (this.#stopped ??= this.#stop(deadline))
  }

  async #stop(deadline: AbortSignal): Promise<void> {
    const { clock, log, names } = this.#deps
    this.#stopping = true
    this.#step()
    await this.#until(() => deadline.aborted || !this.#slots.some((slot) => slot.busy))
    for (const slot of this.#slots) slot.revoke('is being handed over')

    const cancel = clock.after(RELEASE_TIMEOUT, () => this.#closer.abort())
    await this.#until(() => this.#writer.idle && this.#slots.every((slot) => slot.busy || !slot.occupied))
    // If this fails, the Lease expires by itself.
    await this.#layout.leave().catch(() => {})
    await this.#until(() => this.#writer.idle)
    cancel()
    this.#closer.abort()
    this.#cancelTick?.()

    const left = this.#slots.filter((slot) => slot.occupied)
    if (left.length === 0) return
    const cause = left.some((slot) => slot.busy) ? 'a handler is still running' : 'the API server did not release them'
    log.warn({ lease: names.id, held: left.length }, `Leaving Leases to expire, because ${cause}`)
  }

  async #until(condition: () => boolean): Promise<void> {
    const { clock, closed } = this.#deps
    while (!condition() && !closed.aborted) await sleep(clock, HANDOVER_TICK / 2, closed)
  }

  #slotFor(key: string): Slot | undefined {
    return this.#slots[slotOf(key, this.#slots.length)]
  }

  #queueStep(): void {
    if (this.#stepQueued) return
    this.#stepQueued = true
    queueMicrotask(() => {
      this.#stepQueued = false
      this.#step()
    })
  }

  #step(): void {
    if (this.#closer.signal.aborted || !this.#view.loaded || !this.#mayJoin) return
    try {
      this.#view.prune()
      const desired = this.#layout.step(this.#stopping)
      this.#slots.forEach((slot, index) => slot.step(desired[index] ?? 'leave'))
      this.#activator.step()
      this.#started ||= this.#writer.idle
    } catch (error) {
      this.#hooks.fatal(
        new Error(`Cannot go on with Lease "${this.#deps.names.id}": ${messageOf(error)}`, { cause: error }),
      )
    }
    const moving = this.#slots.some(({ term }) => term && term.phase !== 'open')
    this.#cancelTick?.()
    this.#cancelTick = this.#deps.clock.after(
      moving ? HANDOVER_TICK : Math.min(IDLE_TICK, this.#deps.timings.retryDelay),
      () => this.#step(),
    )
  }
}
