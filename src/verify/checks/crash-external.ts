/** Crash safety around the writes of externals: the operator dies before or after each, or never hears that it succeeded. */
import { type Baseline, playDisturbed } from '../baseline.ts'
import type { Case, Symptom } from '../case.ts'

const STORY_LINES = {
  before: (write: string) => `The operator dies just before its ${write}, and starts again.`,
  stop: (write: string) => `The operator dies right after its ${write}, and starts again.`,
  lose: (write: string) => `The operator's ${write} succeeds, and the response is lost.`,
}

/** An operator that makes up a new name after each crash would otherwise crash for ever. */
const MOST_FAULTS_A_PART = 50

function play(baseline: Baseline, mode: keyof typeof STORY_LINES): Promise<Symptom | undefined> {
  return playDisturbed(baseline, (run) => {
    const disturbed = new Set<string>()
    run.aroundExternal = async ({ verb, type, name }, send) => {
      const write = `${verb} of ${type} ${name.replaceAll(run.kit.namespace, '<namespace>')}`
      if (disturbed.has(write) || disturbed.size >= MOST_FAULTS_A_PART) return send()
      const { instance } = run
      const reply = mode === 'before' ? undefined : await send()
      await run.crashable()
      // Another crash has come first, so this write gets its turn when it is sent again, if it is.
      if (!instance || run.instance !== instance) return mode === 'before' ? send() : reply
      disturbed.add(write)
      run.faults++
      if (mode !== 'lose') run.crash()
      run.story.push(STORY_LINES[mode](write))
      throw new Error('The connection was cut.')
    }
    return ({ line, action }) => {
      disturbed.clear()
      return run.act(line, action)
    }
  })
}

export function externalCrashCases(baseline: Baseline): Case[] {
  const { target, script } = baseline
  if (!target.operator.controllers.some(({ externals }) => externals)) return []
  if (!target.verification.outside)
    target.warn('What externals leave in other systems was not compared. Read it with "outside" in src/verify.ts.')
  return (['before', 'stop', 'lose'] as const).map((mode) => ({
    name: `crash/${script.name}/external/${mode}`,
    run: () => play(baseline, mode),
  }))
}
