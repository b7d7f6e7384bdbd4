/** Chooses the cases, and runs them side by side. */
import { ConfigError } from '../resource/errors.ts'
import { Baseline, exitCases, NoBaseline } from './baseline.ts'
import type { Case } from './case.ts'
import { convertCases } from './checks/convert.ts'
import { copyCases, withNewObjects } from './checks/copy.ts'
import { crashCases } from './checks/crash.ts'
import { orphanCases } from './checks/orphan.ts'
import { pathCases } from './checks/path.ts'
import { quietCases } from './checks/quiet.ts'
import { repairCases } from './checks/repair.ts'
import { restoreCases } from './checks/restore.ts'
import { checkAdvice } from './checks/spec-fields.ts'
import { staleCases } from './checks/stale.ts'
import { NOTHING_TO_TRY, warnOfUnusedKinds } from './coverage.ts'
import { type FailedCase, judge, runOnce } from './judge.ts'
import { shuffled } from './random.ts'
import { TITLES } from './report.ts'
import { scriptOf } from './script.ts'
import { convertedKinds, isOfKind, parentKinds, type VerifyTarget } from './target.ts'
import type { Check } from './verification.ts'

export interface CaseSelection {
  readonly only: readonly string[]
  /** How many of the optional cases to draw. */
  readonly sample: number
  progress(done: number, total: number): void
}

export interface Results {
  readonly failures: readonly FailedCase[]
  readonly cases: readonly string[]
  readonly notDrawn: number
  readonly notRun: Partial<Record<Check, string>>
  readonly masked: readonly string[]
}

interface QueuedCase {
  readonly baseline: Baseline
  readonly case: Case
}

/** The cases whose names begin with `prefix`. Listing them may take clean runs. */
interface CaseGroup {
  readonly prefix: string
  readonly baseline: Baseline
  list(): Case[] | Promise<Case[]>
}

const CHECKS = {
  crash: crashCases,
  repair: repairCases,
  stale: staleCases,
  quiet: quietCases,
  exit: exitCases,
  restore: restoreCases,
  orphan: orphanCases,
}

function begins(name: string, prefix: string): boolean {
  return name === prefix || name.startsWith(`${prefix}/`) || (name.startsWith('path/') && name.startsWith(`${prefix}.`))
}

/** One bug fails many cases of a check and scenario, or of a top-level field, and one story is enough. */
function topicOf(name: string): string {
  return (name.startsWith('path/') ? name.split('.', 3) : name.split('/', 2)).join()
}

function baselinesOf(target: VerifyTarget): Baseline[] {
  const { scenarios = {} } = target.verification
  const named = Object.keys(scenarios).length > 0 ? Object.entries(scenarios) : Object.entries({ samples: {} })
  return named.map(([name, scenario]) => new Baseline(target, scriptOf(target, name, scenario)))
}

function groupsOf(target: VerifyTarget, baselines: readonly Baseline[]): CaseGroup[] {
  const fallback = new Baseline(target, scriptOf(target, 'samples', {}))
  const paths = parentKinds(target.operator).flatMap((kind): CaseGroup[] => {
    const baseline = [...baselines, fallback].find(
      ({ script }) => !script.hasPast && script.samples.some((each) => isOfKind(each, kind)),
    )
    if (baseline) return [{ prefix: `path/${kind.kind}`, baseline, list: () => pathCases(baseline, kind) }]
    if (kind.definition) target.note(`There is no sample of ${kind.kind}, so its fields were not tried.`)
    return []
  })
  const others = Object.entries(CHECKS).flatMap(([check, list]) =>
    baselines.map((baseline) => ({ prefix: `${check}/${baseline.script.name}`, baseline, list: () => list(baseline) })),
  )
  const copies = baselines
    .map(withNewObjects)
    .map((baseline) => ({ prefix: `copy/${baseline.script.name}`, baseline, list: () => copyCases(baseline) }))
  const conversions = convertedKinds(target.operator).map((versions) => ({
    prefix: `convert/${versions.storage.kind}`,
    baseline: fallback,
    list: () => convertCases(fallback, versions),
  }))
  return [...conversions, ...others, ...copies, ...paths]
}

export async function runCases(
  target: VerifyTarget,
  selection: CaseSelection,
  failed: AbortController,
): Promise<Results> {
  const { only, sample } = selection
  const { skip = {} } = target.verification
  checkAdvice(target)
  const baselines = baselinesOf(target)
  const groups = groupsOf(target, baselines)
  const touches = (prefix: string, name: string): boolean => begins(prefix, name) || begins(name, prefix)
  for (const name of [...only, ...Object.keys(skip)])
    if (!(name in TITLES) && !groups.some(({ prefix }) => touches(prefix, name)))
      throw new ConfigError(
        `There is no case "${name}". Names begin with: ${groups.map(({ prefix }) => prefix).join(', ')}.`,
      )
  for (const [name, reason] of Object.entries(skip)) target.note(`Skipped ${name}: ${reason}`)
  const isSkipped = (name: string): boolean => Object.keys(skip).some((each) => begins(name, each))

  const failures = new Map<string, FailedCase>()
  const broken = new Set<Baseline>()
  /** A scenario that fails by itself is one finding. Anything else ends all runs. */
  const guarded = <T>(baseline: Baseline, work: () => T | Promise<T>): Promise<T | undefined> =>
    (async () => work())().catch((error: unknown) => {
      const name = `quiet/${baseline.script.name}`
      if (error instanceof NoBaseline) {
        failures.set(name, { name, symptom: error.symptom })
        broken.add(baseline)
      } else failed.abort(error)
      return undefined
    })
  const listed = await Promise.all(
    groups
      .filter(({ prefix }) => !isSkipped(prefix) && (only.length === 0 || only.some((each) => touches(prefix, each))))
      .map(async (group) => {
        const cases = (await guarded(group.baseline, () => group.list())) ?? []
        return cases.map((each): QueuedCase => ({ baseline: group.baseline, case: each }))
      }),
  )
  target.signal.throwIfAborted()
  const entries = listed.flat().filter((entry) => !isSkipped(entry.case.name))
  const wanted = entries.filter(({ case: { name } }) => only.length === 0 || only.some((each) => begins(name, each)))
  const unknown = only.find(
    (name) => name.split('/').length > 2 && !wanted.some((entry) => begins(entry.case.name, name)),
  )
  if (unknown !== undefined && failures.size === 0)
    throw new ConfigError(
      `There is no case "${unknown}" for this operator now. Run the whole check: --only ${unknown.split('/')[0]}`,
    )
  const pool = wanted.filter((entry) => entry.case.optional && !only.includes(entry.case.name))
  const notDrawn = target.exhaustive ? [] : shuffled(pool, target.seed, (entry) => entry.case.name).slice(sample)
  const queue = wanted.filter((entry) => !notDrawn.includes(entry))
  queue.sort((a, b) => Number(a.case.optional ?? false) - Number(b.case.optional ?? false))

  const ran: string[] = []
  const turns = new Map<string, Promise<unknown>>()
  const examine = async ({ baseline, case: each }: QueuedCase): Promise<void> => {
    const topic = topicOf(each.name)
    const isKnown = (): boolean => [...failures.keys()].some((name) => topicOf(name) === topic)
    if (isKnown()) return
    const outcome = await guarded(baseline, async () => ({ symptom: await runOnce(baseline, each) }))
    // A case that had no clean run to compare with has shown nothing.
    if (outcome) ran.push(each.name)
    const symptom = outcome?.symptom
    if (!symptom) return
    const narrower = each.narrower?.filter(({ name }) => !isSkipped(name))
    const turn = Promise.resolve(turns.get(topic)).then(async () => {
      const failure = !isKnown() && (await guarded(baseline, () => judge(baseline, { ...each, narrower }, symptom)))
      if (failure) failures.set(failure.name, failure)
    })
    turns.set(topic, turn)
    await turn
  }
  const total = queue.length
  let done = 0
  const work = async (): Promise<void> => {
    for (let entry; !target.signal.aborted && (entry = queue.shift()); selection.progress(++done, total))
      await examine(entry)
  }
  selection.progress(0, total)
  await Promise.all(Array.from({ length: target.limit.concurrency }, work))
  target.signal.throwIfAborted()
  warnOfUnusedKinds(target, baselines)
  const whyNotRun = (check: Check): string => {
    const own = groups.filter(({ prefix }) => begins(prefix, check))
    const failing = own.find(({ baseline }) => broken.has(baseline))
    if (only.length > 0 && !only.some((each) => touches(check, each))) return 'left out by --only'
    if (failing) return `scenario "${failing.baseline.script.name}" fails even with no fault`
    if (notDrawn.some((entry) => begins(entry.case.name, check))) return 'none of its cases was drawn'
    if (Object.keys(skip).some((name) => begins(name, check))) return 'skipped in src/verify.ts'
    return NOTHING_TO_TRY[check] ?? 'the scenarios give it nothing to try'
  }
  const idle = (Object.keys(TITLES) as Check[]).filter((check) => !ran.some((name) => begins(name, check)))
  return {
    notRun: Object.fromEntries(idle.map((check) => [check, whyNotRun(check)])),
    failures: [...failures.values()].sort((a, b) => a.name.localeCompare(b.name)),
    cases: ran.sort(),
    notDrawn: notDrawn.length,
    // What is masked in a copy only repeats what is masked in its original.
    masked: [
      ...new Set(groups.flatMap(({ prefix, baseline }) => (begins(prefix, 'copy') ? [] : baseline.masks.learned))),
    ],
  }
}
