/**
 * Crash safety: the operator dies after a write, or never hears that the write succeeded.
 *
 * One run does that at every write, so all of them are covered for the price of one. A second fault can undo the harm
 * of the first, though, so each write also has a run of its own.
 */
import { type AcceptedWrite, type Baseline, playDisturbed, writeOf } from '../baseline.ts'
import { asWord, type Case, type Symptom } from '../case.ts'
import { succeeded } from '../run.ts'
import { externalCrashCases } from './crash-external.ts'

type CrashMode = 'stop' | 'lose' | 'before'

const STORY_LINES: Readonly<Record<CrashMode, (write: string) => string>> = {
  stop: (write) => `The operator dies right after its ${write}, and starts again.`,
  lose: (write) => `The operator's ${write} succeeds, and the response is lost.`,
  before: (write) => `The operator dies just before its ${write}, and starts again.`,
}

/** Whether to inject the fault at the `nth` write of one sort in a part. */
type CrashPoint = (part: number, sort: string, nth: number) => boolean

function sortOf({ masks }: Baseline, write: AcceptedWrite): string {
  return `${write.verb}.${asWord(masks.group(write))}${write.subresource ? `.${write.subresource}` : ''}`
}

function play(baseline: Baseline, mode: CrashMode, isCrashPoint: CrashPoint): Promise<Symptom | undefined> {
  return playDisturbed(baseline, (run) => {
    let part = 0
    const counts = new Map<string, number>()
    run.kit.proxy.intercept(async (request, forward) => {
      if (request.method === 'GET' || !run.kit.writes.includes(request)) return undefined
      await run.crashable()
      if (!run.instance) return 'drop'
      const { instance } = run
      if (mode !== 'before') await forward()
      const write = (mode === 'before' || succeeded(request)) && run.instance === instance && writeOf(run, request)
      if (!write) return undefined
      const sort = sortOf(baseline, write)
      const nth = (counts.get(sort) ?? 0) + 1
      counts.set(sort, nth)
      if (!isCrashPoint(part, sort, nth)) return undefined
      const what = `${write.verb} of ${write.subresource ? `the ${write.subresource} of ` : ''}${write.label}`
      run.faults++
      if (mode !== 'lose') run.crash()
      run.story.push(STORY_LINES[mode](what))
      return 'drop'
    })
    return ({ line, action }, index) => {
      part = index
      counts.clear()
      return run.act(line, action)
    }
  })
}

export async function crashCases(baseline: Baseline): Promise<Case[]> {
  const { writes } = await baseline.learn()
  const sorts = writes.map((some) => some.map((write) => sortOf(baseline, write)))
  // In the cluster, dying before a write is the same as dying after the one before it.
  const modes: CrashMode[] = baseline.target.verification.outside ? ['stop', 'lose', 'before'] : ['stop', 'lose']
  const inCluster = modes.flatMap((mode) => {
    const prefix = `crash/${baseline.script.name}/${mode}`
    const narrower = sorts.flatMap((some, part) =>
      some.map((sort, i): Case => {
        const nth = some.slice(0, i + 1).filter((each) => each === sort).length
        const isCrashPoint: CrashPoint = (...point) => point.join() === [part, sort, nth].join()
        return {
          name: `${prefix}/${part + 1}/${sort}/${nth}`,
          optional: true,
          part,
          run: () => play(baseline, mode, isCrashPoint),
        }
      }),
    )
    // Crash only as often as a clean run makes the write. Otherwise a write that follows each start would crash for ever.
    const atEach: CrashPoint = (part, sort, nth) => nth <= (sorts[part]?.filter((each) => each === sort).length || 1)
    return [{ name: `${prefix}/every`, narrower, run: () => play(baseline, mode, atEach) }, ...narrower]
  })
  return [...inCluster, ...externalCrashCases(baseline)]
}
