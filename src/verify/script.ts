import { applyObjects } from '../cluster/install.ts'
import type { ManifestObject } from '../documents/read.ts'
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../kinds/extension.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import type { Kind } from '../resource/kind.ts'
import type { KubeObject } from '../resource/object.ts'
import { originOf, type Seen } from './mirror.ts'
import type { Run } from './run.ts'
import { isOfKind, parentKinds, type VerifyTarget } from './target.ts'
import type { Scenario, Step, StepContext } from './verification.ts'

/** Something that happens, after which everything settles. */
export interface ScriptPart {
  readonly type: 'start' | 'samples' | 'step' | 'time' | 'delete'
  readonly line: string
  action(run: Run): unknown
}

/** A scenario, as the parts that every run of it plays. */
export interface Script {
  readonly name: string
  readonly samples: readonly ManifestObject[]
  readonly isFirst: boolean
  /** Whether the operator meets objects that were there before it. */
  readonly hasPast: boolean
  /** What comes before the first part. No fault touches it. */
  open(run: Run): Promise<void>
  readonly parts: readonly ScriptPart[]
}

/** An author's step or sample that failed. */
export class StepFailed extends ConfigError {}

async function attempt<T>(what: string, action: () => T): Promise<Awaited<T>> {
  try {
    return await action()
  } catch (error) {
    throw new StepFailed(`${what} failed: ${messageOf(error)}`)
  }
}

export function stepContext({ kit, time }: Run): StepContext {
  const { namespace, client, cluster, node, apply, applyFiles, get, find, list, patch } = kit
  return {
    namespace,
    client,
    cluster,
    node,
    apply,
    applyFiles,
    get,
    find,
    list,
    patch,
    delete: kit.delete,
    clock: time.forSteps,
  }
}

export async function applySamples(run: Run, samples: readonly ManifestObject[]): Promise<KubeObject[]> {
  const { kit, target } = run
  const placed = samples.map(({ metadata, ...rest }) => {
    const stays = target.fixedNamespaces.includes(metadata?.namespace ?? '')
    return { ...rest, metadata: { ...metadata, namespace: stays ? metadata?.namespace : kit.namespace } }
  })
  return attempt('Applying the samples', () => applyObjects(kit.client, placed))
}

/** For what happens while the operator is down, or not installed yet, when nothing serves its admission webhooks. */
export async function withoutWebhooks({ kit, target }: Run, action: () => Promise<void>): Promise<void> {
  const { client } = target.cluster
  const kinds =
    target.operator.webhooks.length > 0 ? [MutatingWebhookConfiguration, ValidatingWebhookConfiguration] : []
  const emptied: { kind: Kind; name: string; webhooks: unknown }[] = []
  for (const kind of kinds)
    for (const { metadata, webhooks = [] } of await client.list(kind)) {
      const { name } = metadata
      // This run's configurations are those whose selectors name its namespace.
      if (!JSON.stringify(webhooks).includes(`"${kit.namespace}"`)) continue
      // The configuration keeps its UID, by which the test kit deletes it.
      await client.patch(kind, { name }, { webhooks: null })
      emptied.push({ kind, name, webhooks })
    }
  await action()
  for (const { kind, name, webhooks } of emptied)
    await client.patch(kind, { name }, [{ op: 'add', path: '/webhooks', value: webhooks }])
}

/**
 * Does something while no controller runs, then starts the operator and lets it settle. Admission webhooks have no say
 * meanwhile. Conversions are still served, since without them not even the garbage collector can read an object.
 */
export async function whileDown(run: Run, action: () => Promise<void>): Promise<void> {
  await run.perform('Stop the operator.', () => run.stop())
  await withoutWebhooks(run, () => run.withConversions(action))
  await run.act('Start the operator.', () => run.start())
}

/** The objects of the operator's kinds that are nobody's children. */
export function rootsOf(run: Run): Seen[] {
  return run.mirror.objects
    .filter((seen) => run.isParent(seen) && !seen.object.metadata.ownerReferences)
    .filter(({ object }) => [undefined, 'used'].includes(originOf(run.target, object)))
}

async function deleteParents(run: Run): Promise<void> {
  for (const { kind, object } of rootsOf(run))
    await attempt(`Deleting ${kind.kind} ${object.metadata.name}`, () => run.kit.client.delete(kind, object.metadata))
}

export function describeSamples(samples: readonly ManifestObject[]): string {
  const names = samples.map(({ kind, metadata }) => `${kind} ${metadata?.name}`)
  return names.length > 4 ? `${names.slice(0, 3).join(', ')} and ${names.length - 3} more` : names.join(', ')
}

function samplesOf({ samples }: VerifyTarget, name: string, { before, samples: files }: Scenario): ManifestObject[] {
  if (!files) return before ? [] : samples.map(({ object }) => object)
  const missing = files.find((file) => !samples.some((each) => each.file === file))
  if (missing !== undefined) {
    const known = [...new Set(samples.flatMap(({ file }) => file ?? []))].join(', ') || 'none'
    throw new ConfigError(`Scenario "${name}" names the sample ${missing}, which samples/ lacks. It has: ${known}.`)
  }
  return samples.filter(({ file = '' }) => files.includes(file)).map(({ object }) => object)
}

const TIME_PASSES: ScriptPart = {
  type: 'time',
  line: 'The clock moves on to the next run that the operator has planned.',
  action: (run) => run.moveClockTo(run.nextPlanned() ?? 0),
}

/** Time passes twice, so that the second run meets what the first has left. Whether it must is found out at the last part. */
function withTime({ timed }: VerifyTarget, name: string, parts: readonly ScriptPart[]): ScriptPart[] {
  if (timed.has(name)) return [...parts, TIME_PASSES, TIME_PASSES]
  const asking = (part: ScriptPart): ScriptPart => ({
    ...part,
    action(run) {
      run.untimed = name
      return part.action(run)
    },
  })
  return [...parts.slice(0, -1), ...parts.slice(-1).map(asking)]
}

export function scriptOf(target: VerifyTarget, name: string, scenario: Scenario): Script {
  if (!/^[a-z0-9][a-z0-9-]*$/.test(name))
    throw new ConfigError(`Cannot name a scenario ${JSON.stringify(name)}: use lower-case letters, digits and dashes.`)
  const { before, steps = {} } = scenario
  const samples = samplesOf(target, name, scenario)
  const play = (title: string, step: Step) => (run: Run) =>
    attempt(`Step "${title}" of scenario "${name}"`, () => step(stepContext(run)))
  const start: ScriptPart = { type: 'start', line: 'Start the operator.', action: (run) => run.start() }
  const install: ScriptPart = {
    type: 'samples',
    line: `Apply ${describeSamples(samples)}.`,
    action: (run) => applySamples(run, samples),
  }
  return {
    name,
    samples,
    isFirst: name === (Object.keys(target.verification.scenarios ?? {})[0] ?? name),
    hasPast: before !== undefined,
    open: (run) =>
      before
        ? withoutWebhooks(run, () => run.act(`Set up what comes before "${name}".`, play('before', before)))
        : run.start(),
    parts: [
      ...withTime(target, name, [
        ...(before ? [start] : []),
        ...(samples.length > 0 ? [install] : []),
        ...Object.entries(steps).map(([title, step]): ScriptPart => {
          return { type: 'step', line: `Step: ${title}.`, action: play(title, step) }
        }),
      ]),
      { type: 'delete', line: "Delete the operator's objects.", action: deleteParents },
    ],
  }
}

/** The parts that bring the operator's objects about. The steps are among them only if no sample is such an object. */
export function installParts({ operator }: VerifyTarget, { samples, parts }: Script): ScriptPart[] {
  const hasParent = samples.some((sample) => parentKinds(operator).some((kind) => isOfKind(sample, kind)))
  return parts.filter(({ type }) => type !== 'delete' && type !== 'time' && !(hasParent && type === 'step'))
}

/** Opens the script and plays these parts, by default all but the deletion. */
export async function playParts(
  run: Run,
  script: Script,
  parts: readonly ScriptPart[] = script.parts.slice(0, -1),
): Promise<void> {
  await script.open(run)
  for (const { line, action } of parts) await run.act(line, action)
}
