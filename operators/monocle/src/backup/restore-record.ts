/**
 * Records a restore's phase on the data claim as well as in status, because the claim outlives the instance. So a later
 * instance neither starts its API on half an index, nor asks again for a backup that has been restored.
 */
import type { ContextWith, ObjectOf, Writes } from 'setpoint'
import { PersistentVolumeClaim } from 'setpoint/kinds'
import { z } from 'zod'
import type { Monocle, MonocleObject, Status } from '../monocle.ts'
import { parseJson } from '../parse-json.ts'
import { repository } from '../spec.ts'

const RESTORE = 'monocle.change-metrics.io/restore'

type Claim = ObjectOf<typeof PersistentVolumeClaim>
type Marker = ContextWith<{ parent: typeof Monocle; writes: Writes<typeof PersistentVolumeClaim, 'patch'> }>

export type Begun = Required<NonNullable<Status['restore']>>

const mark = z.object({
  /** Of the claim. A copy of it may hold anything, so the mark says nothing of a copy. */
  uid: z.string(),
  request: z.string(),
  record: z.object({
    phase: z.enum(['Restoring', 'Completed']),
    repository,
    snapshot: z.string(),
    indices: z.array(z.string()),
    server: z.string(),
  }),
})

function requestOf({ spec }: MonocleObject): string {
  const { backup, claim, s3, path, snapshot } = spec?.restoreFrom ?? {}
  return [backup, claim, s3?.endpoint, s3?.bucket, path, snapshot].join()
}

/** The restore that an earlier instance left unfinished, or that it finished for the same `restoreFrom`. */
export function inheritedRestore(monocle: MonocleObject, claim: Claim | undefined): Begun | undefined {
  const {
    metadata: { generation = 0 },
    spec,
  } = monocle
  if (!claim || claim.metadata.deletionTimestamp || spec?.elasticsearch?.url) return undefined
  const found = parseJson(mark, claim.metadata.annotations?.[RESTORE])
  if (!found || found.uid !== claim.metadata.uid) return undefined
  const applies = found.record.phase === 'Restoring' || (spec?.restoreFrom && found.request === requestOf(monocle))
  return applies ? { ...found.record, generation } : undefined
}

/** Call it before status says the same, so that the claim never says `Restoring` once an API may run. */
export async function markClaim(
  monocle: MonocleObject,
  { metadata: { name, uid, annotations } }: Claim,
  { phase, repository, snapshot, indices, server }: Begun,
  { store }: Pick<Marker, 'store'>,
): Promise<void> {
  const stored = parseJson(mark, annotations?.[RESTORE])
  const record = { phase, repository, snapshot, indices, server }
  const isSame = stored?.uid === uid && stored?.record.snapshot === snapshot && stored.record.server === server
  if (isSame && phase === 'Restoring' && stored.record.phase === phase) return
  // A failed restore has left nothing on the claim.
  const text = phase === 'Failed' ? null : JSON.stringify({ uid, request: requestOf(monocle), record })
  await store(PersistentVolumeClaim).patch(name, { metadata: { annotations: { [RESTORE]: text } } })
}
