/** Binds claims to volumes, releases the volumes of deleted claims, and keeps both while they are in use. */
import { PersistentVolume, PersistentVolumeClaim, Pod } from '../../kinds/core.ts'
import { fieldOf } from '../../resource/json.ts'
import type { DraftOf } from '../../resource/kind.ts'
import { parseQuantity } from '../../resource/quantity.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import {
  type Context,
  type Controller,
  controllerFor,
  dropFinalizer,
  isTerminating,
  referenceTo,
  writeStatus,
} from './controller.ts'
import type { PodObject } from './pods.ts'

type Claim = DraftOf<typeof PersistentVolumeClaim>
type Volume = DraftOf<typeof PersistentVolume>

const sizeOf = ({ spec }: Volume): number => parseQuantity(spec?.capacity?.storage ?? 0)

export const claims: Controller = controllerFor(
  PersistentVolumeClaim,
  { watches: [PersistentVolume, Pod] },
  async (claim, context) => {
    const { client, objects } = context
    const { name, namespace } = claim.metadata
    if (isTerminating(claim)) {
      const isUsed = (pods: readonly PodObject[]): boolean => pods.some((pod) => uses(pod, name))
      // A pod that the watch has yet to deliver protects its claim too.
      if (isUsed(objects.list(Pod, namespace)) || isUsed(await client.list(Pod, { namespace }))) return
      return dropFinalizer(context, { kind: PersistentVolumeClaim, object: claim }, 'kubernetes.io/pvc-protection')
    }
    if (claim.status?.phase === 'Pending') return bind(claim, context)
    const key = { name: claim.spec?.volumeName ?? '' }
    if (
      claim.status?.phase === 'Bound' &&
      !objects.find(PersistentVolume, key) &&
      !(await client.find(PersistentVolume, key))
    )
      await writeStatus(context, PersistentVolumeClaim, claim, { phase: 'Lost' })
  },
)

function uses({ metadata, spec }: PodObject, claim: string): boolean {
  const isShutDown = fieldOf(metadata, 'deletionGracePeriodSeconds') === 0
  return (spec?.nodeName ? (spec.volumes ?? []) : []).some(({ name, ephemeral, persistentVolumeClaim }) =>
    ephemeral ? !isShutDown && `${metadata.name}-${name}` === claim : persistentVolumeClaim?.claimName === claim,
  )
}

async function bind(claim: Claim, context: Context): Promise<void> {
  const { client, objects } = context
  const { name, namespace, uid } = claim.metadata
  const { volumeName } = claim.spec ?? {}
  const candidates = objects
    .list(PersistentVolume)
    .filter((volume) => !isTerminating(volume) && (!volumeName || volume.metadata.name === volumeName))
  const isReserved = ({ spec }: Volume): boolean =>
    spec?.claimRef?.name === name && spec.claimRef.namespace === namespace && (spec.claimRef.uid ?? uid) === uid
  const free = candidates.filter((volume) => !volume.spec?.claimRef && fits(volume, claim))
  let volume = candidates.find(isReserved) ?? free.sort((a, b) => sizeOf(a) - sizeOf(b))[0]
  if (!volume) return
  if (!volume.spec?.claimRef?.uid) {
    const claimRef = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name, namespace, uid }
    volume = await client.update(PersistentVolume, { ...volume, spec: { ...volume.spec, claimRef } })
  }
  await writeStatus(context, PersistentVolume, volume, { ...volume.status, phase: 'Bound' })
  const annotations = {
    'pv.kubernetes.io/bind-completed': 'yes',
    ...(!volumeName && { 'pv.kubernetes.io/bound-by-controller': 'yes' }),
  }
  const patch = { metadata: { uid, annotations }, spec: { volumeName: volume.metadata.name } }
  const bound = await client.patch(PersistentVolumeClaim, claim.metadata, patch)
  const { accessModes, capacity } = volume.spec ?? {}
  await writeStatus(context, PersistentVolumeClaim, bound, { phase: 'Bound', accessModes, capacity })
}

function fits(volume: Volume, { spec: wanted = {} }: Claim): boolean {
  const { storageClassName = '', volumeMode, accessModes = [] } = volume.spec ?? {}
  return (
    storageClassName === (wanted.storageClassName ?? '') &&
    volumeMode === wanted.volumeMode &&
    (wanted.accessModes ?? []).every((mode) => accessModes.includes(mode)) &&
    sizeOf(volume) >= parseQuantity(wanted.resources?.requests?.storage ?? 0) &&
    matchesLabels(requirementsOf(wanted.selector), volume.metadata.labels)
  )
}

export const volumes: Controller = controllerFor(
  PersistentVolume,
  { watches: [PersistentVolumeClaim] },
  async (volume, context) => {
    const { name = '', namespace, uid } = volume.spec?.claimRef ?? {}
    const { phase } = volume.status ?? {}
    if (isTerminating(volume) && phase !== 'Bound')
      return dropFinalizer(context, { kind: PersistentVolume, object: volume }, 'kubernetes.io/pv-protection')
    if (!uid) return writeStatus(context, PersistentVolume, volume, { ...volume.status, phase: 'Available' })
    if (phase === 'Released' || context.objects.withUid(uid)) return
    // A released volume may be deleted, so only the server's word counts.
    if ((await context.client.find(PersistentVolumeClaim, { name, namespace }))?.metadata.uid === uid) return
    return writeStatus(context, PersistentVolume, volume, { ...volume.status, phase: 'Released' })
  },
)

export const ephemeralVolumes: Controller = controllerFor(
  Pod,
  { owns: [PersistentVolumeClaim] },
  async (pod, { client, objects }) => {
    for (const { name, ephemeral } of isTerminating(pod) ? [] : (pod.spec?.volumes ?? [])) {
      const key = { name: `${pod.metadata.name}-${name}`, namespace: pod.metadata.namespace }
      if (!ephemeral?.volumeClaimTemplate || objects.find(PersistentVolumeClaim, key)) continue
      const { metadata: { labels, annotations } = {}, spec } = ephemeral.volumeClaimTemplate
      const metadata = { ...key, labels, annotations, ownerReferences: [referenceTo(pod)] }
      await client.create(PersistentVolumeClaim, { metadata, spec })
    }
  },
)
