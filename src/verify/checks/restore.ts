/**
 * Restore: after every object is lost and comes back from a backup as Velero restores it, the operator adopts its
 * children, makes no duplicate and no new password, and still cleans up.
 */
import { timestamp } from '../../resource/conditions.ts'
import { isApiError } from '../../client/errors.ts'
import { childLabel } from '../../controller/api/marks.ts'
import { PodTemplate } from '../../kinds/core.ts'
import { cloneJson, fieldOf, isJsonObject } from '../../resource/json.ts'
import type { KubeObject } from '../../resource/object.ts'
import type { Baseline } from '../baseline.ts'
import type { Case, Difference, Symptom } from '../case.ts'
import { leftBehind, lostData, missing } from '../deletion.ts'
import { ANCHOR, originOf, type Seen } from '../mirror.ts'
import { isWorkloadPart, outsideOf, snapshotOf } from '../observe.ts'
import { Run } from '../run.ts'
import { playParts, whileDown } from '../script.ts'
import type { Snapshot } from '../snapshot.ts'

interface Saved extends Seen {
  readonly object: KubeObject
}

/** Deleting one of these would take all that is in it, so they only lose their owners. */
const CONTAINERS = ['Namespace', 'CustomResourceDefinition']

const JOB_UID_LABELS = ['controller-uid', 'batch.kubernetes.io/controller-uid']

/** Velero does not restore a finished Job. */
function isFinishedJob(object: KubeObject): boolean {
  return object.apiVersion === 'batch/v1' && fieldOf(fieldOf(object, 'status'), 'completionTime') !== undefined
}

function drop(object: unknown, path: readonly string[], ...keys: string[]): void {
  const owner = path.reduce((value, key) => fieldOf(value, key), object)
  for (const each of Array.isArray(owner) ? owner : [owner])
    if (isJsonObject(each)) for (const key of keys) Reflect.deleteProperty(each, key)
}

/** What Velero makes of a backed-up object before it creates it again. */
function restorable(saved: KubeObject): object {
  const { name, namespace, labels, annotations, finalizers } = saved.metadata
  const metadata = { name, namespace, labels, annotations, finalizers }
  const object = cloneJson({ ...saved, metadata, status: undefined })
  switch (`${saved.apiVersion} ${saved.kind}`) {
    case 'v1 Service':
      if (fieldOf(fieldOf(object, 'spec'), 'clusterIP') !== 'None') drop(object, ['spec'], 'clusterIP', 'clusterIPs')
      drop(object, ['spec'], 'healthCheckNodePort')
      drop(object, ['spec', 'ports'], 'nodePort')
      break
    case 'v1 PersistentVolumeClaim':
      drop(object, ['spec'], 'volumeName')
      drop(
        object,
        ['metadata', 'annotations'],
        'pv.kubernetes.io/bind-completed',
        'pv.kubernetes.io/bound-by-controller',
      )
      break
    case 'v1 Pod':
      drop(object, ['spec'], 'nodeName')
      break
    case 'batch/v1 Job':
      drop(object, ['metadata', 'labels'], ...JOB_UID_LABELS)
      drop(object, ['spec', 'selector', 'matchLabels'], ...JOB_UID_LABELS)
      drop(object, ['spec', 'template', 'metadata', 'labels'], ...JOB_UID_LABELS)
  }
  return object
}

/** The run's objects with their `managedFields`, and the engine's anchors. */
async function backUp(run: Run): Promise<Saved[]> {
  const { client } = run.kit
  const objects = run.mirror.objects.filter(({ object }) => !isWorkloadPart(run, object))
  const uids = new Set(objects.map(({ object }) => object.metadata.uid))
  const labels = { [childLabel(run.target.operator.name)]: ANCHOR }
  const anchors = (await client.list(PodTemplate, { labels })).filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uids.has(uid)),
  )
  return Promise.all(
    [...objects, ...anchors.map((object) => ({ kind: PodTemplate, object }))].map(async ({ kind, object }) => ({
      kind,
      object: await client.get(kind, object.metadata),
    })),
  )
}

/** No finalizer runs, as when a cluster is lost. */
async function lose({ kit: { client } }: Run, saved: readonly Saved[]): Promise<void> {
  const unlessGone = (error: unknown): unknown => (isApiError(error, 404) ? undefined : Promise.reject(error))
  for (const { kind, object } of saved)
    if (object.metadata.ownerReferences)
      await client.patch(kind, object.metadata, { metadata: { ownerReferences: null } })
  for (const { kind, object } of saved) {
    if (CONTAINERS.includes(kind.kind)) continue
    await client.delete(kind, object.metadata, { propagation: 'Background' })
    if (object.metadata.finalizers)
      await client.patch(kind, object.metadata, { metadata: { finalizers: null } }).catch(unlessGone)
  }
}

async function bringBack({ kit: { client }, mirror }: Run, saved: readonly Saved[]): Promise<void> {
  // A claim comes before the StatefulSet that would make it, and an account before the pod that needs it.
  const rank = ({ kind }: Saved): number => Number(kind.group !== '' || kind.kind === 'Pod')
  for (const { kind, object } of saved.toSorted((a, b) => rank(a) - rank(b))) {
    if (CONTAINERS.includes(kind.kind) || isFinishedJob(object)) continue
    const { metadata } = await client.create(kind, restorable(object), { fieldManager: 'velero' })
    if (mirror.claimed.has(object.metadata.uid)) mirror.claimed.add(metadata.uid)
    // A create gives every field to the creator, so Velero restores `managedFields` afterwards.
    // Their times have whole seconds, and a real backup is never from the second in which it is restored.
    const time = timestamp(new Date(Date.parse(metadata.creationTimestamp ?? '') - 60_000))
    const managedFields = object.metadata.managedFields?.map((entry) => ({ ...entry, time }))
    await client.patch(kind, metadata, { metadata: { managedFields } })
  }
}

/** Only what the operator can bring back from a backup. */
function comparable(run: Run, { things }: Snapshot, saved: readonly Saved[]): Snapshot {
  const labelsOf = (some: readonly Saved[]): string[] => some.map((seen) => run.identify(seen).label)
  const unowned = labelsOf(saved.filter(({ object }) => [undefined, 'used'].includes(originOf(run.target, object))))
  const isComparable = (label: string, path: string): boolean => {
    // Status may hold history, which is gone for good.
    if (/^status\b/.test(path)) return path === 'status.conditions[Ready].status'
    if (path.startsWith('metadata.ownerReferences')) return !unowned.includes(label)
    return path !== 'metadata.generateName'
  }
  // Whether a finished Job, which a restore leaves out, runs again is the author's choice.
  const hasFinishedJob = saved.some(({ object }) => isFinishedJob(object))
  return {
    things: things
      .filter(({ kind }) => !(hasFinishedJob && kind.kind === 'Job'))
      .map((thing) => {
        const fields = [...thing.fields].filter(([path]) => isComparable(thing.label, path))
        return { ...thing, hasGeneratedName: false, fields: new Map(fields) }
      }),
    tallies: [],
  }
}

async function play(run: Run, baseline: Baseline): Promise<Symptom | undefined> {
  const [untouched] = await outsideOf(run)
  await playParts(run, baseline.script)
  const saved = await backUp(run)
  const before = comparable(run, await snapshotOf(run), saved)
  let claims: Seen[] = []
  await whileDown(run, async () => {
    await run.act('Back up every object, and lose them all.', () => lose(run, saved))
    await run.act('Restore them with new UIDs, no owner references and no status.', () => bringBack(run, saved))
    claims = run.mirror.objects.filter(({ kind }) => kind.kind === 'PersistentVolumeClaim')
  })
  const after = comparable(run, await snapshotOf(run), saved)
  const lost = [...missing(run, baseline.masks, claims), ...lostData(run, baseline.masks, saved)]
  const differences = (): Difference[] => (lost.length > 0 ? lost : baseline.masks.states(before, after))
  if (differences().length > 0)
    return run.symptom('The result differs from what was backed up.', differences, { compared: true })

  // A child with no owner reference shows that it was adopted only by going with its parent.
  for (const { line, action } of baseline.script.parts.slice(-1)) await run.act(line, action)
  return (await baseline.clean(0)).exit ? undefined : leftBehind(run, untouched)
}

export function restoreCases(baseline: Baseline): Case[] {
  const { script } = baseline
  return [{ name: `restore/${script.name}`, optional: !script.isFirst, run: () => baseline.compare(play) }]
}
