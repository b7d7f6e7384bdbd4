/**
 * Damps and names the loops in which a child is written again and again with no progress.
 *
 * The first few rounds are free, since a person may try an edit twice. After that the pause before each round doubles.
 * A new body always goes through at once, so a fight over one field never holds up a rollout.
 */
import { type Clock, realClock } from '../../resource/clock.ts'
import type { Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import { FightError } from '../api/errors.ts'
import { childId, describe, type Fight, type ObjectId, type Trigger } from '../api/report.ts'
import { listFields } from './field-set.ts'

/** Why a child has to be written although its parent asked for nothing new. */
export interface Round {
  /** `unstable` is a body that differs each time, although nothing but the parent's children has changed. */
  readonly cause: 'changed' | 'deleted' | 'unstable'
  readonly fields: readonly string[]
  /** By field, the manager who holds it now. A field that was removed has none. */
  readonly takenBy?: ReadonlyMap<string, string>
  /** The hash of the body. */
  readonly hash: string
}

/** What is remembered about one child. Times are those of `Clock.now`. */
export interface FightState extends Pick<Round, 'cause' | 'hash'> {
  /** By field, how often it has been put back. */
  readonly rounds: ReadonlyMap<string, number>
  /** How often the child has been put back, whatever the fields. */
  readonly total: number
  /** By field, who changed it last, if that is known. */
  readonly against: ReadonlyMap<string, string | undefined>
  /** Whether the round deleted the child, to make it anew. */
  readonly isRecreating?: boolean
  readonly lastAt: number
  readonly pause: number
}

/** A rollout in steps also rewrites a child for each change of its status, so an unstable body gets more rounds. */
const FREE_ROUNDS = { changed: 3, deleted: 3, unstable: 20 }
/** Long enough for a GitOps tool that syncs every three minutes. */
const FORGET_AFTER = { changed: 600_000, deleted: 600_000, unstable: 5000 }
const REMEDIES = {
  changed: 'Give each field one owner: leave it out of what you apply, or stop the other writer.',
  deleted: 'Stop what deletes it, which the audit log names.',
  unstable: 'Apply the same body for the same input: look for a time, a random value or an unstable order.',
}
const FIRST_PAUSE = 2000
const LONGEST_PAUSE = 300_000

/** One reconcile's view of its parent's fights. */
export class Fights {
  /** Those to warn of. */
  readonly found: Fight[] = []
  readonly #state: { fights?: Map<string, FightState> }
  readonly #clock: Clock
  readonly #triggers: readonly Trigger[]

  constructor(state: { fights?: Map<string, FightState> }, triggers: readonly Trigger[], clock: Clock = realClock) {
    this.#clock = clock
    this.#state = state
    this.#triggers = triggers
    for (const [id, { cause, lastAt, pause }] of state.fights ?? [])
      if (this.#clock.now() > lastAt + pause + FORGET_AFTER[cause]) state.fights?.delete(id)
  }

  /** Whether someone has deleted a child that this body made. */
  wasDeleted(kind: Kind, key: ObjectKey, hash: string): boolean {
    const known = this.#state.fights?.get(childId(kind, key))
    if (known?.isRecreating) return false
    if (known?.cause === 'deleted' && known.hash === hash) return true
    return this.#triggers.some(({ cause, object }) => cause === 'deleted' && isAbout(object, kind, key))
  }

  /** Whether this reconcile has learned nothing but that these objects have changed. */
  isWokenOnlyBy(isOwn: (object: ObjectId) => boolean): boolean {
    return this.#triggers.every(
      ({ cause, object, isUncached }) => cause === 'retry' || (object !== undefined && !isUncached && isOwn(object)),
    )
  }

  /** The error that says so, if this round has to wait. */
  pauseBefore(kind: Kind, key: ObjectKey, round: Round): FightError | undefined {
    const known = this.#knownFor(kind, key, round)
    if (!known) return undefined
    const fought = fieldsOf(round).filter((field) => (known.rounds.get(field) ?? 0) >= FREE_ROUNDS[round.cause])
    const [[fight], left] = [fightsOf(kind, key, round, known, fought), known.lastAt + known.pause - this.#clock.now()]
    return fight && left > 0 ? new FightError(`${fight.message} ${fight.remedy}`, left) : undefined
  }

  /** Counts a round that has been written. @param rival - The other side, if it is known and the round names none. */
  count(kind: Kind, key: ObjectKey, round: Round, rival: string | undefined, isRecreating?: boolean): void {
    const { cause, hash, takenBy } = round
    const known = this.#knownFor(kind, key, round)
    const [rounds, against] = [new Map(known?.rounds), new Map(known?.against)]
    for (const field of fieldsOf(round)) {
      rounds.set(field, (rounds.get(field) ?? 0) + 1)
      against.set(field, takenBy?.size ? takenBy.get(field) : rival)
    }
    const beyond = Math.max(...fieldsOf(round).map((field) => rounds.get(field) ?? 0)) - FREE_ROUNDS[cause]
    const pause = beyond < 0 ? 0 : Math.min(FIRST_PAUSE * 2 ** beyond, LONGEST_PAUSE)
    const total = (known?.total ?? 0) + 1
    const state = { cause, hash, rounds, total, against, isRecreating, pause, lastAt: this.#clock.now() }
    ;(this.#state.fights ??= new Map()).set(childId(kind, key), state)
    this.found.push(...fightsOf(kind, key, round, state, foughtFields(round, state)))
  }

  /** Notes a fight that is over at once, because the operator gives way. */
  concede(kind: Kind, key: ObjectKey, fields: readonly string[]): void {
    const message =
      `The API server or a mutating webhook stored other values than were applied to ${describe(kind, key)} ` +
      `(${listFields(fields)}). They stay.`
    const remedy = 'To end this warning, apply the values that are stored.'
    this.found.push({
      child: { kind, ...key },
      cause: 'rewrote',
      against: 'admission',
      fields,
      rounds: 1,
      message,
      remedy,
    })
  }

  #knownFor(kind: Kind, key: ObjectKey, { cause, hash }: Round): FightState | undefined {
    const known = this.#state.fights?.get(childId(kind, key))
    return known?.cause === cause && (cause !== 'deleted' || known.hash === hash) ? known : undefined
  }
}

function isAbout(object: ObjectId | undefined, kind: Kind, key: ObjectKey): boolean {
  return object !== undefined && childId(object.kind, object) === childId(kind, key)
}

/** A deletion is about the whole object, and an unstable body may differ in another field each time. */
function fieldsOf({ cause, fields }: Round): readonly string[] {
  return cause === 'changed' ? fields : ['']
}

/**
 * Once a child's free rounds are used up, the fight is over the fields that were put back more than once. The round
 * that uses them up names all of those, even if it was about another field itself.
 */
function foughtFields(round: Round, { rounds, total }: FightState): string[] {
  const free = FREE_ROUNDS[round.cause]
  if (total < free) return []
  return [...(total === free ? rounds.keys() : fieldsOf(round))].filter((field) => (rounds.get(field) ?? 0) > 1)
}

/** One for each other side, so that nobody is named for a field that someone else changed. */
function fightsOf(kind: Kind, key: ObjectKey, round: Round, state: FightState, fought: readonly string[]): Fight[] {
  const { cause } = round
  const roundsOf = (field: string): number => state.rounds.get(field) ?? 0
  return [...new Set(fought.map((field) => state.against.get(field)))].map((against) => {
    const theirs = fought.filter((field) => state.against.get(field) === against)
    const fields = cause === 'changed' ? theirs : round.fields
    const child = describe(kind, key) + (fields.some(Boolean) ? ` (${listFields(fields)})` : '')
    const who = against ? `"${against}"` : 'A client that Kubernetes does not record'
    const message = {
      changed: `${who} keeps changing ${child}, so the operator puts it back less and less often.`,
      deleted: `${child} keeps being deleted, so the operator makes it anew less and less often.`,
      unstable: `The body of ${child} differs in each reconcile, so the operator writes it less and less often.`,
    }[cause]
    return {
      child: { kind, ...key },
      cause,
      against: against ?? 'unknown',
      fields,
      rounds: Math.max(...theirs.map(roundsOf)),
      message,
      remedy: REMEDIES[cause],
    }
  })
}
