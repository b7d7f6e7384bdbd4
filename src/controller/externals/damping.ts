/**
 * Damps and names a thing that is written again and again for the same spec: an update that never takes, or a change
 * that someone keeps making. The first rounds are free, and after that the pause before each doubles. A new spec
 * always goes through at once.
 */
import type { Clock } from '../../resource/clock.ts'
import { FightError } from '../api/errors.ts'
import type { Fight, ObjectId } from '../api/report.ts'
import { listFields } from '../children/field-set.ts'
import { idOf } from './inventory.ts'

/** The writes of one thing for one spec. It is kept only in memory, since the hash covers passwords. */
interface Rounds {
  readonly hash: string
  readonly count: number
  /** When the next may be sent, by `Clock.now`. */
  readonly dueAt: number
}

/** A write that is needed. There are no `fields` if the thing is missing. */
export interface Repair {
  readonly child: ObjectId
  readonly hash: string
  readonly fields: readonly string[]
}

const FREE_ROUNDS = 3
const FIRST_PAUSE = 2000
const LONGEST_PAUSE = 300_000
/** Longer than the default time between two polls. */
const FORGET_AFTER = 900_000

function keyOf({ child }: Repair): string {
  return idOf({ type: child.kind.kind, name: child.name })
}

function fightOf(repair: Repair, rounds: number): Fight {
  const { child, fields } = repair
  const what = fields.length > 0 ? `(${listFields(fields)}) keeps differing from its spec` : 'keeps going missing'
  const message = `${keyOf(repair)} ${what}, so the operator writes it less and less often.`
  const remedy = 'Stop what changes it in that system, or make "observe" give back exactly what was written.'
  return {
    child,
    cause: fields.length > 0 ? 'changed' : 'deleted',
    against: 'unknown',
    fields,
    rounds,
    message,
    remedy,
  }
}

export class Damping {
  readonly #memory: { externalRounds?: Map<string, Rounds> }
  readonly #clock: Pick<Clock, 'now'>

  /** @param memory - What is kept about the parent between reconciles. */
  constructor(memory: { externalRounds?: Map<string, Rounds> }, clock: Pick<Clock, 'now'>) {
    this.#memory = memory
    this.#clock = clock
    for (const [key, { dueAt }] of memory.externalRounds ?? [])
      if (clock.now() > dueAt + FORGET_AFTER) memory.externalRounds?.delete(key)
    if (memory.externalRounds?.size === 0) delete memory.externalRounds
  }

  /** Throws if this round has to wait. */
  check(repair: Repair): void {
    const known = this.#known(repair)
    const left = known ? known.dueAt - this.#clock.now() : 0
    if (!known || left <= 0) return
    const { message, remedy } = fightOf(repair, known.count)
    throw new FightError(`${message} ${remedy}`, left)
  }

  /** Counts a round that has been written, and gives the fight if it is one by now. */
  count(repair: Repair): Fight | undefined {
    const count = (this.#known(repair)?.count ?? 0) + 1
    const isFight = count > FREE_ROUNDS
    const pause = isFight ? Math.min(FIRST_PAUSE * 2 ** (count - FREE_ROUNDS - 1), LONGEST_PAUSE) : 0
    const rounds = { hash: repair.hash, count, dueAt: this.#clock.now() + pause }
    ;(this.#memory.externalRounds ??= new Map()).set(keyOf(repair), rounds)
    return isFight ? fightOf(repair, count) : undefined
  }

  #known(repair: Repair): Rounds | undefined {
    const known = this.#memory.externalRounds?.get(keyOf(repair))
    return known?.hash === repair.hash ? known : undefined
  }
}
