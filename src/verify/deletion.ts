/** What a deletion must and must not do: finish, leave nothing behind, and spare what is not its own. */
import { marksOf } from '../controller/api/marks.ts'
import { isRetained } from '../controller/children/ownership.ts'
import type { StatefulSet } from '../kinds/workloads.ts'
import { fieldOf } from '../resource/json.ts'
import type { ObjectOf } from '../resource/kind.ts'
import { isSecret, maskSecret } from '../resource/secrets.ts'
import { type Difference, fieldDifferences, type Symptom } from './case.ts'
import type { Masks } from './masks.ts'
import { originOf, type Seen } from './mirror.ts'
import { isWorkloadPart, outsideOf } from './observe.ts'
import { type Run, succeeded } from './run.ts'
import { eachLeaf, type ObjectSnapshot } from './snapshot.ts'
import { covers } from './target.ts'

/** How the names of the claims of the operator's StatefulSets begin. */
function claimPrefixes({ kit }: Run): string[] {
  return kit.writes
    .filter((write) => write.resource === 'statefulsets' && succeeded(write))
    .map(({ response }) => response as Partial<ObjectOf<typeof StatefulSet>>)
    .flatMap(
      (set) => set.spec?.volumeClaimTemplates?.map((each) => `${each.metadata?.name}-${set.metadata?.name}-`) ?? [],
    )
}

function isOperatorsWork(run: Run, { object }: Seen): boolean {
  const { kind, metadata } = object
  const origin = originOf(run.target, object)
  if (isRetained(object, marksOf(run.target.operator.name, { name: '' }))) return false
  if (run.mirror.claimed.has(metadata.uid) || (origin && origin !== 'used')) return true
  if (kind === 'Pod') return metadata.generateName !== undefined && !metadata.ownerReferences
  return kind === 'PersistentVolumeClaim' && claimPrefixes(run).some((prefix) => metadata.name.startsWith(prefix))
}

function describe(run: Run, seen: Seen, actual: string): Difference {
  const { generateName } = seen.object.metadata
  return { object: generateName ? `${seen.kind.kind} ${generateName}*` : run.identify(seen).label, actual }
}

export function stuckDeletion(run: Run): Symptom | undefined {
  const stuck = run.mirror.objects
    .filter(({ object }) => object.metadata.deletionTimestamp)
    .map((seen) => describe(run, seen, `held by ${seen.object.metadata.finalizers?.join(', ') ?? 'its node'}`))
  return stuck.length > 0 ? run.symptom('The deletion never finishes.', () => stuck) : undefined
}

/** @param untouched - The state of other systems before the run. */
export async function leftBehind(run: Run, untouched?: ObjectSnapshot): Promise<Symptom | undefined> {
  const { stays = [] } = run.target.verification
  const stuck = stuckDeletion(run)
  if (stuck) return stuck
  const left = run.mirror.objects
    .filter((seen) => isOperatorsWork(run, seen))
    .filter(({ kind, object }) => !stays.some((exception) => covers(exception, kind, object.metadata.name)))
    .map((seen) => describe(run, seen, 'exists'))
  const problem = 'The deletion leaves objects behind. Remove them, or list them under "stays" in src/verify.ts.'
  if (left.length > 0) return run.symptom(problem, () => left)
  const [now] = await outsideOf(run)
  const outside =
    untouched && now ? fieldDifferences(now.label, untouched.fields, now.fields).filter(({ actual }) => actual) : []
  return outside.length > 0
    ? run.symptom('The deletion leaves something behind in another system.', () => outside)
    : undefined
}

/** Those of `earlier` that have been deleted since, even if they were made again. */
export function missing(run: Run, masks: Masks, earlier: readonly Seen[]): Difference[] {
  const now = run.mirror.objects.filter(({ object }) => !object.metadata.deletionTimestamp)
  const present = new Set(now.map(({ object }) => object.metadata.uid))
  return earlier
    .filter(({ object }) => !object.metadata.deletionTimestamp && !isWorkloadPart(run, object))
    .filter(({ object }) => !present.has(object.metadata.uid))
    .map((seen) => run.identify(seen))
    .filter((identity) => !masks.isIgnored(identity))
    .map(({ label }) => ({ object: label, expected: 'exists', actual: 'was deleted' }))
}

function dataOf({ object }: Seen): Map<string, string> {
  const data = new Map<string, string>()
  eachLeaf({ data: fieldOf(maskSecret(object), 'data') }, (path, leaf) => data.set(path, JSON.stringify(leaf)))
  return data
}

/** The values that the Secrets among `earlier` no longer hold. One that is named by a digest may have moved. */
export function lostData(run: Run, masks: Masks, earlier: readonly Seen[]): Difference[] {
  const secrets = run.mirror.objects.filter(({ object }) => isSecret(object))
  return earlier
    .filter(({ object }) => isSecret(object))
    .flatMap((secret) => {
      const identity = run.identify(secret)
      const lostIn = (other: Seen): Difference[] =>
        fieldDifferences(identity.label, dataOf(secret), dataOf(other)).filter(
          ({ path, expected }) => expected && !masks.isIgnored(identity, path),
        )
      const namesake = secrets.find((each) => run.identify(each).label === identity.label)
      if (namesake) return lostIn(namesake)
      const isKept = masks.isIgnored(identity) || secrets.some((each) => lostIn(each).length === 0)
      return isKept ? [] : [{ object: identity.label, expected: 'exists' }]
    })
}
