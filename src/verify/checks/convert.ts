/**
 * Round trips: what is written in one version is still there after a client of any other version has rewritten it.
 *
 * The objects go through the API server, and a field that only survives in an annotation counts as lost if the other
 * version has a place for it.
 * The whole operator first says which made-up objects are valid. The trips then run with only its conversions, so that
 * no mutator or controller changes an object on its way.
 */
import { isApiError } from '../../client/errors.ts'
import type { ManifestObject } from '../../documents/read.ts'
import { cloneJson, equalJson, fieldOf } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, KubeObject } from '../../resource/object.ts'
import { type OpenApiSchema, propertyOf } from '../../schema/open-api.ts'
import { hasTypeOf } from '../../schema/prune.ts'
import { convert } from '../../webhook/conversion/convert.ts'
import type { Versions } from '../../webhook/conversion/conversion.ts'
import { keptIn } from '../../webhook/conversion/kept.ts'
import { type Loss, schemaAt, withRestored } from '../../webhook/conversion/losses.ts'
import type { Baseline } from '../baseline.ts'
import { type Case, type Difference, fieldDifferences, type Symptom } from '../case.ts'
import { Run } from '../run.ts'
import { applySamples, withoutWebhooks } from '../script.ts'
import { eachLeaf } from '../snapshot.ts'
import { isOfKind, parentKinds } from '../target.ts'
import { settingsOf, variantsOf } from './made-up-objects.ts'
import { rootOf } from './spec-fields.ts'
import { leastObject } from './values.ts'

const LOST = 'A conversion loses or changes a field. Make up and down agree on it.'
const FORGOTTEN =
  'A conversion drops a field that the other version has a place for, so clients of that version do not see it. ' +
  'Return it from both up and down.'
const MOST_NAMES = 5
/** These carry over whatever a conversion returns. */
const STANDARD_STATUS = /^[^.]+\.status\.(observedGeneration|conditions|operatorStates)\b/

/** An object to send on a trip, in the version that it is written in. */
interface Traveller {
  readonly kind: Kind
  readonly object: ManifestObject
}

function isAccepted(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error: unknown) => (isApiError(error) ? false : Promise.reject(error)),
  )
}

function partOf(kind: Kind, key: 'spec' | 'status'): { key: string; schema: OpenApiSchema } {
  return { key, schema: propertyOf(rootOf(kind), key) ?? {} }
}

function noteUntried({ target }: Run, kind: Kind, names: readonly string[]): void {
  const more = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : ''
  if (names.length > 0)
    target.note(
      `In ${kind.version}, no value was accepted for ${names.slice(0, MOST_NAMES).join(', ')}${more}. ` +
        'Only a sample or an "example" can take such a field on a round trip.',
    )
}

/** The samples of a version, its smallest object, and variants that set every field of its spec. */
async function travellersOf(run: Run, versions: Versions, kind: Kind): Promise<Traveller[]> {
  const { kit, target } = run
  const samples = target.samples.map(({ object }) => object).filter((object) => isOfKind(object, kind))
  const placed = (object: ManifestObject): ManifestObject => {
    const { name = 'verify', labels, annotations } = object.metadata ?? {}
    return { ...object, metadata: { name, labels, annotations } }
  }
  const accepts = (object: ManifestObject): Promise<boolean> =>
    isAccepted(kit.client.create(kind, object, { dryRun: true }))
  const spec = partOf(kind, 'spec')
  const least = { apiVersion: kind.apiVersion, kind: kind.kind, spec: leastObject(spec.schema) }
  const valid: ManifestObject[] = []
  for (const object of [...samples.filter(({ apiVersion }) => apiVersion === kind.apiVersion), least].map(placed))
    if (await accepts(object)) valid.push(object)
  for (const sample of valid.length === 0 ? samples : []) {
    const converted = await (async () =>
      placed(convert(versions, cloneJson<object>(placed(sample)) as KubeObject, kind.apiVersion)))().catch(() => {})
    if (converted && (await accepts(converted))) valid.push(converted)
  }
  const [base] = valid
  if (!base) {
    target.warn(`No ${kind.kind} of ${kind.version} was accepted, so no round trip began there. Add a sample of it.`)
    return []
  }
  const { variants, untried } = await variantsOf(
    base,
    settingsOf(`${kind.kind}.spec`, [spec], target.verification.fields),
    accepts,
  )
  // A sample has taken its own fields along.
  const inSamples = valid.flatMap((object) => [...contentOf(object).keys()].map((path) => `${kind.kind}.${path}`))
  noteUntried(
    run,
    kind,
    untried.filter((name) => !inSamples.includes(name)),
  )
  return [...valid, ...variants].map((object) => ({ kind, object }))
}

/** The leaves of spec and status. An empty list or object says the same as none. */
function contentOf(object: object): Map<string, string> {
  const leaves = new Map<string, string>()
  eachLeaf({ spec: fieldOf(object, 'spec'), status: fieldOf(object, 'status') }, (path, leaf) => {
    if (typeof leaf !== 'object') leaves.set(path, JSON.stringify(leaf))
  })
  return leaves
}

/**
 * The fields that survive a trip only in annotations, although the other version could hold them: it has a field at
 * the same path, or the way there makes use of them.
 */
function forgottenOf(versions: Versions, object: KubeObject, kind: Kind, other: Kind): Loss[] {
  const viewOf = (source: KubeObject): AnyObject | undefined => {
    try {
      return convert(versions, cloneJson(source), other.apiVersion)
    } catch {
      return undefined
    }
  }
  const view = viewOf(object)
  if (!view) return []
  const root = rootOf(other) ?? {}
  return keptIn(view.metadata, kind.version).filter((loss) => {
    if (loss.seen || loss.value === undefined) return false
    const place = schemaAt(root, loss.path)
    if (place && hasTypeOf(loss.value, place)) return true
    const without = viewOf(withRestored(object, [{ ...loss, value: undefined }]))
    return without !== undefined && !equalJson([...contentOf(without)], [...contentOf(view)])
  })
}

/** Variants of a stored object that set every field of its status. */
async function withStatuses(run: Run, kind: Kind, stored: KubeObject): Promise<KubeObject[]> {
  const settings = settingsOf(`${kind.kind}.status`, [partOf(kind, 'status')]).filter(
    ({ name }) => !STANDARD_STATUS.test(name),
  )
  const options = { subresource: 'status', dryRun: true }
  const { variants, untried } = await variantsOf(stored, settings, (object) =>
    isAccepted(run.kit.client.update(kind, object, options)),
  )
  noteUntried(run, kind, untried)
  return variants
}

async function travel(
  run: Run,
  baseline: Baseline,
  versions: Versions,
  traveller: Traveller,
  withStatus: boolean,
): Promise<Symptom | undefined> {
  const { client } = run.kit
  const { kind, object } = traveller
  const key = { name: object.metadata?.name ?? '' }
  const subject = { kind, ...key, label: `${kind.kind} ${key.name}, in ${kind.version}` }
  const told = run.story.length
  const lossOf = (written: object, read: object, problem: string = LOST): Symptom | undefined => {
    // What was absent may come back as the other version's default.
    const lost = fieldDifferences(subject.label, contentOf(written), contentOf(read)).filter(
      ({ expected, path }) => expected !== undefined && !baseline.masks.isIgnored(subject, path),
    )
    return lost.length > 0 ? run.symptom(problem, () => lost) : undefined
  }
  const throughOthers = async (written: object, stored: KubeObject): Promise<Symptom | undefined> => {
    const atOnce = lossOf(written, stored)
    if (atOnce) return atOnce
    for (const other of versions.versions.filter(({ version }) => version !== kind.version)) {
      run.story.push(`Read it as ${other.version}, add a label and write it back. Read it as ${kind.version}.`)
      const view = await client.get(other, key)
      const labels = {
        ...view.metadata.labels,
        'verify.setpoint.dev/via': `${other.version}-${view.metadata.resourceVersion}`,
      }
      await client.update(other, { ...view, metadata: { ...view.metadata, labels } })
      const forgotten = forgottenOf(versions, stored, kind, other).map((loss) => ({ ...loss, value: undefined }))
      const loss =
        lossOf(stored, await client.get(kind, key)) ?? lossOf(stored, withRestored(stored, forgotten), FORGOTTEN)
      if (loss) return loss
      run.story.pop()
    }
    return undefined
  }
  try {
    run.story.push(`Create a ${kind.kind} in ${kind.version}. It is stored as ${versions.storage.version}.`)
    const stored = await client.create(kind, object)
    const loss = await throughOthers({ spec: fieldOf(object, 'spec') }, stored)
    if (loss) return loss
    const statuses =
      withStatus && kind.definition?.status ? await withStatuses(run, kind, await client.get(kind, key)) : []
    if (statuses.length > 0) run.story.push('Write its status.')
    for (const variant of statuses) {
      const status = fieldOf(variant, 'status')
      const written = { ...(await client.get(kind, key)), status }
      const statusLoss = await throughOthers({ status }, await client.update(kind, written, { subresource: 'status' }))
      if (statusLoss) return statusLoss
    }
    run.story.length = told
    return undefined
  } catch (error) {
    if (!isApiError(error)) throw error
    const failure: Difference = { object: subject.label, path: '(round trip)', expected: 'succeeds', actual: 'fails' }
    const reason = error.message.replaceAll(run.kit.namespace, '<namespace>')
    return run.symptom(`A valid object cannot be used in every version. ${reason}`, () => [failure])
  } finally {
    // This version needs no conversion, and an object that is left would break every list in the others.
    await client.delete(versions.storage, key)
  }
}

async function play(run: Run, baseline: Baseline, versions: Versions): Promise<Symptom | undefined> {
  const { operator, samples } = run.target
  await run.start()
  // A validator may look for what a spec refers to.
  const own = [...parentKinds(operator), versions.storage]
  await applySamples(
    run,
    samples.map(({ object }) => object).filter((object) => !own.some((kind) => isOfKind(object, kind))),
  )
  const byVersion: Traveller[][] = []
  for (const kind of versions.versions) byVersion.push(await travellersOf(run, versions, kind))
  await run.stop()
  let symptom: Symptom | undefined
  await withoutWebhooks(run, () =>
    run.withConversions(async () => {
      for (const travellers of byVersion)
        for (const [i, each] of travellers.entries()) symptom ??= await travel(run, baseline, versions, each, i === 0)
    }),
  )
  return symptom
}

/** @param baseline - Lends its masks. None of its clean runs is needed, since a bad conversion could wreck them. */
export function convertCases(baseline: Baseline, versions: Versions): Case[] {
  const name = `convert/${versions.storage.kind}`
  return [{ name, run: () => Run.with(baseline.target, (run) => play(run, baseline, versions)) }]
}
