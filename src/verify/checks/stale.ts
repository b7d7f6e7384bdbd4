/** Stale and skipped views: some of the operator's watches fall behind the others, or all of them miss a state. */
import { childKinds } from '../../testing/child-kinds.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { Fault, ProxiedRequest } from '../../testing/proxy/proxy.ts'
import { type Baseline, playDisturbed } from '../baseline.ts'
import type { Case, Symptom } from '../case.ts'
import { draw } from '../random.ts'
import { StepFailed } from '../script.ts'
import { distinct, parentKinds } from '../target.ts'

const LONGEST_DELAY = 200

function watchesOf(kinds: readonly Kind[]): (request: ProxiedRequest) => boolean {
  return ({ group, resource }) => kinds.some((kind) => kind.group === group && kind.plural === resource)
}

/** In each part, the operator does all it can before it hears of these kinds, and then hears only their last state. */
function held(baseline: Baseline, kinds: readonly Kind[]): Promise<Symptom | undefined> {
  const names = kinds.map(({ kind }) => kind).join(', ')
  return playDisturbed(baseline, (run) => async ({ line, action }) => {
    const fault = run.kit.proxy.holdWatches(watchesOf(kinds), { coalesce: true })
    await run.perform(line, action)
    await run.settle(true)
    if (fault.hits > 0) run.story.push(`The operator hears late of ${names}, and only of each object's last state.`)
    fault.end()
    await run.settle()
  })
}

function delayed(baseline: Baseline, kinds: readonly Kind[]): Promise<Symptom | undefined> {
  return playDisturbed(baseline, (run) => {
    const delays = kinds.map((kind) => {
      const delay = Math.ceil(LONGEST_DELAY * draw(baseline.target.seed, resourceName(kind)))
      run.kit.proxy.delayWatches(delay, watchesOf([kind]))
      return `${kind.kind} by ${delay} ms`
    })
    run.story.push(`Watches lag: ${delays.join(', ')}.`)
    return ({ line, action }) => run.act(line, action)
  })
}

/** The operator sees nothing between the parts `from` and `to`. */
function skipped(baseline: Baseline, from: number, to: number): Promise<Symptom | undefined> {
  let fault: Fault | undefined
  const playing = playDisturbed(baseline, (run) => async ({ line, action }, index) => {
    if (index < from || index > to) return run.act(line, action)
    if (index === from) {
      run.story.push("The operator's watches stall.")
      fault = run.kit.proxy.holdWatches({}, { coalesce: true })
    }
    await run.perform(line, action)
    // Time that passes unseen is an outage, whose result may rightly differ.
    if (run.time.destination !== undefined) throw new StepFailed()
    await run.settle(true)
    if (index < to) return 'unseen'
    run.story.push("The watches resume, with only each object's last state.")
    fault?.end()
    return run.settle()
  })
  return playing.catch((error: unknown) => {
    if (!(error instanceof StepFailed)) throw error
    baseline.target.note(`Some steps of "${baseline.script.name}" need the operator in between, and were not merged.`)
    return undefined
  })
}

export function staleCases(baseline: Baseline): Case[] {
  const { target, script } = baseline
  const prefix = `stale/${script.name}`
  const loops = [...target.operator.controllers, ...target.operator.watchers]
  const parents = parentKinds(target.operator)
  const all = distinct([
    ...parents,
    ...loops.flatMap((loop) => [...childKinds(loop), ...loop.watches.map((each) => each.watched)]),
  ])
  const others = all.slice(parents.length)
  const holds = all.map((kind): Case => {
    return { name: `${prefix}/hold/${resourceName(kind)}`, optional: true, run: () => held(baseline, [kind]) }
  })
  const steps = [...script.parts.keys()].filter((index) => script.parts[index]?.type === 'step')
  const skips = steps.slice(1).map((to): Case => {
    return { name: `${prefix}/skip/${to}`, part: to, run: () => skipped(baseline, to - 1, to) }
  })
  const [first = 0, last = 0] = [steps[0], steps.at(-1)]
  const holdOthers = {
    name: `${prefix}/hold/others`,
    narrower: holds.slice(parents.length),
    run: () => held(baseline, others),
  }
  return [
    { name: `${prefix}/delay`, narrower: holds, run: () => delayed(baseline, all) },
    ...(others.length > 0 ? [holdOthers] : []),
    ...holds,
    ...(skips.length > 1
      ? [
          { name: `${prefix}/skip/all`, narrower: skips, run: () => skipped(baseline, first, last) },
          ...skips.map((each) => ({ ...each, optional: true })),
        ]
      : skips),
  ]
}
