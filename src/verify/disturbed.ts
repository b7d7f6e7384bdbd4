import type { Baseline } from './baseline.ts'
import type { Difference, Symptom } from './case.ts'
import { snapshotOf } from './observe.ts'
import { Run } from './run.ts'
import type { Part } from './script.ts'
import type { Snapshot } from './snapshot.ts'

/** Plays one part under a fault. `unseen` says that the operator has not been shown it yet. */
export type Player = (part: Part, index: number) => Promise<void | 'unseen'>

/** Plays a scenario under a fault, until its state first differs from that of a clean run. */
export async function playDisturbed(baseline: Baseline, disturb: (run: Run) => Player): Promise<Symptom | undefined> {
  const { snapshots } = await baseline.learn()
  const { target, script } = baseline
  return Run.with(target, async (run) => {
    await script.open(run)
    const play = disturb(run)
    let previous: Snapshot | undefined
    let hasSkipped = false
    for (const [index, part] of script.parts.entries()) {
      if ((await play(part, index)) === 'unseen') {
        hasSkipped = true
        continue
      }
      const [before, actual, fewer] = [hasSkipped ? undefined : previous, await snapshotOf(run), hasSkipped]
      const expected = snapshots[index] ?? actual
      const differences = (): Difference[] => [
        ...baseline.masks.states(expected, actual),
        ...baseline.masks.tallies(expected, actual, fewer),
        ...(before ? baseline.masks.missedChanges(index, before, actual) : []),
      ]
      if (differences().length > 0)
        return run.symptom('The result differs from that of a clean run.', differences, { compared: true, part: index })
      previous = actual
    }
    return undefined
  })
}
