/** Clean exit: the deletion at the end of each scenario finishes, and leaves only what is declared to stay. */
import type { StatefulSet } from '../kinds/workloads.ts'
import type { ObjectOf } from '../resource/kind.ts'
import type { Baseline } from './baseline.ts'
import { type Case, type Difference, fieldDifferences, type Symptom } from './case.ts'
import { originOf, type Seen } from './mirror.ts'
import { outsideOf } from './observe.ts'
import { type Run, succeeded } from './run.ts'
import { identify, type Thing } from './snapshot.ts'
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
  if (run.mirror.claimed.has(metadata.uid) || (origin && origin !== 'used')) return true
  if (kind === 'Pod') return metadata.generateName !== undefined && !metadata.ownerReferences
  return kind === 'PersistentVolumeClaim' && claimPrefixes(run).some((prefix) => metadata.name.startsWith(prefix))
}

function describe(run: Run, { kind, object: { metadata } }: Seen, actual: string): Difference {
  return {
    object: metadata.generateName
      ? `${kind.kind} ${metadata.generateName}*`
      : identify(kind, metadata, run.kit.namespace).label,
    actual,
  }
}

export function stuckDeletion(run: Run): Symptom | undefined {
  const stuck = run.mirror.objects
    .filter(({ object }) => object.metadata.deletionTimestamp)
    .map((seen) => describe(run, seen, `held by ${seen.object.metadata.finalizers?.join(', ') ?? 'its node'}`))
  return stuck.length > 0 ? run.symptom('The deletion never finishes.', () => stuck) : undefined
}

/** @param untouched - The state of other systems before the run. */
export async function leftBehind(run: Run, untouched?: Thing): Promise<Symptom | undefined> {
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

export function exitCases(baseline: Baseline): Case[] {
  let tries = 0
  return [{ name: `exit/${baseline.script.name}`, run: async () => (await baseline.clean(tries++)).exit }]
}
