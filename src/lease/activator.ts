/**
 * Opens slots for work. A slot opens only after a list of the Leases and a catch-up of every cache that both began
 * within its present term, so its handlers never see a view older than the last holder's last write.
 *
 * A catch-up is costly, so slots that arrive together share one.
 */
import { messageOf } from '../resource/errors.ts'
import type { ElectorHooks } from './elector.ts'
import { slotOf } from './format.ts'
import type { Layout } from './layout.ts'
import type { Slot, Term } from './slot.ts'
import type { Dependencies } from './dependencies.ts'
import type { LeaseView } from './view.ts'

type ActivatorDependencies = Pick<Dependencies, 'identity' | 'names' | 'clock' | 'timings' | 'log' | 'changed'>

/** A batch is complete when no slot has arrived for this long, or its first has waited for the longer time. */
const BATCH_GAP = 100
const BATCH_LIMIT = 500

type Terms = Map<Slot, Term>

export class SlotActivator {
  readonly #slots: readonly Slot[]
  readonly #layout: Layout
  readonly #deps: ActivatorDependencies
  readonly #view: LeaseView
  readonly #hooks: ElectorHooks
  /** The terms for which `hooks.acquired` has been called, and `hooks.released` has not. */
  readonly #open: Terms = new Map()
  /** The slots that `hooks.needs` was last told of. */
  #needed: readonly Slot[] = []
  #batch: { readonly terms: Terms; readonly controller: AbortController } | undefined
  #retryAt = -Infinity

  constructor(
    slots: readonly Slot[],
    layout: Layout,
    deps: ActivatorDependencies,
    view: LeaseView,
    hooks: ElectorHooks,
  ) {
    this.#slots = slots
    this.#layout = layout
    this.#deps = deps
    this.#view = view
    this.#hooks = hooks
  }

  step(): void {
    this.#reportClosed()
    this.#need(this.#needed.filter(({ needed }) => needed))
    if (!this.#batch) this.#beginBatch()
    else if (stillHeld(this.#batch.terms).length === 0) this.#batch.controller.abort()
  }

  #beginBatch(): void {
    const now = this.#deps.clock.now()
    const terms: Terms = new Map()
    for (const slot of this.#slots) {
      const { term } = slot
      if (term?.phase === 'held') terms.set(slot, term)
    }
    if (terms.size === 0 || now < this.#retryAt || !this.#layout.isClear(now)) return
    const waits = [...terms.values()].map(({ since }) => now - since)
    if (terms.size < this.#slots.length && Math.min(...waits) < BATCH_GAP && Math.max(...waits) < BATCH_LIMIT) return

    const controller = new AbortController()
    this.#batch = { terms, controller }
    void this.#openAll(terms, controller.signal)
      .catch((error: unknown) => {
        if (controller.signal.aborted) return
        this.#deps.log.debug(`Cannot catch up yet: ${messageOf(error)}`)
        this.#retryAt = this.#deps.clock.now() + this.#deps.timings.retryDelay
      })
      .finally(() => {
        this.#batch = undefined
        this.#deps.changed()
      })
  }

  async #openAll(terms: Terms, signal: AbortSignal): Promise<void> {
    if (!this.#layout.isClear(await this.#view.refresh())) return
    signal.throwIfAborted()
    this.#need([...new Set([...this.#needed, ...stillHeld(terms).map(([slot]) => slot)])])
    await this.#hooks.catchUp(signal)
    this.#reportClosed()
    const opened = stillHeld(terms)
    if (opened.length === 0 || signal.aborted) return
    for (const [slot, term] of opened) {
      term.phase = 'open'
      this.#open.set(slot, term)
    }
    const slots = opened.map(([slot]) => slot)
    this.#deps.log.info(this.#fields(slots), this.#sharded ? 'Acquired slots' : 'Became the leader')
    this.#hooks.acquired(this.#covering(slots))
  }

  /** @param slots - Some of those that are needed now, or all of those and more. */
  #need(slots: readonly Slot[]): void {
    const growth = slots.length - this.#needed.length
    this.#needed = slots
    if (growth !== 0 && this.#sharded) this.#hooks.needs?.(this.#covering(slots), growth > 0)
  }

  #reportClosed(): void {
    const closed = [...this.#open].filter(([slot, term]) => slot.term !== term || term.phase !== 'open')
    if (closed.length === 0) return
    const slots = closed.map(([slot]) => slot)
    for (const slot of slots) this.#open.delete(slot)
    const { log } = this.#deps
    if (closed.every(([, term]) => term.phase === 'draining'))
      log.info(this.#fields(slots), this.#sharded ? 'Handing over slots' : 'Handing over the lead')
    else
      log.warn(
        this.#fields(slots),
        `Lost ${this.#sharded ? 'slots' : 'the lead'}: the Lease was not renewed in time, or has another holder`,
      )
    this.#hooks.released(this.#covering(slots))
  }

  get #sharded(): boolean {
    return this.#slots[0]?.name !== this.#deps.names.id
  }

  #fields(slots: readonly Slot[]): object {
    const { names, identity } = this.#deps
    return {
      lease: names.id,
      identity,
      ...(this.#sharded && { slots: slots.map((slot) => this.#slots.indexOf(slot)) }),
    }
  }

  #covering(slots: readonly Slot[]): (key: string) => boolean {
    const covered = this.#slots.map((slot) => slots.includes(slot))
    return (key) => covered[slotOf(key, covered.length)] === true
  }
}

function stillHeld(terms: Terms): [Slot, Term][] {
  return [...terms].filter(([slot, term]) => slot.term === term && term.phase === 'held')
}
