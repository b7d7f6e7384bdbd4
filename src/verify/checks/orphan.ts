/** Orphan: `kubectl delete --cascade=orphan` finishes and leaves every child, also if the operator is down for it. */
import type { Baseline } from '../baseline.ts'
import type { Case, Symptom } from '../case.ts'
import { missing, stuckDeletion } from '../deletion.ts'
import { originOf } from '../mirror.ts'
import { Run } from '../run.ts'
import { installParts, playParts, rootsOf, whileDown } from '../script.ts'

async function play(run: Run, baseline: Baseline, moment: 'running' | 'down'): Promise<Symptom | undefined> {
  const { target, script } = baseline
  await playParts(run, script, installParts(target, script))
  const roots = rootsOf(run)
  const owners = new Set(roots.map(({ object }) => object.metadata.uid))
  const children = run.mirror.objects
    .filter(({ object }) => !owners.has(object.metadata.uid))
    .filter(
      ({ object }) => originOf(target, object) ?? object.metadata.ownerReferences?.some(({ uid }) => owners.has(uid)),
    )
  const orphan = (): Promise<void> =>
    run.act("Delete the operator's objects with --cascade=orphan.", async () => {
      for (const { kind, object } of roots)
        await run.kit.client.delete(kind, object.metadata, { propagation: 'Orphan' })
    })
  await (moment === 'down' ? whileDown(run, orphan) : orphan())
  const lost = missing(run, baseline.masks, children)
  return lost.length > 0 ? run.symptom('An orphaning delete removes a child.', () => lost) : stuckDeletion(run)
}

export function orphanCases(baseline: Baseline): Case[] {
  const { target, script } = baseline
  return (['running', 'down'] as const).map((moment) => ({
    name: `orphan/${script.name}/${moment}`,
    optional: !script.isFirst,
    run: () => Run.with(target, (run) => play(run, baseline, moment)),
  }))
}
