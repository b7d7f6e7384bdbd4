/** Keeps the fights that the engine has reported, for as long as they may still be going on. */
import { childId, type Fight, type ReconcileReport } from '../controller/api/report.ts'
import type { Flag } from './wire.ts'

/** Twice the longest pause between two rounds. */
const SHOWN_FOR = 10 * 60_000
const MOST_FIGHTS = 8

export interface SeenFight extends Fight {
  readonly at: number
}

export function followFights(
  before: readonly SeenFight[] = [],
  { fights, startedAt }: ReconcileReport,
): readonly SeenFight[] | undefined {
  const idOf = ({ child }: Fight): string => childId(child.kind, child)
  const all = [...before, ...fights.map((fight) => ({ ...fight, at: startedAt }))]
  const latest = [...new Map(all.map((fight) => [idOf(fight), fight])).values()]
  const shown = latest.filter(({ at }) => startedAt - at <= SHOWN_FOR).slice(0, MOST_FIGHTS)
  return shown.length > 0 ? shown : undefined
}

export function fightFlags(fights: readonly SeenFight[] = [], now: number): Flag[] {
  return fights
    .filter(({ at }) => now - at <= SHOWN_FOR)
    .map(({ message, remedy, rounds }) => ({
      name: 'fight',
      text: rounds > 1 ? `${message} It was written ${rounds} times.` : message,
      remedy,
    }))
}
