/** Everything that a pass decides before it writes, from the spec, the status and what it found. */
import { TerminalError } from 'setpoint'
import { checkConfig, configText } from './config.ts'
import { publicUrl } from './exposure.ts'
import type { Finding } from './finding.ts'
import { chooseImages, type ImageChoice } from './images.ts'
import type { MonocleObject, Spec, Status } from './monocle.ts'
import { type Names, namesOf } from './names.ts'
import type { Found } from './survey.ts'
import { type Handover, handoverOf } from './takeover.ts'
import { type IdentsRecord, noteConfig } from './update-idents.ts'

export interface Instance extends Omit<ImageChoice, 'finding'> {
  readonly name: string
  readonly names: Names
  readonly spec: Spec
  readonly found: Found
  readonly url: string
  readonly elasticUrl: string
  readonly openShift: boolean
  readonly handover: Handover
  readonly idents: IdentsRecord
  readonly findings: Readonly<Record<'ConfigValid' | 'ImagesAccepted', Finding>>
  /** Status to store first, because the writes that follow destroy the evidence for it. */
  readonly record: Partial<Status>
}

export async function decide(monocle: MonocleObject, found: Found, dryRun: boolean): Promise<Instance> {
  const { metadata, spec = {}, status = {} } = monocle
  // The API server refuses this, but the Go operator's CRD did not.
  if (spec.publicURL && spec.monoclePublicURL && spec.publicURL !== spec.monoclePublicURL)
    throw new TerminalError('spec.publicURL and spec.monoclePublicURL are one setting and differ. Remove one.', {
      reason: 'InvalidSpec',
    })
  const names = namesOf(metadata.name)
  const config = await checkConfig(configText(found.configMap))
  const idents = noteConfig(status.updateIdents, found, config.status)
  const { finding, ...choice } = chooseImages(spec, status, found)
  const { images, dataVersions, version } = choice
  // Decided once, so that pods do not change their user when the Route API comes or goes.
  const openShift = status.openShift ?? found.routesServed
  return {
    ...choice,
    name: metadata.name,
    names,
    spec,
    found,
    url: publicUrl(spec, found),
    elasticUrl: spec.elasticsearch?.url || `http://${names.elastic}:9200`,
    openShift: spec.openShift ?? openShift,
    handover: handoverOf(found, dryRun),
    idents,
    findings: { ConfigValid: config, ImagesAccepted: finding },
    record: { images, dataVersions, version, openShift, updateIdents: idents },
  }
}
