/**
 * Copy: an object made with `kubectl get`, a new name and `kubectl apply` is treated as new, whatever marks it carries.
 *
 * The clean runs make an object of the same name and spec that has only what its user wrote. So a copy that cannot work
 * beside its original, as when both name the same child, is no finding.
 */
import { isApiError } from '../../client/errors.ts'
import { fieldOf } from '../../resource/json.ts'
import type { KubeObject, MetadataInput } from '../../resource/object.ts'
import { Baseline } from '../baseline.ts'
import type { Case, Difference, Symptom } from '../case.ts'
import { lostData, missing, stuckDeletion } from '../deletion.ts'
import { snapshotOf } from '../observe.ts'
import { Run } from '../run.ts'
import { installParts, playParts, rootsOf, type ScriptPart } from '../script.ts'
import { identify } from '../snapshot.ts'

const PREFIX = 'copy-'

/** The labels and annotations that a field manager other than the operator has set. */
function usersMetadata({ metadata }: KubeObject, operator: string): MetadataInput {
  const others = metadata.managedFields?.filter(({ manager }) => manager !== operator) ?? []
  const only = (field: 'labels' | 'annotations'): Record<string, string> => {
    const owned = others.map(({ fieldsV1 }) => fieldOf(fieldOf(fieldsV1, 'f:metadata'), `f:${field}`))
    const entries = Object.entries(metadata[field] ?? {})
    return Object.fromEntries(entries.filter(([key]) => owned.some((keys) => fieldOf(keys, `f:${key}`))))
  }
  return { labels: only('labels'), annotations: only('annotations') }
}

async function duplicate(run: Run, hasMarks: boolean): Promise<void> {
  const { kit, target } = run
  for (const { kind, object } of rootsOf(run)) {
    const live = await kit.client.get(kind, object.metadata)
    const { name, namespace, labels, annotations, finalizers } = live.metadata
    const marks = hasMarks ? { labels, annotations, finalizers } : usersMetadata(live, target.operator.name)
    const body = { ...live, status: undefined, metadata: { ...marks, name: PREFIX + name, namespace } }
    await kit.client.create(kind, body).catch((error: unknown) => {
      if (!isApiError(error) || error.code >= 500) throw error
      const { label } = identify(kind, live.metadata, kit.namespace)
      const reason = error.message.replaceAll(kit.namespace, '<namespace>')
      target.note(`The server refuses a copy of ${label}, so it was not tried. ${reason}`)
    })
  }
}

async function deleteCopies(run: Run, originals: ReadonlySet<string>): Promise<void> {
  for (const { kind, object } of rootsOf(run))
    if (!originals.has(object.metadata.uid)) await run.kit.client.delete(kind, object.metadata)
}

/** The scenario's install, followed by a second object that is really new. */
export function withNewObjects({ target, script }: Baseline): Baseline {
  const line = `Apply each object again, with "${PREFIX}" before its name.`
  const second: ScriptPart = { type: 'step', line, action: (run) => duplicate(run, false) }
  return new Baseline(target, { ...script, parts: [...installParts(target, script), second] })
}

/** The engine may leave a finalizer that a copy came with and does not need yet. The deletion shows that it lets go. */
function isInheritedFinalizer({ path = '', expected, actual = '' }: Difference): boolean {
  return path.startsWith('metadata.finalizers') && expected === undefined && actual.includes('.setpoint.dev/')
}

async function play(run: Run, baseline: Baseline): Promise<Symptom | undefined> {
  const { script } = baseline
  const { snapshots } = await baseline.clean(0)
  await playParts(run, script)
  const [objects, before] = [run.mirror.objects, await snapshotOf(run)]
  const line = `Copy each object as \`kubectl get | kubectl apply\` does, with "${PREFIX}" before its name.`
  await run.act(line, () => duplicate(run, true))
  const copied = await snapshotOf(run)
  const unlikeNew = (): Difference[] =>
    baseline.masks.states(snapshots.at(-1) ?? copied, copied).filter((each) => !isInheritedFinalizer(each))
  if (unlikeNew().length > 0)
    return run.symptom('A copy is not treated as a new object.', unlikeNew, { compared: true })

  const originals = new Set(objects.map(({ object }) => object.metadata.uid))
  await run.act('Delete the copies.', () => deleteCopies(run, originals))
  const after = await snapshotOf(run)
  const lost = [...missing(run, baseline.masks, objects), ...lostData(run, baseline.masks, objects)]
  // What the copies leave behind is for `exit` to judge.
  const changed = (): Difference[] => baseline.masks.states(before, after).filter(({ expected }) => expected)
  const harm = (): Difference[] => (lost.length > 0 ? lost : changed())
  if (harm().length > 0) return run.symptom('Deleting a copy harms the original.', harm, { compared: true })
  return stuckDeletion(run)
}

/** @param baseline - From {@link withNewObjects}. */
export function copyCases(baseline: Baseline): Case[] {
  const { script } = baseline
  return [{ name: `copy/${script.name}`, optional: !script.isFirst, run: () => baseline.compare(play) }]
}
