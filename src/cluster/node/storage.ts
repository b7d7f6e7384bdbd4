/** The part of a storage driver. It makes, grows and removes volumes; the controller manager binds them. */
import type { Client } from '../../client/api.ts'
import { PersistentVolume, PersistentVolumeClaim } from '../../kinds/core.ts'
import { StorageClass } from '../../kinds/storage.ts'
import type { ObjectOf } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { PROVISIONER, type Step } from './objects.ts'
import { rulesFor } from './rules.ts'

export function volumeNameOf(claim: AnyObject): string {
  return `pvc-${claim.metadata.uid}`
}

/** What the driver would do next about a claim. It only reads: the caller decides whether to act. */
export async function claimStep(
  client: Client,
  owner: AnyObject,
  claim: ObjectOf<typeof PersistentVolumeClaim>,
): Promise<Step> {
  const { metadata, spec = {}, status } = claim
  const { storageClassName, accessModes, volumeMode, volumeName, resources } = spec
  const storage = resources?.requests?.storage
  if (metadata.deletionTimestamp || !storageClassName || storage === undefined) return {}
  if (rulesFor(owner, claim).some(({ effect }) => effect === 'pending')) return {}
  const name = volumeNameOf(claim)
  const capacity = { storage }

  if (volumeName) {
    if (volumeName !== name || status?.phase !== 'Bound' || status.capacity?.storage === storage) return {}
    return {
      async act() {
        await client.patch(PersistentVolume, { name }, { spec: { capacity } })
        await client.patch(PersistentVolumeClaim, metadata, { status: { capacity } }, { subresource: 'status' })
      },
    }
  }

  const storageClass = await client.find(StorageClass, { name: storageClassName })
  if (!storageClass || storageClass.provisioner === 'kubernetes.io/no-provisioner') return { blocked: true }
  if (await client.find(PersistentVolume, { name })) return {}
  const { namespace, uid } = metadata
  return {
    act: () =>
      client.create(PersistentVolume, {
        metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': PROVISIONER } },
        spec: {
          capacity,
          accessModes,
          volumeMode,
          storageClassName,
          persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
          claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name: metadata.name, namespace, uid },
          csi: { driver: PROVISIONER, volumeHandle: name },
        },
      }),
  }
}

export function volumeStep(client: Client, { metadata, spec, status }: ObjectOf<typeof PersistentVolume>): Step {
  const disposable = spec?.csi?.driver === PROVISIONER && spec.persistentVolumeReclaimPolicy === 'Delete'
  if (!disposable || status?.phase !== 'Released' || metadata.deletionTimestamp) return {}
  return { act: () => client.delete(PersistentVolume, metadata, { uid: metadata.uid }) }
}
