/** Keeps the fights that the engine has reported, for as long as they may still be going on. */
import { childId, type Fight, type ReconcileReport } from '../controller/api/report.ts'
import type { Flag } from './wire.ts'

/** Twice the longest pause between two rounds. */
const SHOWN_FOR = 10 * 60_000
/** A webhook that rewrites one child rewrites them all. */
const MOST_FIGHTS = 8

export interface SeenFight extends Fight {
  readonly at: number
  /** How many fights of the same run found no room. */
  readonly others: number
}

/** A fight over one field of a child does not end one over another. An unstable body may differ anywhere. */
function supersedes(later: Fight, { child, cause, fields }: Fight): boolean {
  if (later.cause !== cause || childId(later.child.kind, later.child) !== childId(child.kind, child)) return false
  return cause !== 'changed' || fields.every((field) => later.fields.includes(field))
}

/** Newest first. */
export function followFights(
  before: readonly SeenFight[] = [],
  { fights, startedAt, triggers }: ReconcileReport,
): readonly SeenFight[] | undefined {
  // The engine forgets an object's fights when a person asks for a run.
  const known = triggers.some(({ cause }) => cause === 'requested') ? [] : before
  const others = (index: number): number => (index === MOST_FIGHTS - 1 ? fights.length - MOST_FIGHTS : 0)
  const shown = [
    ...fights.map((fight, index) => ({ ...fight, at: startedAt, others: others(index) })),
    ...known.filter((old) => startedAt - old.at <= SHOWN_FOR && !fights.some((fight) => supersedes(fight, old))),
  ].slice(0, MOST_FIGHTS)
  return shown.length > 0 ? shown : undefined
}

export function fightFlags(fights: readonly SeenFight[] = [], now: number): Flag[] {
  return fights
    .filter(({ at }) => now - at <= SHOWN_FOR)
    .map(({ message, remedy, rounds, others, at }) => ({
      name: 'fight',
      text: [message, rounds > 1 && `It was written ${rounds} times.`, others > 0 && `The log names ${others} more.`]
        .filter(Boolean)
        .join(' '),
      remedy,
      at,
    }))
}
