/** Keeps a StatefulSet's pods and claims in order, and its templates in ControllerRevisions. */
import { PersistentVolumeClaim, Pod } from '../../kinds/core.ts'
import { ControllerRevision, StatefulSet } from '../../kinds/workloads.ts'
import { fieldOf, omit } from '../../resource/json.ts'
import type { DraftOf } from '../../resource/kind.ts'
import type { KubeObject, OwnerReference } from '../../resource/object.ts'
import {
  childrenOf,
  claimChildren,
  type Context,
  type Controller,
  controllerFor,
  isSame,
  isTerminating,
  patchMetadata,
  referenceTo,
  remove,
  writeStatus,
} from './controller.ts'
import { createPod, hasEnded, isAvailable, isReady, type PodObject, type Template, templateHash } from './pods.ts'

type SetObject = DraftOf<typeof StatefulSet>
type Revision = DraftOf<typeof ControllerRevision>

const REVISION = 'controller-revision-hash'

const revisionOf = (pod: PodObject): string | undefined => pod.metadata.labels?.[REVISION]
const ordinalOf = ({ metadata }: KubeObject): number => Number(/-(\d+)$/.exec(metadata.name)?.[1])

export const statefulSets: Controller = controllerFor(
  StatefulSet,
  { owns: [Pod, ControllerRevision], watches: [PersistentVolumeClaim] },
  async (set, context) => {
    if (isTerminating(set)) return
    const { replicas = 1, selector, minReadySeconds, updateStrategy, revisionHistoryLimit = 10 } = set.spec ?? {}
    const entry = { kind: StatefulSet, object: set }
    const isMember = (pod: KubeObject): boolean => pod.metadata.name === `${set.metadata.name}-${ordinalOf(pod)}`
    const found = await claimChildren(context, entry, Pod, selector, isMember)
    const revisions = await claimChildren(context, entry, ControllerRevision, selector)
    const update = await keepRevision(set, revisions, context)
    const current = revisions.find(({ metadata }) => metadata.name === set.status?.currentRevision) ?? update

    const inUse = [current.metadata.name, update.metadata.name, ...found.map(revisionOf)]
    const history = revisions.filter(({ metadata }) => !inUse.includes(metadata.name))
    for (const revision of history.sort((a, b) => b.revision - a.revision).slice(revisionHistoryLimit))
      await remove(context, ControllerRevision, revision)
    try {
      await step(set, found, current, update, context)
    } finally {
      const pods = childrenOf(context, set, Pod)
      const at = ({ metadata }: Revision): number =>
        pods.filter((pod) => !isTerminating(pod) && revisionOf(pod) === metadata.name).length
      const ready = pods.filter(isReady)
      const isRolledOut = updateStrategy?.type !== 'OnDelete' && Math.min(at(update), ready.length) >= replicas
      const settled = isRolledOut ? update : current
      await writeStatus(context, StatefulSet, set, {
        observedGeneration: set.metadata.generation,
        replicas: pods.length,
        readyReplicas: ready.length,
        availableReplicas: ready.filter((pod) => isAvailable(context, pod, minReadySeconds)).length,
        currentReplicas: at(settled),
        updatedReplicas: at(update),
        currentRevision: settled.metadata.name,
        updateRevision: update.metadata.name,
        collisionCount: 0,
      })
    }
  },
)

/** The revision of the set's present template, which has the highest number. */
async function keepRevision(set: SetObject, revisions: readonly Revision[], { client }: Context): Promise<Revision> {
  const { template } = set.spec ?? {}
  const name = `${set.metadata.name}-${templateHash(template)}`
  const found = revisions.find(({ metadata }) => metadata.name === name)
  const revision = Math.max(0, ...revisions.map((each) => each.revision)) + 1
  if (found) return found.revision === revision - 1 ? found : client.update(ControllerRevision, { ...found, revision })
  const { namespace } = set.metadata
  return client.create(ControllerRevision, {
    metadata: { name, namespace, labels: template?.metadata?.labels, ownerReferences: [referenceTo(set)] },
    // The form that `kubectl rollout undo` expects.
    data: { spec: { template: { ...template, $patch: 'replace' } } },
    revision,
  })
}

/** Fills gaps from the lowest ordinal, then scales down and updates from the highest. */
async function step(
  set: SetObject,
  pods: readonly PodObject[],
  current: Revision,
  update: Revision,
  context: Context,
): Promise<void> {
  const { replicas = 1, ordinals, podManagementPolicy, updateStrategy, minReadySeconds } = set.spec ?? {}
  const start = ordinals?.start ?? 0
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0
  const isOrdered = podManagementPolicy !== 'Parallel'
  const isHealthy = (pod: PodObject): boolean => !isTerminating(pod) && isAvailable(context, pod, minReadySeconds)
  const members: (PodObject | undefined)[] = []
  for (let index = 0; index < replicas; index++) {
    const pod = pods.find((each) => ordinalOf(each) === start + index)
    members.push(pod)
    await keepClaims(set, start + index, !pod || pod.status?.phase === 'Pending', context)
    if (!pod) await createMember(set, start + index, index < partition ? current : update, context)
    else if (hasEnded(pod)) await remove(context, Pod, pod)
    if (isOrdered && !(pod && isHealthy(pod))) return
  }
  for (const pod of pods.filter((each) => !members.includes(each)).sort((a, b) => ordinalOf(b) - ordinalOf(a))) {
    await keepClaims(set, ordinalOf(pod), false, context, pod)
    await remove(context, Pod, pod)
    if (isOrdered) return
  }
  if (updateStrategy?.type === 'OnDelete') return
  for (const pod of members.slice(partition).reverse()) {
    if (pod && revisionOf(pod) !== update.metadata.name) return remove(context, Pod, pod)
    if (!pod || !isHealthy(pod)) return
  }
}

async function createMember(set: SetObject, ordinal: number, revision: Revision, context: Context): Promise<void> {
  const name = `${set.metadata.name}-${ordinal}`
  const template = omit(fieldOf(fieldOf(revision.data, 'spec'), 'template'), (key) => key === '$patch') as Template
  const claimed = (set.spec?.volumeClaimTemplates ?? []).map(({ metadata }) => ({
    name: metadata?.name ?? '',
    persistentVolumeClaim: { claimName: `${metadata?.name}-${name}` },
  }))
  const others = template.spec?.volumes?.filter((volume) => !claimed.some((each) => each.name === volume.name)) ?? []
  const identity = { hostname: name, subdomain: set.spec?.serviceName, volumes: [...claimed, ...others] }
  const labels = {
    [REVISION]: revision.metadata.name,
    'statefulset.kubernetes.io/pod-name': name,
    'apps.kubernetes.io/pod-index': String(ordinal),
  }
  await createPod(
    context,
    set,
    { ...template, spec: template.spec && { ...template.spec, ...identity } },
    { name, labels },
  )
}

/** Gives one member's claims the owner that the retention policy asks for. `condemned` is its pod, if that is scaled away. */
async function keepClaims(
  set: SetObject,
  ordinal: number,
  createMissing: boolean,
  context: Context,
  condemned?: PodObject,
): Promise<void> {
  const { volumeClaimTemplates = [], persistentVolumeClaimRetentionPolicy: policy, selector } = set.spec ?? {}
  const owners: OwnerReference[] = []
  if (condemned && policy?.whenScaled === 'Delete') owners.push(referenceTo(condemned))
  else if (policy?.whenDeleted === 'Delete') owners.push(referenceTo(set))
  const member = `${set.metadata.name}-${ordinal}`
  for (const { metadata, spec } of volumeClaimTemplates) {
    const key = { name: `${metadata?.name}-${member}`, namespace: set.metadata.namespace }
    // If the set was deleted during this sync, a claim that has just been orphaned must not get its owner back.
    const latest = context.objects.withUid(set.metadata.uid)?.object
    if (!latest || isTerminating(latest)) return
    const claim = context.objects.find(PersistentVolumeClaim, key)
    if (claim) {
      if (createMissing && isTerminating(claim)) throw new Error(`The claim ${key.name} is being deleted.`)
      const { ownerReferences: before = [] } = claim.metadata
      const others = before.filter(
        ({ uid, kind, name }) => uid !== set.metadata.uid && `${kind} ${name}` !== `Pod ${member}`,
      )
      const ownerReferences = others.some(({ controller }) => controller) ? others : [...others, ...owners]
      if (!isSame(before, ownerReferences))
        await patchMetadata(context, { kind: PersistentVolumeClaim, object: claim }, { ownerReferences })
    } else if (createMissing) {
      const labels = { ...metadata?.labels, ...selector?.matchLabels }
      const own = { ...key, labels, annotations: metadata?.annotations, ownerReferences: owners }
      await context.client.create(PersistentVolumeClaim, { metadata: own, spec })
    }
  }
}
