import { randomInt } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { availableParallelism } from 'node:os'
import { relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import pLimit from 'p-limit'
import { applyObjects } from '../cluster/install.ts'
import type { ManifestObject } from '../documents/read.ts'
import { Namespace } from '../kinds/core.ts'
import type { Operator } from '../operator/define-operator.ts'
import { findProject } from '../project/project.ts'
import { shellWord } from '../project/shell.ts'
import { type Duration, milliseconds } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'
import { type TestCluster, localCluster } from '../testing/cluster.ts'
import { SwapFinder } from './checks/swaps.ts'
import { type LoadedProject, withProject } from './project.ts'
import { type Finding, formatDiff, formatReport, SecretValues, type VerifyReport } from './report.ts'
import { NeedsWholeCluster } from './run.ts'
import { type Results, runCases } from './runner.ts'
import { changedKinds, isOfKind, parentKinds, type Sample, type VerifyTarget } from './target.ts'
import { NeedsTime } from './time.ts'
import type { Check, Verification } from './verification.ts'

/** The options of {@link verify}. Keys of {@link Verification} given here replace those of `src/verify.ts`. */
export interface VerifyOptions extends Verification {
  /** The operator's folder. Default: the current one, or the nearest above it. */
  readonly project?: string | URL
  /** In place of a project: makes the operator, anew for each start, so keep its state inside this function. */
  readonly operator?: () => Operator | Promise<Operator>
  /** In place of the objects in `samples/`. */
  readonly samples?: readonly ManifestObject[]
  /** Checks or cases to run, by name or its first parts. Default: all. */
  readonly only?: readonly string[]
  /** Decides the edits, the delays and the sample. Default: random. */
  readonly seed?: number
  /** How many single faults to try, beside the runs that try them together. Default 6. */
  readonly sample?: number
  /** Tries every fault alone, and every edit of every child. */
  readonly exhaustive?: boolean
  /** Runs at once. Default: three for each core, up to 16. */
  readonly concurrency?: number
  /** How long a step may stay unsettled with no object changing. Default 2 minutes. */
  readonly timeout?: Duration
  /** Default: the one that the test run shares. */
  readonly cluster?: TestCluster
  readonly signal?: AbortSignal
  /** Called as cases end. The total is known after the clean runs. */
  onProgress?(done: number, total: number): void
}

/**
 * Looks for an operator's bugs by crashing it, misleading it and undoing its work, on a real API server.
 * A bug is a finding in the report. It rejects only if it cannot run, as when a sample or a step is refused.
 *
 * @example
 * ```ts
 * const report = await verify({ only: ['crash', 'repair'], seed: 1 })
 * expect(report.findings, report.text).toEqual([])
 * ```
 */
export async function verify(options: VerifyOptions = {}): Promise<VerifyReport> {
  for (const [name, least] of Object.entries({ seed: 0, sample: 0, concurrency: 1 })) {
    const value = options[name as 'seed' | 'sample' | 'concurrency']
    if (value !== undefined && !(Number.isSafeInteger(value) && value >= least))
      throw new ConfigError(`Cannot verify with ${name} ${value}: give a whole number of at least ${least}.`)
  }
  if (options.operator) return examine({ fresh: options.operator, samples: [], verification: {} }, options)
  const project = findProject(options.project instanceof URL ? fileURLToPath(options.project) : options.project)
  return withProject(project, (loaded) => examine(loaded, options, project))
}

/** Namespaces and CRDs are set up once, since they take long to delete. */
async function placeSamples(
  cluster: TestCluster,
  operator: Operator,
  all: readonly Sample[],
): Promise<Pick<VerifyTarget, 'samples' | 'fixedNamespaces'>> {
  const isFixture = ({ object }: Sample): boolean =>
    ['Namespace', 'CustomResourceDefinition'].includes(object.kind) &&
    !parentKinds(operator).some((kind) => isOfKind(object, kind))
  const named = [...new Set(all.flatMap(({ object }) => object.metadata?.namespace ?? []))]
  const fixedNamespaces = named.length > 1 ? named : []
  const namespaces = fixedNamespaces
    .filter((name) => !all.some(({ object }) => object.kind === Namespace.kind && object.metadata?.name === name))
    .map((name) => ({ apiVersion: 'v1', kind: Namespace.kind, metadata: { name } }))
  await applyObjects(cluster.client, [...namespaces, ...all.filter(isFixture).map(({ object }) => object)])
  return { samples: all.filter((sample) => !isFixture(sample)), fixedNamespaces }
}

/** Whether two runs at once would meet in an object that has no namespace. */
function isWide(operator: Operator): boolean {
  return (
    changedKinds(operator).some(({ scope }) => scope === 'Cluster') ||
    operator.webhooks.some(({ type }) => type === 'conversion')
  )
}

async function examine(loaded: LoadedProject, options: VerifyOptions, project?: string): Promise<VerifyReport> {
  const { seed = randomInt(1e6), only = [], sample = 6, exhaustive = false } = options
  const { concurrency = Math.min(3 * availableParallelism(), 16) } = options
  const verification = { ...loaded.verification, ...options }
  const operator = await loaded.fresh()
  const given = options.samples?.map((object) => ({ object })) ?? loaded.samples
  if (given.length === 0 && !verification.scenarios)
    throw new ConfigError('There is nothing to verify with. Put an object of your kind in samples/.')
  const secrets = new SecretValues()
  for (const { object } of given) secrets.add(object)
  const cluster = options.cluster ?? (await localCluster())
  if (cluster.named)
    throw new ConfigError('verify needs the simulated node, so it runs only on the local cluster. Leave out `cluster`.')
  await verification.prepare?.(cluster)
  const placed = await placeSamples(cluster, operator, given)
  const [notes, warnings] = [new Set<string>(), new Set<string>()]
  const swaps = new SwapFinder()
  // A whole minute, so that no cron schedule is about to fire.
  const [startTime, timed] = [Date.now() - (Date.now() % 60_000), new Set<string>()]

  const attempt = async (wide: boolean): Promise<Results> => {
    const failed = new AbortController()
    const signal = AbortSignal.any([failed.signal, ...(options.signal ? [options.signal] : [])])
    setMaxListeners(0, signal)
    const limit = pLimit(wide ? 1 : concurrency)
    const timeout = milliseconds(options.timeout ?? '2m')
    notes.clear()
    warnings.clear()
    if (wide) notes.add('The operator reaches beyond one namespace, so its runs took turns.')
    const note = (text: string): void => void notes.add(text)
    const warn = (text: string): void => void warnings.add(text)
    const shared = { operator, verification, cluster, wide, seed, exhaustive, timeout, limit, secrets, signal, note }
    const progress = (done: number, total: number): void => options.onProgress?.(done, total)
    try {
      return await runCases(
        { ...loaded, ...placed, ...shared, warn, swaps, startTime, timed },
        { only, sample, progress },
        failed,
      )
    } catch (error) {
      // With room for one job, this one starts only when every run has cleaned up.
      limit.concurrency = 1
      await limit(() => {})
      if (error instanceof NeedsWholeCluster) return attempt(true)
      if (error instanceof NeedsTime) {
        timed.add(error.scenario)
        return attempt(wide)
      }
      if (error instanceof Error && error.message !== secrets.redact(error.message))
        throw new ConfigError(secrets.redact(error.message))
      throw error
    }
  }
  const { failures, cases, notDrawn, notRun, masked } = await attempt(
    isWide(operator) || placed.fixedNamespaces.length > 0,
  )

  const redact = (text: string): string => secrets.redact(text)
  const folder = project && relative('.', project)
  const command = [
    'setpoint verify',
    ...(folder ? ['--project', shellWord(folder)] : []),
    ...(exhaustive ? ['--exhaustive'] : []),
  ]
  const findings = failures.map(({ name, symptom }): Finding => ({
    check: name.split('/')[0] as Check,
    case: name,
    problem: redact(symptom.problem),
    story: symptom.story.map(redact),
    diff: formatDiff(symptom.differences(), redact),
    replay: project
      ? `${command.join(' ')} --seed ${seed} --only ${shellWord(name)}`
      : `verify({ ...options, seed: ${seed}, only: [${JSON.stringify(name)}] })`,
  }))
  const report = {
    seed,
    findings,
    cases,
    notDrawn,
    notRun,
    warnings: [...warnings].map(redact).sort(),
    masked: masked.map(redact),
    notes: [...notes].map(redact).sort(),
  }
  return { ...report, text: formatReport(report) }
}
