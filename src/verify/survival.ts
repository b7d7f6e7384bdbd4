/** Checks within one run that what existed earlier is still there. Random values need no mask for that. */
import { fieldOf } from '../resource/json.ts'
import { isSecret, maskSecret } from '../resource/secrets.ts'
import type { Baseline } from './baseline.ts'
import { type Difference, fieldDifferences } from './case.ts'
import type { Seen } from './mirror.ts'
import { isWorkloadPart } from './observe.ts'
import type { Run } from './run.ts'
import { eachLeaf, identify } from './snapshot.ts'

/** Those of `earlier` that have been deleted since, even if they were made again. */
export function missing(run: Run, { masks }: Baseline, earlier: readonly Seen[]): Difference[] {
  const now = run.mirror.objects.filter(({ object }) => !object.metadata.deletionTimestamp)
  const present = new Set(now.map(({ object }) => object.metadata.uid))
  return earlier
    .filter(({ object }) => !object.metadata.deletionTimestamp && !isWorkloadPart(run, object))
    .filter(({ object }) => !present.has(object.metadata.uid))
    .map(({ kind, object }) => identify(kind, object.metadata, run.kit.namespace))
    .filter((identity) => !masks.isIgnored(identity))
    .map(({ label }) => ({ object: label, expected: 'exists', actual: 'was deleted' }))
}

function dataOf({ object }: Seen): Map<string, string> {
  const data = new Map<string, string>()
  eachLeaf({ data: fieldOf(maskSecret(object), 'data') }, (path, leaf) => data.set(path, JSON.stringify(leaf)))
  return data
}

/** The values that the Secrets among `earlier` no longer hold. One that is named by a digest may have moved. */
export function lostData(run: Run, { masks }: Baseline, earlier: readonly Seen[]): Difference[] {
  const secrets = run.mirror.objects.filter(({ object }) => isSecret(object))
  const labelOf = ({ kind, object }: Seen): string => identify(kind, object.metadata, run.kit.namespace).label
  return earlier
    .filter(({ object }) => isSecret(object))
    .flatMap((secret) => {
      const identity = identify(secret.kind, secret.object.metadata, run.kit.namespace)
      const lostIn = (other: Seen): Difference[] =>
        fieldDifferences(identity.label, dataOf(secret), dataOf(other)).filter(
          ({ path, expected }) => expected && !masks.isIgnored(identity, path),
        )
      const namesake = secrets.find((each) => labelOf(each) === identity.label)
      if (namesake) return lostIn(namesake)
      const isKept = masks.isIgnored(identity) || secrets.some((each) => lostIn(each).length === 0)
      return isKept ? [] : [{ object: identity.label, expected: 'exists' }]
    })
}
