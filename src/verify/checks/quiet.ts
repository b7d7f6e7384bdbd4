/** Quiet: once settled, another reconcile sends no write, and a restart sends none for a child. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Baseline } from '../baseline.ts'
import type { Case, Difference, Symptom } from '../case.ts'
import { Run, succeeded } from '../run.ts'
import { effectOf } from '../settler.ts'
import { identify } from '../snapshot.ts'
import { isOfKind } from '../target.ts'

/** A watcher's `sync` runs at each start by design, and may note that on its own object. */
function isWatched({ target }: Run, kind: { apiVersion: string; kind: string }): boolean {
  return target.operator.watchers.some((watcher) => isOfKind(kind, watcher.kind))
}

async function writesAfter(run: Run, { masks }: Baseline, line: string, action: () => unknown): Promise<Difference[]> {
  const { kit } = run
  const [sent, reported] = [kit.writes.length, kit.reconciles.length]
  await run.act(line, action)
  const records = kit.reconciles.slice(reported).flatMap(({ writes }) => writes)
  const accepted = kit.writes.slice(sent).filter(succeeded)
  const targets = new Map(accepted.flatMap((each) => run.identityOf(each) ?? []).map((each) => [each.label, each]))
  const outside = records.find(({ external, error }) => external && !error)
  if (outside)
    return [
      { object: outside.kind.kind, path: '(writes)', expected: 'none', actual: `one ${outside.verb}` },
      ...effectOf(outside, kit.namespace),
    ]
  return [...targets.values()]
    .filter((target) => !isWatched(run, target.kind) && !masks.isIgnored(target))
    .flatMap((target) => {
      const record = records.find(
        (each) => !each.error && identify(each.kind, each, kit.namespace).label === target.label,
      )
      const effects = record ? effectOf(record, kit.namespace) : []
      const shown = effects.filter(({ path }) => !masks.isIgnored(target, path))
      if (effects.length > 0 && shown.length === 0) return []
      return [
        { object: target.kind.kind, path: '(writes)', expected: 'none', actual: `one to ${target.label}` },
        ...shown,
      ]
    })
}

function reconcileAll({ instance, mirror }: Run): void {
  for (const controller of instance?.operator.controllers ?? [])
    for (const { object } of mirror.objects)
      if (isOfKind(object, controller.kind)) instance?.running.trigger(controller, object.metadata)
}

async function play(run: Run, baseline: Baseline): Promise<Symptom | undefined> {
  const { script } = baseline
  await script.open(run)
  const parts = script.parts.slice(0, -1)
  for (const part of parts) {
    await run.act(part.line, part.action)
    // A time that is written in whole seconds looks steady until the next one begins.
    if (part === parts.at(-1)) {
      await sleep(1001 - (Date.now() % 1000))
      run.moveClockTo(Math.min(run.time.now + 1000, (run.nextPlanned() ?? Infinity) - 1))
    }
    const disturbances = {
      'Reconcile everything once more.': () => reconcileAll(run),
      'Restart the operator.': () => run.stop().then(() => run.start()),
    }
    for (const [line, action] of Object.entries(disturbances)) {
      const differences = await writesAfter(run, baseline, line, action)
      if (differences.length > 0) return run.symptom('It wrote, although nothing had changed.', () => differences)
      run.story.pop()
    }
  }
  return undefined
}

export function quietCases(baseline: Baseline): Case[] {
  return [{ name: `quiet/${baseline.script.name}`, run: () => Run.with(baseline.target, (run) => play(run, baseline)) }]
}
