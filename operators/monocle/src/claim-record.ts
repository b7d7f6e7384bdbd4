/**
 * What is remembered about Elasticsearch's claim: in status, which volume holds the index, so that an empty one in its
 * place is noticed; and on the claim, what has run on it, so that a later instance starts nothing older.
 */
import type { ContextWith, Writes } from 'setpoint'
import { PersistentVolumeClaim } from 'setpoint/kinds'
import { z } from 'zod'
import { type Condition, stalled } from './condition.ts'
import type { Status } from './monocle.ts'
import type { Observed } from './observe.ts'
import { parseJson } from './parse-json.ts'
import { IMAGE } from './spec.ts'

const HISTORY = 'monocle.change-metrics.io/history'
const ACCEPTED = 'monocle.change-metrics.io/accepted'

type Claim = Observed['claim']
type History = Pick<Status, 'images' | 'dataVersions'>

const image = z.string().regex(new RegExp(`^${IMAGE}$`))
const history = z.object({
  images: z.object({ api: image, crawler: image, elasticsearch: image }),
  dataVersions: z.object({ api: z.string().optional(), elasticsearch: z.string().optional() }),
})

/** The images and versions that an earlier instance left on the claim. */
export function historyOf(claim: Claim): History | undefined {
  return parseJson(history, claim?.metadata.annotations?.[HISTORY])
}

/** Whether an instance has run on the claim. One that is being deleted does not count, since no new pod can mount it. */
export function hasBeenUsed(claim: Claim): boolean {
  return claim?.metadata.annotations?.[HISTORY] !== undefined && !claim.metadata.deletionTimestamp
}

export async function writeHistory(
  claim: Claim,
  { images, dataVersions }: History,
  { store }: Pick<ContextWith<{ writes: Writes<typeof PersistentVolumeClaim, 'patch'> }>, 'store'>,
): Promise<void> {
  const text = JSON.stringify({ images, dataVersions })
  if (claim?.status?.phase !== 'Bound' || claim.metadata.deletionTimestamp) return
  if (claim.metadata.annotations?.[HISTORY] !== text)
    await store(PersistentVolumeClaim).patch(claim.metadata.name, { metadata: { annotations: { [HISTORY]: text } } })
}

export interface FollowedClaim {
  readonly record: Status['claim']
  /** Present while an empty volume stands in for the index. */
  readonly loss?: Condition
  /** Said once of a new claim on a volume of the old name, which may be the retained volume or an empty namesake. */
  readonly doubt?: string
}

export function followClaim(record: Status['claim'], claim: Claim): FollowedClaim {
  const { volumeName: volume, dataSource, dataSourceRef } = claim?.spec ?? {}
  if (claim?.status?.phase !== 'Bound' || !volume) return { record }
  const { name, namespace, uid, annotations } = claim.metadata
  if (!record) return { record: { uid, volume, replacements: 0 } }
  const next = { uid, volume, replacements: record.replacements + Number(uid !== record.uid) }
  if (uid !== record.uid && volume === record.volume && !hasBeenUsed(claim)) {
    const doubt = `The claim "${name}" was made anew on volume "${volume}". Check that it still holds the index.`
    return { record: next, doubt }
  }
  // The annotation names the UID, so that a copy of an accepted claim is not accepted too.
  if (volume === record.volume || dataSource || dataSourceRef || annotations?.[ACCEPTED] === uid)
    return { record: next }
  const message =
    `The claim "${name}" was replaced, and the index was on volume "${record.volume}". The crawler is stopped. ` +
    'Bind a claim of that name to that volume or fill it from a snapshot. Or, to go on with this one, run: ' +
    `kubectl -n ${namespace} annotate --overwrite pvc ${name} ${ACCEPTED}=${uid}`
  return { record: { ...next, volume: record.volume }, loss: stalled('ClaimReplaced', message) }
}
