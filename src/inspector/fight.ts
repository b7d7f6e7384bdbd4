/** Tells a fight with another field manager from a stray edit: the same manager is undone on the same child, repeatedly. */
import type { ReconcileReport } from '../controller/api/report.ts'
import { labelOf, listFields } from './hot-loop.ts'
import type { Flag, Story } from './wire.ts'

const ROUNDS = 3
/** Long enough for a GitOps tool that syncs every three minutes. */
const WINDOW = 10 * 60_000
const MOST_RIVALRIES = 8

export interface Rivalry {
  readonly child: string
  readonly manager: string
  readonly fields: string
  readonly count: number
  /** When the last few rounds were. */
  readonly rounds: readonly number[]
}

export function followRivalries(
  before: readonly Rivalry[] = [],
  { writes, startedAt }: ReconcileReport,
  story: Story,
): readonly Rivalry[] | undefined {
  let rivalries = before.filter(({ rounds }) => rounds.some((at) => startedAt - at <= WINDOW))
  for (const [index, write] of writes.entries()) {
    const { reverted: manager, error } = write
    if (!manager || error) continue
    const child = labelOf(write)
    const known = rivalries.find((each) => each.child === child && each.manager === manager)
    // With no room, a newcomer is ignored: pushing out the oldest would keep every count at one.
    if (!known && rivalries.length >= MOST_RIVALRIES) continue
    const fields = listFields(story.writes[index]?.changes.map(({ path }) => path) ?? [])
    const rounds = [...(known?.rounds ?? []), startedAt].slice(-ROUNDS)
    const next = { child, manager, fields, rounds, count: (known?.count ?? 0) + 1 }
    rivalries = known ? rivalries.with(rivalries.indexOf(known), next) : [...rivalries, next]
  }
  return rivalries.length > 0 ? rivalries : undefined
}

export function fightFlags(rivalries: readonly Rivalry[] | undefined, now: number): Flag[] {
  return (rivalries ?? [])
    .filter(({ rounds }) => rounds.filter((at) => now - at <= WINDOW).length >= ROUNDS)
    .map(({ child, manager, fields, count }) => ({
      name: 'fight',
      text: `The field manager "${manager}" keeps changing ${child}${fields}. It was changed back ${count} times.`,
      remedy: 'Give each field one owner: leave it out of what you apply, or stop the other writer.',
    }))
}
