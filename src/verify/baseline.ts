import { setTimeout as sleep } from 'node:timers/promises'
import type { StandardStatus } from '../resource/conditions.ts'
import { ConfigError } from '../resource/errors.ts'
import type { AnyObject } from '../resource/object.ts'
import type { ProxiedRequest } from '../testing/proxy/proxy.ts'
import { type Case, type Difference, RunAborted, type Symptom } from './case.ts'
import { warnOfUncomparedKinds } from './coverage.ts'
import { leftBehind } from './deletion.ts'
import { Masks } from './masks.ts'
import { outsideOf, snapshotOf } from './observe.ts'
import { draw } from './random.ts'
import { Run, succeeded } from './run.ts'
import type { Script, ScriptPart } from './script.ts'
import type { LabelledObject, Snapshot } from './snapshot.ts'
import type { VerifyTarget } from './target.ts'

/** A write that the server accepted. */
export interface AcceptedWrite extends LabelledObject, Pick<ProxiedRequest, 'verb' | 'subresource'> {}

export interface CleanRun {
  /** After each part. */
  readonly snapshots: readonly Snapshot[]
  /** During each part. */
  readonly writes: readonly (readonly AcceptedWrite[])[]
  readonly exit: Symptom | undefined
}

/** A scenario that goes wrong with no fault at all, so that there is nothing to compare with. */
export class NoBaseline extends RunAborted {}

/** All clean runs but the first delay each write by up to this many milliseconds, to reveal harmless races. */
const JITTER = 15

/** The clean runs of one scenario. Each is made once, when it is first needed. */
export class Baseline {
  readonly target: VerifyTarget
  readonly script: Script
  masks: Masks
  /** The first clean run, once it has ended. */
  firstRun: CleanRun | undefined
  readonly #runs: Promise<CleanRun>[] = []
  #learnedFrom: number = 0

  constructor(target: VerifyTarget, script: Script) {
    this.target = target
    this.script = script
    this.masks = new Masks([], target.verification.ignore)
  }

  clean(index: number): Promise<CleanRun> {
    return (this.#runs[index] ??= Run.with(this.target, (run) => this.#play(run, index)).catch((error: unknown) => {
      throw error instanceof RunAborted ? new NoBaseline(error.symptom) : error
    }))
  }

  /** Brings the masks up to this many runs, and gives the first. */
  async learn(count: number = 2): Promise<CleanRun> {
    const runs = await Promise.all(Array.from({ length: count }, (_, index) => this.clean(index)))
    if (count > this.#learnedFrom) {
      this.#learnedFrom = count
      this.masks = new Masks(
        runs.map(({ snapshots }) => snapshots),
        this.target.verification.ignore,
      )
    }
    return this.clean(0)
  }

  /** Plays a run that will be compared with others, so the masks are learned first. */
  async compare(play: (run: Run, baseline: Baseline) => Promise<Symptom | undefined>): Promise<Symptom | undefined> {
    await this.learn()
    return Run.with(this.target, (run) => play(run, this))
  }

  async #play(run: Run, index: number): Promise<CleanRun> {
    const { script, target } = this
    const [snapshots, writes]: [Snapshot[], AcceptedWrite[][]] = [[], []]
    let requests = 0
    if (index > 0)
      run.kit.proxy.intercept(({ method }) =>
        method === 'GET' ? undefined : sleep(JITTER * draw(target.seed, index, requests++)),
      )
    const [untouched] = await outsideOf(run)
    await script.open(run)
    for (const { line, action } of script.parts) {
      const earlier = run.kit.writes.length
      await run.act(line, action)
      snapshots.push(await snapshotOf(run))
      writes.push(run.kit.writes.slice(earlier).flatMap((each) => (succeeded(each) && writeOf(run, each)) || []))
      if (index === 0 && script.parts[snapshots.length]?.type === 'delete') noteUnready(run, script)
    }
    if (run.kit.reconciles.length === 0 && target.operator.controllers.length + target.operator.watchers.length > 0)
      throw new ConfigError(
        `Scenario "${script.name}" gives the operator nothing to do. Put an object of its kind in samples/.`,
      )
    warnOfUncomparedKinds(target, run.kit.writes.filter(succeeded))
    const clean = { snapshots, writes, exit: await leftBehind(run, untouched) }
    this.firstRun ??= clean
    return clean
  }
}

/** Warns of a scenario that never becomes ready, since an operator that does nothing passes every check. */
function noteUnready(run: Run, script: Script): void {
  const unready = run.mirror.objects.flatMap((seen) => {
    const { kind, metadata, status } = seen.object as AnyObject & { status?: StandardStatus }
    const ready = run.isParent(seen) && status?.conditions?.find(({ type }) => type === 'Ready')
    return ready && ready.status !== 'True' ? `${kind} ${metadata.name}: ${ready.message || ready.reason}` : []
  })
  for (const text of new Set([...unready, ...run.currentErrors()]))
    run.target.note(`Scenario "${script.name}" may prove little, since it ends unready even with no fault. ${text}`)
}

export function writeOf(run: Run, request: ProxiedRequest): AcceptedWrite | undefined {
  const identity = run.identityOf(request)
  return identity && { ...identity, verb: request.verb, subresource: request.subresource }
}

/** Plays one part under a fault. `unseen` says that the operator has not been shown it yet. */
type Player = (part: ScriptPart, index: number) => Promise<void | 'unseen'>

/** Plays a scenario under a fault, until its state first differs from that of a clean run. */
export async function playDisturbed(baseline: Baseline, disturb: (run: Run) => Player): Promise<Symptom | undefined> {
  const { snapshots } = await baseline.learn()
  const { target, script } = baseline
  return Run.with(target, async (run) => {
    await script.open(run)
    const play = disturb(run)
    let previous: Snapshot | undefined
    let hasSkipped = false
    for (const [index, part] of script.parts.entries()) {
      if ((await play(part, index)) === 'unseen') {
        hasSkipped = true
        continue
      }
      const [before, actual, fewer] = [hasSkipped ? undefined : previous, await snapshotOf(run), hasSkipped]
      const expected = snapshots[index] ?? actual
      const differences = (): Difference[] => [
        ...baseline.masks.states(expected, actual),
        ...baseline.masks.tallies(expected, actual, fewer),
        ...(before ? baseline.masks.missedChanges(index, before, actual) : []),
      ]
      if (differences().length > 0)
        return run.symptom('The result differs from that of a clean run.', differences, { compared: true, part: index })
      previous = actual
    }
    return undefined
  })
}

/** The clean runs end with a deletion, so this check needs no run of its own. */
export function exitCases(baseline: Baseline): Case[] {
  let tries = 0
  return [{ name: `exit/${baseline.script.name}`, run: async () => (await baseline.clean(tries++)).exit }]
}
