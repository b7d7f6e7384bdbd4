/** Reads a paced upgrade from the condition `Upgrading`, which is where the engine keeps the turns. */
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import { isPaused } from '../controller/api/pause.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { conditionsOf } from './status.ts'
import type { State, Upgrade } from './wire.ts'

const STAGES: ReadonlyMap<string, State> = new Map([
  ['Rolling', 'upgrading'],
  ['RolloutTimedOut', 'upgrade stuck'],
  ['WaitingForTurn', 'upgrade queued'],
  ['UpgradeHalted', 'upgrade queued'],
])

export function stageOf(
  { controller }: ControllerLoop,
  object: AnyObject,
): { state: State; message: string } | undefined {
  if (!controller.upgrades || isPaused(object) || object.metadata.deletionTimestamp) return undefined
  const condition = conditionsOf(object).find(({ type }) => type === 'Upgrading')
  const state = condition && STAGES.get(condition.reason)
  return state && { state, message: condition.message }
}

/** Absent unless one is under way. */
export function upgradeOf(loop: ControllerLoop): Upgrade | undefined {
  if (!loop.controller.upgrades) return undefined
  let [rolling, queued] = [0, 0]
  let stuck: string | undefined
  for (const object of loop.sources.parents.view.values()) {
    const state = stageOf(loop, object)?.state
    if (state === 'upgrade queued') queued++
    else if (state) rolling++
    if (state === 'upgrade stuck') stuck ??= formatKey(object.metadata)
  }
  const { concurrency } = loop.controller.upgrades
  return rolling + queued > 0 ? { controller: loop.name, concurrency, rolling, queued, stuck } : undefined
}
