import { setTimeout as sleep } from 'node:timers/promises'
import type { StandardStatus } from '../resource/conditions.ts'
import { ConfigError } from '../resource/errors.ts'
import type { AnyObject } from '../resource/object.ts'
import type { ProxiedRequest } from '../testing/proxy/proxy.ts'
import { Derailed, type Symptom } from './case.ts'
import { leftBehind } from './exit.ts'
import { Masks } from './masks.ts'
import { draw } from './random.ts'
import { outsideOf, snapshotOf } from './observe.ts'
import { Run, succeeded } from './run.ts'
import type { Script } from './script.ts'
import type { Identity, Snapshot } from './snapshot.ts'
import type { Target } from './target.ts'

/** A write that the server accepted. */
export interface Write extends Identity, Pick<ProxiedRequest, 'verb' | 'subresource'> {}

export interface CleanRun {
  /** After each part. */
  readonly snapshots: readonly Snapshot[]
  /** During each part. */
  readonly writes: readonly (readonly Write[])[]
  readonly exit: Symptom | undefined
}

/** A scenario that goes wrong with no fault at all, so that there is nothing to compare with. */
export class NoBaseline extends Derailed {}

/** The longest that a request is put off, in all clean runs but the first, to bring harmless races out. */
const JITTER = 15

/** The clean runs of one scenario. Each is made once, when it is first needed. */
export class Baseline {
  readonly target: Target
  readonly script: Script
  masks: Masks
  readonly #runs: Promise<CleanRun>[] = []
  #learnedFrom: number = 0

  constructor(target: Target, script: Script) {
    this.target = target
    this.script = script
    this.masks = new Masks([], target.verification.ignore)
  }

  clean(index: number): Promise<CleanRun> {
    return (this.#runs[index] ??= Run.with(this.target, (run) => this.#play(run, index)).catch((error: unknown) => {
      throw error instanceof Derailed ? new NoBaseline(error.symptom) : error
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

  async #play(run: Run, index: number): Promise<CleanRun> {
    const { script, target } = this
    const [snapshots, writes]: [Snapshot[], Write[][]] = [[], []]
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
    return { snapshots, writes, exit: await leftBehind(run, untouched) }
  }
}

/** An operator that never gets going passes every check. */
function noteUnready(run: Run, script: Script): void {
  const unready = run.mirror.objects.flatMap((seen) => {
    const { kind, metadata, status } = seen.object as AnyObject & { status?: StandardStatus }
    const ready = run.isParent(seen) && status?.conditions?.find(({ type }) => type === 'Ready')
    return ready && ready.status !== 'True' ? `${kind} ${metadata.name}: ${ready.message || ready.reason}` : []
  })
  for (const text of new Set([...unready, ...run.complaints()]))
    run.target.note(`Scenario "${script.name}" may prove little, since it ends unready even with no fault. ${text}`)
}

export function writeOf(run: Run, request: ProxiedRequest): Write | undefined {
  const identity = run.identityOf(request)
  return identity && { ...identity, verb: request.verb, subresource: request.subresource }
}
