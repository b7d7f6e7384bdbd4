/** What a reconcile decides before it changes anything. It is stored first, since the writes change what it was based on. */
import type { ContextWith } from 'setpoint'
import { followClaim, type FollowedClaim, historyOf } from './claim-record.ts'
import { type CheckedConfig, checkConfig } from './config.ts'
import { chooseImages, type ImageChoice } from './images.ts'
import type { Monocle, MonocleObject } from './monocle.ts'
import type { Observed } from './observe.ts'
import { recordDecisions } from './report.ts'
import { type IdentsRecord, noteConfig } from './update-idents.ts'

export interface Decisions {
  readonly config: CheckedConfig
  readonly idents: IdentsRecord
  readonly choice: ImageChoice
  readonly claim: FollowedClaim
  readonly openShift: boolean
}

export async function decide(
  { metadata: { name }, spec = {}, status = {} }: MonocleObject,
  observed: Observed,
  context: Pick<ContextWith<{ parent: typeof Monocle }>, 'setStatus' | 'event'>,
): Promise<Decisions> {
  const config = await checkConfig(name, observed)
  const idents = noteConfig(status.updateIdents, observed, config)
  const choice = chooseImages(spec, { ...historyOf(observed.claim), ...status }, observed)
  const holdsIndex = !spec.elasticsearch?.url && !observed.awaitsRestore
  const claim = followClaim(status.claim, holdsIndex ? observed.claim : undefined)
  // Decided once, so that pods do not change their user when the Route API comes or goes.
  const openShift = status.openShift ?? observed.routesServed
  const { images, dataVersions, version } = choice
  const inherited = !status.restore && observed.restore && { restore: observed.restore }
  await recordDecisions(
    status,
    { images, dataVersions, version, openShift, updateIdents: idents, claim: claim.record, ...inherited },
    context,
  )
  if (claim.doubt) context.event('Warning', 'ClaimRebound', claim.doubt)
  return { config, idents, choice, claim, openShift: spec.openShift ?? openShift }
}
