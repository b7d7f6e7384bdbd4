/**
 * Waits until nothing more will happen by itself, without sleeping for a guess.
 *
 * It reads every object, finds that the node and the built-in controllers have no step left and that the operator
 * has seen all of it and is idle, then reads again. If no version moved, that state held throughout.
 */
import type { Client } from '../../client/api.ts'
import { formatKey, type KubeObject } from '../../resource/object.ts'
import { motionAmong, objectsIn, type Scene } from './progress.ts'

/**
 * One such check. Gives what is still going on, or `undefined` if all is at rest.
 *
 * @param operatorActivity - Lets the operator catch up, and says what it is doing, if anything.
 */
export async function unrest(
  client: Client,
  scene: Scene,
  operatorActivity?: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const before = await objectsIn(client, scene)
  const activity = (await operatorActivity?.()) ?? (await motionAmong(client, before))
  if (activity) return activity
  const after = await objectsIn(client, scene)
  const changed = missingFrom(before, after) ?? missingFrom(after, before)
  return changed ? `${changed.kind} ${formatKey(changed.metadata)} is still changing` : operatorActivity?.()
}

function missingFrom(these: readonly KubeObject[], others: readonly KubeObject[]): KubeObject | undefined {
  const versions = new Map(these.map(({ metadata }) => [metadata.uid, metadata.resourceVersion]))
  return others.find(({ metadata }) => versions.get(metadata.uid) !== metadata.resourceVersion)
}
