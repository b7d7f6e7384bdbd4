/**
 * No memory of the path: after a field is set and unset, everything is as in a fresh install.
 *
 * One run installs a sample without the field, and compares with that. It sets all of a top-level field's leaves at
 * once, and each leaf also has a run of its own.
 */
import { isApiError } from '../../client/errors.ts'
import type { ManifestObject } from '../../documents/read.ts'
import { equalJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { Baseline } from '../baseline.ts'
import type { Case, Difference, Symptom } from '../case.ts'
import { snapshotOf } from '../observe.ts'
import { Run } from '../run.ts'
import { applySamples, describeSamples } from '../script.ts'
import { isOfKind } from '../target.ts'
import { type SpecField, specFields, valueAt, withField } from './spec-fields.ts'
import { valuesFor } from './values.ts'

const GUESSES = 6

interface Trial {
  readonly baseline: Baseline
  readonly kind: Kind
  readonly sample: ManifestObject
  readonly fields: readonly SpecField[]
}

/** Whether the server takes the object, webhooks included. */
async function accepts({ kit, target }: Run, kind: Kind, object: ManifestObject): Promise<boolean> {
  const stays = target.fixedNamespaces.includes(object.metadata?.namespace ?? '')
  const metadata = { name: object.metadata?.name, namespace: stays ? object.metadata?.namespace : kit.namespace }
  return kit.client
    .apply(kind, { ...object, metadata: { ...object.metadata, ...metadata } }, { dryRun: true, force: true })
    .then(
      () => true,
      (error: unknown) => (isApiError(error) ? false : Promise.reject(error)),
    )
}

/** The sample with as much of the fields left out as the server allows. */
async function without(run: Run, { kind, sample, fields }: Trial): Promise<ManifestObject> {
  let base = sample
  for (const { keys, schemas } of fields)
    for (let depth = 2; depth <= keys.length && valueAt(base, keys.slice(0, depth)) !== undefined; depth++) {
      const smaller = withField(base, { keys: keys.slice(0, depth), schemas }, undefined)
      if (await accepts(run, kind, smaller)) base = smaller
    }
  return base
}

async function withValues(run: Run, trial: Trial, base: ManifestObject): Promise<[ManifestObject, string[]]> {
  const { kind, sample, fields } = trial
  let object = base
  const told: string[] = []
  for (const field of fields) {
    const { name, keys, schemas, example } = field
    const schema = schemas.at(-1) ?? {}
    const current = valueAt(base, keys) ?? schema.default
    const guesses = [valueAt(sample, keys), ...valuesFor(schema, keys.at(-1) ?? '')]
    const values = (example === undefined ? guesses : [example]).filter(
      (value) => value !== undefined && (example !== undefined || !equalJson(value, current)),
    )
    const count = told.length
    for (const value of values.slice(0, GUESSES)) {
      const next = withField(object, field, value)
      if (!(await accepts(run, kind, next))) continue
      object = next
      told.push(`${keys.join('.')} to ${JSON.stringify(value)}`)
      break
    }
    if (told.length === count)
      run.target.note(`No value for ${name} was accepted, so it was not tried. Give it an "example" or exempt it.`)
  }
  return [object, told]
}

async function play(run: Run, trial: Trial): Promise<Symptom | undefined> {
  const { baseline, kind, sample, fields } = trial
  const names = fields.length > 1 ? `${kind.kind}.${fields[0]?.keys.slice(0, 2).join('.')}` : fields[0]?.name
  await run.start()
  const base = await without(run, trial)
  const samples = baseline.script.samples.map((each) => (each === sample ? base : each))
  await run.act(`Apply ${describeSamples(samples)}${base === sample ? '' : `, without ${names}`}.`, () =>
    applySamples(run, samples),
  )
  const fresh = await snapshotOf(run)
  const [object, told] = await withValues(run, trial, base)
  if (told.length === 0) return undefined
  await run.act(`Set ${told.join(', and ')}.`, () => applySamples(run, [object]))
  const [failure] = run.currentErrors()
  if (failure)
    run.target.note(
      `With its trial value for ${names}, the operator fails on ${failure} A better "example" would test more.`,
    )
  if (!(await accepts(run, kind, base))) {
    run.target.note(`The server refuses to unset ${names}, so it was not tried.`)
    return undefined
  }
  await run.act('Apply it again as it was.', () => applySamples(run, [base]))
  const actual = await snapshotOf(run)
  const differences = (): Difference[] => baseline.masks.states(fresh, actual)
  const problem = 'The result differs from a fresh install. If it is meant to, exempt the field in src/verify.ts.'
  return differences().length > 0 ? run.symptom(problem, differences, { compared: true }) : undefined
}

/** The cases for one kind, from its first sample in this scenario. */
export function pathCases(baseline: Baseline, kind: Kind): Case[] {
  const { target, script } = baseline
  const sample = script.samples.find((each) => isOfKind(each, kind) && each.apiVersion === kind.apiVersion)
  if (!sample) return []
  const all = specFields(target, kind)
  const caseOf = (name: string, fields: readonly SpecField[]): Case => ({
    name: `path/${name}`,
    run: () => baseline.compare((run) => play(run, { baseline, kind, sample, fields })),
  })
  return [...new Set(all.map(({ keys }) => keys[1]))].flatMap((top) => {
    const fields = all.filter(({ keys }) => keys[1] === top)
    const whole = caseOf(`${kind.kind}.spec.${top}`, fields)
    if (fields.length === 1) return [whole]
    const narrower = fields.map((field) => ({ ...caseOf(field.name, [field]), optional: true }))
    return [{ ...whole, narrower }, ...narrower]
  })
}
