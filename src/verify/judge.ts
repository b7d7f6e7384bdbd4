/**
 * Turns a symptom into a finding, or explains it away.
 *
 * A difference counts only if more clean runs all agree on that point, and the same case shows it again. Then the
 * case's narrower ones are tried, for a shorter story.
 */
import { type Baseline, NoBaseline } from './baseline.ts'
import { type Case, type Difference, RunAborted, type Symptom } from './case.ts'
import { StepFailed } from './script.ts'

/** Clean runs that must agree before a comparison is believed. */
const CLEAN_RUNS = 6
const RERUNS = 3

export interface FailedCase {
  readonly name: string
  readonly symptom: Symptom
}

async function observe(each: Case): Promise<Symptom | undefined> {
  try {
    const symptom = await each.run()
    return symptom?.differences().length ? symptom : undefined
  } catch (error) {
    if (error instanceof RunAborted && !(error instanceof NoBaseline)) return error.symptom
    throw error
  }
}

/** Names can be random, so the kind and the field stand for a difference. */
function agree(a: Symptom, b: Symptom | undefined): b is Symptom {
  const idOf = ({ object, path }: Difference): string => `${object.split(' ')[0]} ${path}`
  const ids = new Set(a.differences().map(idOf))
  return b?.differences().some((each) => ids.has(idOf(each))) ?? false
}

async function recurs(each: Case, symptom: Symptom): Promise<boolean> {
  let wanted = symptom.compared ? 2 : 1
  for (let left = RERUNS; wanted > 0 && left >= wanted;) {
    const again = await Promise.all(Array.from({ length: wanted }, () => observe(each)))
    left -= again.length
    wanted -= again.filter((other) => agree(symptom, other)).length
  }
  return wanted === 0
}

async function narrow(wide: Case, symptom: Symptom, width: number): Promise<FailedCase> {
  const { part: last = Infinity } = symptom
  const candidates = (wide.narrower ?? [])
    .filter(({ part = 0 }) => part <= last)
    .sort((a, b) => (b.part ?? 0) - (a.part ?? 0))
  for (let from = 0; from < candidates.length; from += width) {
    const batch = candidates.slice(from, from + width)
    const symptoms = await Promise.all(batch.map(observe))
    for (const [i, { name }] of batch.entries()) {
      const other = symptoms[i]
      if (agree(symptom, other)) return { name, symptom: other }
    }
  }
  return { name: wide.name, symptom }
}

/** Runs a case once. */
export function runOnce(baseline: Baseline, each: Case): Promise<Symptom | undefined> {
  return observe(each).catch((error: unknown) => {
    // If it fails in a clean run too, that is the error to show.
    if (error instanceof StepFailed) return baseline.clean(0).then(() => observe(each))
    throw error
  })
}

export async function judge(baseline: Baseline, each: Case, first: Symptom): Promise<FailedCase | undefined> {
  const { target } = baseline
  if (first.compared) await baseline.learn(CLEAN_RUNS)
  // If the run ended at what has now been explained, the rest of it is still to be seen.
  const symptom = first.differences().length > 0 ? first : await observe(each)
  if (!symptom) return undefined
  if (await recurs(each, symptom)) return narrow(each, symptom, target.limit.concurrency)
  const [{ object, path = '' } = { object: 'Something' }] = symptom.differences()
  target.note(
    `${each.name} showed a difference that did not recur, in ${`${object} ${path}`.trim()}. ${symptom.problem}`,
  )
  return undefined
}
