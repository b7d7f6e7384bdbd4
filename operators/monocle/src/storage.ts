/** Elasticsearch's claim. The only change ever made to its spec is a larger request. */
import { type BodyOf, type ContextWith, parseQuantity, type Writes } from 'setpoint'
import { isApiError } from 'setpoint/client'
import { PersistentVolumeClaim, type StatefulSet } from 'setpoint/kinds'
import { type Condition, ok, stalled, progressing } from './condition.ts'
import type { Spec, Status } from './monocle.ts'
import { type Observed, isInherited } from './observe.ts'

type Templates = NonNullable<BodyOf<typeof StatefulSet>['spec']>['volumeClaimTemplates']
type Grower = ContextWith<{ writes: Writes<typeof PersistentVolumeClaim, 'patch'> }>

export const CANNOT_GROW: string = 'CannotGrow'

export function boundClaim({ claim }: Pick<Observed, 'claim'>): Pick<Status, 'storageSize' | 'storageClassName'> {
  const spec = claim?.status?.phase === 'Bound' && !claim.metadata.deletionTimestamp ? claim.spec : undefined
  return { storageSize: spec?.resources?.requests?.storage?.toString(), storageClassName: spec?.storageClassName }
}

/** A template is immutable, and matters only until the claim is bound. From then on it stays as it is. */
export function claimTemplates(volume: string, spec: Spec, observed: Pick<Observed, 'elastic' | 'claim'>): Templates {
  const bound = boundClaim(observed)
  const live = isInherited(observed.elastic) ? undefined : observed.elastic?.spec?.volumeClaimTemplates?.[0]?.spec
  const { storageClassName, storageSize } = !bound.storageSize
    ? { storageClassName: spec.storageClassName || undefined, storageSize: spec.storageSize }
    : live
      ? { storageClassName: live.storageClassName, storageSize: live.resources?.requests?.storage }
      : { storageClassName: bound.storageClassName, storageSize: spec.storageSize }
  return [
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: volume },
      spec: {
        accessModes: ['ReadWriteOnce'],
        storageClassName,
        resources: { requests: { storage: storageSize || '1Gi' } },
      },
    },
  ]
}

export async function growClaim(
  claim: Observed['claim'],
  spec: Spec,
  { store }: Pick<Grower, 'store'>,
): Promise<Condition> {
  const accepted = ok('StorageAccepted', 'The claim agrees with the spec.')
  if (!claim) return accepted
  const its = `claim "${claim.metadata.name}"`
  const isBound = claim.status?.phase === 'Bound'
  if (claim.metadata.deletionTimestamp)
    return isBound
      ? stalled(
          'ClaimDeleted',
          `The ${its} has been deleted, and goes when Elasticsearch stops. To keep the index, set ` +
            `persistentVolumeReclaimPolicy of volume "${claim.spec?.volumeName}" to Retain first.`,
        )
      : accepted
  const { storageClassName: itsClass, resources } = claim.spec ?? {}
  // A claim that is lost, or is being restored, is not bound either, but it names a volume or a source.
  const isEmpty = !isBound && !claim.spec?.volumeName && !claim.spec?.dataSource && !claim.spec?.dataSourceRef
  const remedy = (field: string): string =>
    isEmpty
      ? 'It has never had a volume, so delete it.'
      : `The data is untouched. Set spec.${field} back, or remove it.`
  if (spec.storageClassName && spec.storageClassName !== itsClass)
    return stalled(
      'ClassChangeRefused',
      `The ${its} has class "${itsClass ?? ''}" and cannot move to "${spec.storageClassName}". ${remedy('storageClassName')}`,
    )
  const requested = resources?.requests?.storage ?? 0
  const wanted = spec.storageSize || requested
  if (parseQuantity(wanted) < parseQuantity(requested))
    return stalled(
      'ShrinkRefused',
      `The ${its} has ${requested} and cannot shrink to ${wanted}. ${remedy('storageSize')}`,
    )
  if (!isBound || parseQuantity(wanted) <= parseQuantity(claim.status?.capacity?.storage ?? requested)) return accepted
  try {
    if (parseQuantity(wanted) > parseQuantity(requested))
      await store(PersistentVolumeClaim).patch(claim.metadata.name, {
        metadata: { resourceVersion: claim.metadata.resourceVersion },
        spec: { resources: { requests: { storage: wanted } } },
      })
    return progressing('Growing', `The ${its} is growing to ${wanted}.`)
  } catch (error) {
    if (!isApiError(error, 403) && !isApiError(error, 422)) throw error
    return stalled(CANNOT_GROW, `The ${its} cannot grow to ${wanted}: ${error.status.message}`)
  }
}
