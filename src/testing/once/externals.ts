/** Things outside the cluster in `reconcileOnce`. What is asked of them is noted, and none of an external's functions runs. */
import type { Controller } from '../../controller/api/define-controller.ts'
import { OwnershipConflictError, WaitingError } from '../../controller/api/errors.ts'
import {
  type External,
  type ExternalApplyOptions,
  type ExternalObject,
  isExternal,
} from '../../controller/api/external.ts'
import { idOf } from '../../controller/externals/inventory.ts'
import { TerminalError } from '../../resource/errors.ts'
import { cloneJson } from '../../resource/json.ts'
import type { IntendedWrite } from './api.ts'
import type { Given, GivenChildOptions } from './given.ts'

interface Thing extends Partial<Omit<ExternalObject<object, unknown>, 'name'>> {
  readonly external: External
  readonly name: string
  readonly child?: GivenChildOptions
}

export class GivenExternals {
  readonly #controller: Controller
  readonly #writes: IntendedWrite[]
  /** In the order in which they were made. */
  readonly #things: Map<string, Thing> = new Map()
  readonly #applied: Set<string> = new Set()

  constructor(controller: Controller, given: readonly Given[], writes: IntendedWrite[]) {
    this.#controller = controller
    this.#writes = writes
    for (const { kind: external, name, body, child } of given)
      if (isExternal(external) && typeof name === 'string')
        this.#things.set(idOf({ type: external.name, name }), { ...body, external, name, child })
  }

  list({ name: type }: External): { name: string }[] {
    return [...this.#things.values()].flatMap(({ external, name, child }) =>
      child && external.name === type ? { name } : [],
    )
  }

  apply(
    external: External,
    name: string,
    spec: object,
    options?: ExternalApplyOptions,
  ): ExternalObject<object, unknown> {
    const id = this.#checked(external, name)
    const found = this.#things.get(id)
    this.#applied.add(id)
    if (options?.observeOnly) {
      if (!found) throw new WaitingError(`Waiting for ${id} to exist. It is only observed, so it is not created.`)
      return { name, spec: { ...spec, ...found.spec }, status: found.status }
    }
    if (found && !found.child && !options?.adopt)
      throw new OwnershipConflictError(`${id} exists and has no mark of this operator.`)
    this.#writes.push(cloneJson({ verb: 'apply', kind: external.name, name, body: spec, options }))
    this.#things.set(id, { ...found, external, name, spec, child: { retain: options?.retain } })
    return { name, spec, status: found?.status }
  }

  remove(external: External, name: string): void {
    const id = this.#checked(external, name)
    if (!this.#things.get(id)?.child) return
    this.#writes.push({ verb: 'delete', kind: external.name, name })
    this.#things.delete(id)
  }

  /** Deletes those that are neither retained nor applied, the newest first. */
  prune(): void {
    for (const [id, { external, name, child }] of [...this.#things].reverse())
      if (child && !child.retain && !this.#applied.has(id)) this.remove(external, name)
  }

  finalize(): void {
    this.#applied.clear()
    this.prune()
  }

  #checked({ name: type }: External, name: string): string {
    if (!this.#controller.externals?.some((each) => each.name === type))
      throw new TerminalError(`Cannot manage ${type}: add it to "owns" of ${this.#controller.name}.`)
    return idOf({ type, name })
  }
}
