/** Tells a fight with another field manager from a stray edit: the same manager is undone on the same child, repeatedly. */
import type { ReconcileReport } from '../controller/api/report.ts'
import { labelOf, listFields } from './hot-loop.ts'
import type { Flag, Story } from './wire.ts'

const ROUNDS = 3
/** Long enough for a GitOps tool that syncs every three minutes. */
const WINDOW = 10 * 60_000
const MOST_FIGHTS = 8

export interface Fight {
  readonly child: string
  readonly manager: string
  readonly fields: string
  readonly count: number
  /** When the last few rounds were. */
  readonly rounds: readonly number[]
}

export function followFights(
  before: readonly Fight[] = [],
  { writes, startedAt }: ReconcileReport,
  story: Story,
): readonly Fight[] | undefined {
  let fights = before.filter(({ rounds }) => rounds.some((at) => startedAt - at <= WINDOW))
  for (const [index, write] of writes.entries()) {
    const { reverted: manager, error } = write
    if (!manager || error) continue
    const child = labelOf(write)
    const known = fights.find((each) => each.child === child && each.manager === manager)
    // When the list is full a new fight is ignored. Evicting the oldest instead would keep every count at one.
    if (!known && fights.length >= MOST_FIGHTS) continue
    const fields = listFields(story.writes[index]?.changes.map(({ path }) => path) ?? [])
    const rounds = [...(known?.rounds ?? []), startedAt].slice(-ROUNDS)
    const next = { child, manager, fields, rounds, count: (known?.count ?? 0) + 1 }
    fights = known ? fights.with(fights.indexOf(known), next) : [...fights, next]
  }
  return fights.length > 0 ? fights : undefined
}

export function fightFlags(fights: readonly Fight[] | undefined, now: number): Flag[] {
  return (fights ?? [])
    .filter(({ rounds }) => rounds.filter((at) => now - at <= WINDOW).length >= ROUNDS)
    .map(({ child, manager, fields, count }) => ({
      name: 'fight',
      text: `The field manager "${manager}" keeps changing ${child}${fields}. It was changed back ${count} times.`,
      remedy: 'Give each field one owner: leave it out of what you apply, or stop the other writer.',
    }))
}
