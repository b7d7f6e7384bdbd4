/**
 * Keeps one parent's things outside the cluster. A thing is recorded before it is created, is changed only if its mark
 * allows that, and is deleted only if it bears this very object's mark. Each write is followed by a look at its result.
 */
import { TerminalError } from '../../resource/errors.ts'
import { changedFields, hashJson, isJsonObject } from '../../resource/json.ts'
import { OwnershipConflictError, WaitingError } from '../api/errors.ts'
import type { External, ExternalApplyOptions, ExternalObject } from '../api/external.ts'
import type { ExternalRecord } from '../api/record.ts'
import { findAnchor, isAnchorLost, isOwnedBy } from '../children/anchor.ts'
import type { ChildClient } from '../children/child-client.ts'
import { listFields } from '../children/field-set.ts'
import { isRetainable, noteRetainable } from '../children/retention.ts'
import type { EngineReconcile } from '../runtime/reconcile.ts'
import { Calls, type DefinedExternal, type Found } from './calls.ts'
import { Damping } from './damping.ts'
import { idOf, Inventory, type Ref } from './inventory.ts'
import { type Holder, markFor, obstacleTo, standingOf } from './mark.ts'

type Applied = ExternalObject<object, unknown>

const LONGEST_NAME = 1024

export function keepOf({ observeOnly, retain }: ExternalApplyOptions): ExternalRecord['keep'] {
  return observeOnly ? 'observe' : retain ? 'retain' : undefined
}

function driftOf(found: Found, spec: object, mark: string): string[] {
  return [...changedFields(found.spec, spec, 'spec'), ...(found.mark === mark ? [] : ['mark'])]
}

function checkIdle(ref: Ref, found: Found | undefined): void {
  if (found?.busy) throw new WaitingError(`Waiting for ${idOf(ref)}, which its system is still working on.`)
}

export class ExternalClient {
  readonly inventory: Inventory
  readonly calls: Calls
  /** The ids of the things that this reconcile has asked for, in order. */
  readonly applied: Set<string> = new Set()
  readonly #reconcile: EngineReconcile
  readonly #children: ChildClient
  readonly #damping: Damping

  constructor(reconcile: EngineReconcile) {
    this.inventory = new Inventory(reconcile.engine)
    this.calls = new Calls(reconcile)
    this.#reconcile = reconcile
    this.#children = reconcile.engine.children
    this.#damping = new Damping(reconcile.memory, reconcile.engine.options.clock)
  }

  declared(type: string): DefinedExternal | undefined {
    // Only `defineExternal` makes an external.
    return this.#reconcile.engine.controller.externals?.find(({ name }) => name === type) as DefinedExternal | undefined
  }

  checked({ name: type }: External, name: string): DefinedExternal {
    const external = this.declared(type)
    if (!external) throw new TerminalError(`Cannot manage ${type}: add it to "owns" of ${this.#reconcile.controller}.`)
    if (typeof name !== 'string' || name === '' || name.length > LONGEST_NAME)
      throw new TerminalError(`Cannot manage ${type}: give it a name of 1 to ${LONGEST_NAME} characters.`)
    return external
  }

  async apply(given: External, name: string, spec: unknown, options: ExternalApplyOptions = {}): Promise<Applied> {
    const [external, ref] = [this.checked(given, name), { type: given.name, name }]
    this.applied.add(idOf(ref))
    if (!isJsonObject(spec)) throw new TerminalError(`Cannot apply ${idOf(ref)}: its spec must be an object.`)
    this.calls.conceal(external, spec)
    noteRetainable(this.#children.parent.record, ref.type, options)
    const [known, keep] = [this.inventory.get(ref), keepOf(options)]
    // A wish to keep the thing counts even while its system cannot be reached.
    if (known || keep === 'observe') this.inventory.set({ ...ref, keep, held: known?.held })
    const found = await this.calls.exclusively(idOf(ref), () =>
      keep === 'observe' ? this.#watch(external, ref, spec) : this.#converge(external, ref, spec, options),
    )
    return { name, spec: found.spec, status: found.status }
  }

  async remove(given: External, name: string): Promise<void> {
    const [, ref] = [this.checked(given, name), { type: given.name, name }]
    const entry: ExternalRecord = this.inventory.get(ref) ?? ref
    await this.#drop([{ ...entry, keep: entry.keep === 'observe' ? 'observe' : undefined }])
  }

  /** Lets go of what this reconcile has not applied, dependents first. One that stays holds up those before it. */
  prune(): Promise<void> {
    return this.#drop(this.inventory.entries.filter((entry) => !this.applied.has(idOf(entry))))
  }

  list(given: External): { name: string }[] {
    const { name: wanted } = this.checked(given, 'any')
    return this.inventory.entries.flatMap(({ type, name, keep }) =>
      type === wanted && keep !== 'observe' ? { name } : [],
    )
  }

  /** Whether the handler lets an edit decide if things of this type are retained. */
  isRetainable({ type }: Ref): boolean {
    return isRetainable(this.#children.parent.record, type)
  }

  /** Keeps a thing that may be wanted, and says so. */
  spare(entry: ExternalRecord, why: string): void {
    this.inventory.set({ ...entry, keep: 'retain' })
    this.#warnLeft(entry, why)
  }

  #warnLeft(entry: ExternalRecord, why: string): void {
    const message = `${idOf(entry)} was not deleted: ${why}.`
    this.#children.warn('ExternalLeft', message)
    this.#reconcile.context.log.warn(message)
  }

  finalize(): Promise<void> {
    return this.#drop(this.inventory.entries)
  }

  /** Stores the anchor, by which an orphaning delete is known even if the operator is down for it. */
  async anchor(): Promise<void> {
    if (this.inventory.entries.some(({ keep }) => !keep)) await this.#children.holdParent()
  }

  async #watch(external: DefinedExternal, ref: Ref, spec: object): Promise<Found> {
    const found = await this.calls.observe(external, ref.name, spec)
    if (!found) throw new WaitingError(`Waiting for ${idOf(ref)} to exist. It is only observed, so it is not created.`)
    checkIdle(ref, found)
    this.#children.unchanged.push({ kind: external.reportedAs, name: ref.name })
    return found
  }

  async #converge(external: DefinedExternal, ref: Ref, spec: object, options: ExternalApplyOptions): Promise<Found> {
    const { inventory, calls } = this
    const { parent, unchanged, fights } = this.#children
    const [child, keep] = [{ kind: external.reportedAs, name: ref.name }, keepOf(options)]
    const wasHeld = inventory.get(ref)?.held
    const found = await calls.observe(external, ref.name, spec)
    const holder = await this.#holder()
    const standing = found && standingOf(holder, found.mark, inventory.get(ref)?.held)
    const obstacle = standing && obstacleTo(standing, options.adopt ?? false, holder.cluster)
    if (obstacle) {
      if (!inventory.get(ref)?.held) inventory.forget(ref)
      throw new OwnershipConflictError(`${idOf(ref)} ${obstacle}`)
    }
    inventory.set({ ...ref, keep, held: standing === 'own' || undefined })
    if (!keep) await this.#children.holdParent()
    checkIdle(ref, found)
    const mark = markFor(holder, found?.mark)
    const fields = found ? driftOf(found, spec, mark) : []
    if (found && fields.length === 0) return (unchanged.push(child), found)

    if (found && (await this.#children.mayChange?.()) === false) return found
    const repair = { child, fields, hash: hashJson(spec) }
    this.#damping.check(repair)
    if (parent.isGone) throw new TerminalError(`Cannot write ${idOf(ref)} for an object that no longer exists.`)
    await inventory.save()
    await calls.write(external, ref.name, found, { mark, spec })
    if (this.#reconcile.context.dryRun) return { mark, spec, status: found?.status }
    if (wasHeld && !found)
      this.#children.warn('Recreated', `${idOf(ref)} was missing, and has been made anew. What it held is lost.`)
    const fight = this.#damping.count(repair)
    if (fight) fights.found.push(fight)

    const result = await calls.observe(external, ref.name, spec)
    if (!result) throw new WaitingError(`Waiting for ${idOf(ref)} to appear after it was written.`)
    if (result.mark === mark) inventory.set({ ...ref, keep, held: true })
    else if (!found && !result.busy)
      throw new OwnershipConflictError(
        `${idOf(ref)} lacks the mark that it was created with. Make "create" store context.mark, and "observe" give it back.`,
      )
    checkIdle(ref, result)
    const left = driftOf(result, spec, mark)
    if (left.length > 0)
      throw new WaitingError(`${idOf(ref)} (${listFields(left)}) still differs after it was written.`)
    return result
  }

  async #drop(entries: readonly ExternalRecord[]): Promise<void> {
    if (entries.length === 0 || (await this.#children.mayChange?.()) === false) return
    if (await this.isOrphaned()) {
      this.#children.parent.record.orphaned = true
      // The anchor is deleted next, and after a crash nothing else would show that these were orphaned.
      return this.inventory.save()
    }
    for (const entry of entries.toReversed())
      if (entry.keep) this.inventory.forget(entry)
      else await this.#delete(entry)
  }

  async #holder(): Promise<Holder> {
    const { client, parent } = this.#children
    return { object: parent.object, marks: parent.marks, record: parent.record, cluster: await client.clusterId() }
  }

  #delete(entry: ExternalRecord): Promise<void> {
    const [external, id] = [this.declared(entry.type), idOf(entry)]
    const leave = (why: string): void => this.#warnLeft(entry, why)
    return this.calls.exclusively(id, async () => {
      const found = external && (await this.calls.observe(external, entry.name))
      if (!external) leave(`${entry.type} is no longer in the controller's "owns"`)
      else if (found && standingOf(await this.#holder(), found.mark) === 'own') {
        checkIdle(entry, found)
        await this.calls.write(external, entry.name, found, undefined)
        const left = !this.#reconcile.context.dryRun && (await this.calls.observe(external, entry.name))
        if (left) throw new WaitingError(`Waiting for ${id} to be deleted.`)
      } else if (found && entry.held) leave("it no longer bears this object's mark")
      this.inventory.forget(entry)
    })
  }

  async isOrphaned(): Promise<boolean> {
    const { client, parent } = this.#children
    const { propagation } = this.#reconcile.engine.target
    if (!parent.isDeleting) return false
    if (parent.record.orphaned || propagation === 'Orphan') return true
    if (propagation === 'Foreground') return false
    const anchor = await findAnchor(client, parent)
    if (anchor) return !isOwnedBy(anchor, parent.object)
    if (!(await isAnchorLost(client, parent, propagation))) return false
    for (const entry of this.inventory.entries.filter(({ keep }) => !keep))
      this.#warnLeft(entry, 'its parent may have been deleted with --cascade=orphan before the namespace was')
    parent.record.orphaned = true
    return true
  }
}
