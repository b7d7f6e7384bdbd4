/**
 * Repair: each applied child comes back after an edit, a swap of alternatives or a deletion, also one made while the
 * operator was down.
 *
 * The API server judges an edit: a dry run of the body that the operator had applied must change nothing.
 */
import type { JsonPatchOperation } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { childLabel } from '../../controller/api/marks.ts'
import type { KubeObject } from '../../resource/object.ts'
import { maskSecret } from '../../resource/secrets.ts'
import type { Baseline } from '../baseline.ts'
import { asWord, type Case, type Difference, fieldDifferences, type Symptom } from '../case.ts'
import type { Seen } from '../mirror.ts'
import { snapshotOf } from '../observe.ts'
import { draw, shuffled } from '../random.ts'
import { Run, succeeded } from '../run.ts'
import { playParts } from '../script.ts'
import { fieldsOf, type LabelledObject, type ObjectSnapshot, type Snapshot } from '../snapshot.ts'
import { type Edit, editsOf } from './edits.ts'

type Moment = 'running' | 'down'
type AppliedChild = Seen & LabelledObject

/** A way to edit a child, and how many times each child gets it at each of the two moments, unless all are asked for. */
interface Editor {
  readonly make: typeof edit
  readonly rounds: number
}

const EDITS: Editor = { make: edit, rounds: 2 }
const SWAPS: Editor = { make: swap, rounds: 1 }

function appliedChildren(run: Run, { masks }: Baseline, only?: string): AppliedChild[] {
  return run.mirror.objects
    .filter(({ object }) => object.metadata.labels?.[childLabel(run.target.operator.name)] === 'applied')
    .map((seen) => ({ ...seen, ...run.identify(seen) }))
    .filter((child) => !masks.isIgnored(child) && (only === undefined || masks.group(child) === only))
}

function lastBody(run: Run, { label }: AppliedChild): KubeObject | undefined {
  const applies = run.kit.writes.filter((write) => write.verb === 'apply' && succeeded(write) && !write.subresource)
  return applies.findLast((write) => run.identityOf(write)?.label === label)?.body as KubeObject | undefined
}

/** Patches a child as `kubectl edit` does, and says whether the server took it. */
function patch(
  run: Run,
  child: AppliedChild,
  operations: readonly JsonPatchOperation[],
  dryRun?: boolean,
): Promise<boolean> {
  return run.kit.client
    .patch(child.kind, child.object.metadata, operations, { fieldManager: 'kubectl-edit', dryRun })
    .then(
      () => true,
      (error: unknown) => (isApiError(error) ? false : Promise.reject(error)),
    )
}

/** Makes at once as many swaps as have not been tried and fit together, with at most one in each place. */
async function swap(
  run: Run,
  baseline: Baseline,
  child: AppliedChild,
  tried: Set<string>,
  seed: number,
): Promise<boolean> {
  const { kit, target } = run
  const live = await kit.client.find(child.kind, child.object.metadata)
  const accepts = (operations: readonly JsonPatchOperation[]): Promise<boolean> => patch(run, child, operations, true)
  const all = live ? await target.swaps.find(target, child.kind, lastBody(run, child), live, accepts) : []
  const nameOf = ({ path, detail }: Edit): string => `${baseline.masks.group(child)} ${path}${detail}`
  const chosen: Edit[] = []
  const together = (...edits: Edit[]): JsonPatchOperation[] => edits.flatMap(({ operations }) => operations)
  const depth = ({ place = '' }: Edit): number => place.split('.').length
  for (const each of shuffled(all, seed, nameOf).sort((a, b) => depth(a) - depth(b))) {
    if (tried.has(child.label + nameOf(each)) || baseline.masks.isIgnored(child, each.path)) continue
    // A swap inside what another has replaced would come to nothing.
    const isInTheWay = ({ place, path }: Edit): boolean => place === each.place || each.path.startsWith(`${path}.`)
    if (chosen.some(isInTheWay) || !(await accepts(together(...chosen, each)))) continue
    tried.add(child.label + nameOf(each))
    chosen.push(each)
  }
  if (chosen.length === 0 || !(await patch(run, child, together(...chosen)))) return false
  run.story.push(...chosen.map(({ path, detail }) => `Swap ${path} of ${child.label}${detail}.`))
  return true
}

/** Makes the first edit that has not been tried and that the server takes. */
async function edit(
  run: Run,
  baseline: Baseline,
  child: AppliedChild,
  tried: Set<string>,
  seed: number,
): Promise<boolean> {
  const { client } = run.kit
  const live = await client.find(child.kind, child.object.metadata)
  const nameOf = ({ verb, path }: Edit): string => `${baseline.masks.group(child)} ${verb} ${path}`
  // What is below `spec` or `data` matters more than a label, and there is less of it in small objects.
  const edits = shuffled(live ? editsOf(lastBody(run, child), live) : [], seed, nameOf)
  edits.sort((a, b) => Number(a.path.startsWith('metadata')) - Number(b.path.startsWith('metadata')))
  for (const each of edits) {
    if (tried.has(child.label + nameOf(each)) || baseline.masks.isIgnored(child, each.path)) continue
    tried.add(child.label + nameOf(each))
    if (!(await patch(run, child, each.operations))) continue
    run.story.push(`${each.verb} ${each.path} of ${child.label}.`)
    return true
  }
  return false
}

async function drift(run: Run, { masks }: Baseline, child: AppliedChild, body: KubeObject): Promise<Difference[]> {
  const { client } = run.kit
  const live = await client.find(child.kind, child.object.metadata)
  if (!live) return [{ object: child.label, expected: 'exists' }]
  const options = { dryRun: true, force: true, fieldManager: run.target.operator.name }
  const wanted = await client
    .apply(child.kind, { ...body, metadata: { ...body.metadata, uid: undefined, resourceVersion: undefined } }, options)
    .catch((error: unknown) => (isApiError(error, 422) ? (child.object as KubeObject) : Promise.reject(error)))
  return fieldDifferences(child.label, fieldsOf(maskSecret(wanted)), fieldsOf(maskSecret(live))).filter(
    ({ path = '' }) => !/^status\b/.test(path) && !masks.isIgnored(child, path),
  )
}

/** Does some harm at a moment, and lets the operator mend it. */
async function harm<T>(run: Run, moment: Moment, action: () => Promise<T>): Promise<T> {
  if (moment === 'down') await run.perform('Stop the operator.', () => run.stop())
  const result = await action()
  if (moment === 'down') await run.perform('Start the operator.', () => run.start())
  await run.settle()
  return result
}

async function editAll(
  run: Run,
  baseline: Baseline,
  moment: Moment,
  { make, rounds }: Editor,
  only?: string,
): Promise<Symptom | undefined> {
  const [tried, seed] = [new Set<string>(), draw(run.target.seed, baseline.script.name, moment)]
  const told = run.story.length
  for (let round = 0; round < (run.target.exhaustive ? Infinity : rounds); round++) {
    const children = appliedChildren(run, baseline, only).map((child) => ({ child, body: lastBody(run, child) }))
    const made = await harm(run, moment, () =>
      Promise.all(children.map(({ child }) => make(run, baseline, child, tried, seed))),
    )
    const drifts = await Promise.all(
      children.map(async ({ child, body }) => (body ? drift(run, baseline, child, body) : [])),
    )
    const differences = drifts.flat()
    if (differences.length > 0) return run.symptom('An edit to a child was not undone.', () => differences)
    run.story.length = told
    if (!made.some(Boolean)) break
  }
  return undefined
}

async function deleteAll(run: Run, baseline: Baseline, moment: Moment, only?: string): Promise<Symptom | undefined> {
  // A claim that is in use does not go, and would never be the same again.
  const children = appliedChildren(run, baseline, only).filter(({ kind }) => kind.kind !== 'PersistentVolumeClaim')
  const groups = new Set(children.map((child) => baseline.masks.group(child)))
  const ofChildren = ({ things }: Snapshot): Snapshot => ({
    things: things.filter((thing: ObjectSnapshot) => groups.has(baseline.masks.group(thing))),
    tallies: [],
  })
  const [before, told] = [ofChildren(await snapshotOf(run)), run.story.length]
  const bodies = new Map(children.map((child) => [child.label, lastBody(run, child)]))
  await harm(run, moment, async () => {
    run.story.push(`Delete ${children.map(({ label }) => label).join(', ')}.`)
    for (const { kind, object } of children) await run.kit.client.delete(kind, object.metadata)
  })
  const after = ofChildren(await snapshotOf(run))
  // What others had added to the old object is gone for good, and the new one may know more.
  const wasApplied = ({ object, path }: Difference): boolean => {
    const body = bodies.get(object)
    return !path || !body || fieldsOf(maskSecret(body)).has(path)
  }
  // An object that was taken over may keep traits of its past, which a new one has no reason to have.
  const differences = (): Difference[] =>
    baseline.masks.states(before, after).filter((each) => (baseline.script.hasPast ? !each.path : wasApplied(each)))
  if (differences().length > 0)
    return run.symptom('A deleted child did not come back as it was.', differences, { compared: true })
  run.story.length = told
  return undefined
}

export async function repairCases(baseline: Baseline): Promise<Case[]> {
  const { target, script } = baseline
  const { snapshots } = await baseline.learn()
  const label = `metadata.labels[${JSON.stringify(childLabel(target.operator.name))}]`
  const applied = snapshots.at(-2)?.things.filter(({ fields }) => fields.get(label) === '"applied"') ?? []
  const groups = [...new Set(applied.map((thing) => baseline.masks.group(thing)))]
  if (groups.length === 0) return []
  return (['running', 'down'] as const).flatMap((moment) => {
    const caseOf = (name: string, only?: string): Case => ({
      name: `repair/${script.name}/${moment}/${name}`,
      run: () =>
        Run.with(target, async (run) => {
          await playParts(run, script)
          return (
            (await editAll(run, baseline, moment, EDITS, only)) ??
            (await editAll(run, baseline, moment, SWAPS, only)) ??
            deleteAll(run, baseline, moment, only)
          )
        }),
    })
    const narrower = groups.map((group): Case => ({ ...caseOf(asWord(group), group), optional: true }))
    // A restart must find drift with nothing but the objects to go by, so that is tried in every scenario.
    return [{ ...caseOf('all'), narrower, optional: moment === 'running' && !script.isFirst }, ...narrower]
  })
}
