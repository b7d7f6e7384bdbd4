/**
 * Waits until nothing more will happen in a run.
 *
 * It polls the local mirror until that looks at rest, and only then asks the API server to confirm that neither
 * the operator nor the mirror is behind. Retries and requeues are not waited for but brought forward.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import type { ReconcileReport, WriteRecord } from '../controller/api/report.ts'
import type { Operator } from '../operator/define-operator.ts'
import type { RunningOperator } from '../operator/options.ts'
import { formatKey, type KubeObject } from '../resource/object.ts'
import { workloadProgress } from '../testing/settle/pending-work.ts'
import { type Difference, fieldDifferences } from './case.ts'
import type { Mirror } from './mirror.ts'
import { fieldsOf, identify } from './snapshot.ts'
import type { VerifyTarget } from './target.ts'
import type { RunTime } from './time.ts'

const POLL = 20
/** A workload can also be moved by what the mirror does not hold, such as a volume. */
const RECHECK_WORKLOADS = 250
/** After this many writing reconciles of one object in one step, it is taken to be in a hot loop. */
const RUNAWAY = 60
const RUNAWAY_WHEN_LATE = 15
/** Requeues are run early until this many rounds in a row change nothing, or `ROUNDS` have run in all. */
const IDLE_ROUNDS = 2
const ROUNDS = 12

/** A step whose objects keep changing may take this many timeouts in all. */
const MOST_TIMEOUTS = 3

/** A slow machine must not cause a finding, so each change extends the deadline, and each fault restarts it. */
function extendingDeadline(timeout: number): (faults: number, version: string) => number {
  let [lastFaults, lastVersion, startedAt, changedAt] = [-1, '', 0, 0]
  return (faults, version) => {
    if (faults !== lastFaults) startedAt = changedAt = performance.now()
    if (version !== lastVersion) changedAt = performance.now()
    ;[lastFaults, lastVersion] = [faults, version]
    return Math.min(changedAt + timeout, startedAt + MOST_TIMEOUTS * timeout)
  }
}

/** What a write changed. */
export function effectOf(write: WriteRecord, namespace: string): Difference[] {
  const { kind, verb, before, after } = write
  const object = identify(kind, write, namespace).label
  if (before && after) return fieldDifferences(object, fieldsOf(before), fieldsOf(after))
  return [verb === 'delete' ? { object, expected: 'exists' } : { object, actual: 'exists' }]
}

function plannedAt({ result, startedAt, nextIn = Infinity }: ReconcileReport): number {
  return result === 'success' || result === 'requeue' ? startedAt + Math.ceil(nextIn) : Infinity
}

/** What is read of the run. */
interface RunState {
  readonly target: VerifyTarget
  readonly mirror: Mirror
  readonly time: Pick<RunTime, 'asked'>
  readonly kit: { readonly namespace: string }
  readonly faults: number
  readonly starting: Promise<unknown>
  readonly instance: { readonly operator: Operator; readonly running: RunningOperator } | undefined
  abort(problem: string, differences: Difference[]): Error
}

export class Settler {
  readonly #run: RunState
  /** By controller and key. */
  readonly #latest: Map<string, ReconcileReport> = new Map()
  readonly #writingReconciles: Map<string, [count: number, last: ReconcileReport]> = new Map()

  constructor(run: RunState) {
    this.#run = run
  }

  restarted(): void {
    this.#latest.clear()
    this.#writingReconciles.clear()
  }

  record(report: ReconcileReport): void {
    const key = `${report.controller} ${formatKey(report.object)}`
    this.#latest.set(key, report)
    if (report.writes.every(({ error }) => error)) return
    this.#writingReconciles.set(key, [(this.#writingReconciles.get(key)?.[0] ?? 0) + 1, report])
  }

  currentErrors(): string[] {
    return this.#current()
      .filter(({ result }) => result === 'error' || result === 'stalled')
      .map(({ object, message }) => `${object.kind.kind} ${object.name}: ${message}`)
  }

  /** When the first requeue or resync is due on the run's clock. A retry does not count, since only faulted runs have it. */
  nextPlanned(): number | undefined {
    const { asked } = this.#run.time
    // Resyncs are passed over on the way to a time that a handler has named, which might otherwise never be reached.
    const timeOf = (report: ReconcileReport): number =>
      Math.max(plannedAt(report), asked.get(`${report.controller} ${report.uid}`) ?? 0)
    const time = Math.min(...this.#current().map(timeOf))
    return time === Infinity ? undefined : time
  }

  /** Runs what is due by this time on the run's clock. */
  runDue(time: number): void {
    this.#trigger(this.#current().filter((each) => plannedAt(each) <= time))
  }

  async settle(skipCatchUp: boolean): Promise<void> {
    const run = this.#run
    const { timeout, signal } = run.target
    this.#writingReconciles.clear()
    let faults = run.faults
    const deadlineFor = extendingDeadline(timeout)
    let [rounds, idleRounds, requeuedAt] = [0, 0, '']
    let [version, checked, checkedAt] = ['', '', 0]
    let activity: string | undefined = 'objects are still changing'
    for (; ; await sleep(POLL)) {
      signal.throwIfAborted()
      await run.starting
      const deadline = deadlineFor(run.faults, run.mirror.version)
      const isLate = performance.now() > deadline
      const [reconciles, last] = this.#busiest()
      // The engine slows an unstable body down, which would otherwise look like coming to rest.
      const isUnstable = last?.fights.some(({ cause }) => cause === 'unstable')
      if (last && (isUnstable || reconciles > (isLate ? RUNAWAY_WHEN_LATE : RUNAWAY) + run.faults))
        throw this.#looping(last, reconciles)
      if (isLate) {
        const problem = `It did not settle in time: ${activity}. On a slow machine, raise --timeout.`
        throw run.abort(problem, [{ object: 'The run', expected: 'at rest', actual: 'still going' }])
      }
      if (run.instance?.running.idle === false) {
        activity = 'the operator is still reconciling'
        continue
      }
      if (faults !== run.faults) {
        ;[faults, rounds, idleRounds] = [run.faults, 0, 0]
        if (this.#requeueNow(({ result }) => result !== 'requeue')) continue
      }
      const previous = version
      version = run.mirror.version
      if (version !== previous || (version === checked && performance.now() < checkedAt + RECHECK_WORKLOADS)) continue
      activity = await this.#workloadProgress()
      ;[checked, checkedAt] = [version, activity ? performance.now() : 0]
      activity ??= await this.#behind(version, skipCatchUp, deadline)
      if (activity || faults !== run.faults) continue
      idleRounds = version === requeuedAt ? idleRounds + 1 : 0
      requeuedAt = version
      const isDue = ({ result }: ReconcileReport): boolean => idleRounds < (result === 'error' ? IDLE_ROUNDS : 1)
      if (rounds++ === ROUNDS || !this.#requeueNow(isDue)) return
      activity = 'the operator is still retrying'
    }
  }

  #busiest(): [number, ReconcileReport?] {
    return [...this.#writingReconciles.values()].sort(([a], [b]) => b - a)[0] ?? [0]
  }

  #current(): ReconcileReport[] {
    const present = new Set(this.#run.mirror.objects.map(({ object }) => object.metadata.uid))
    return [...this.#latest.values()].filter(({ uid }) => present.has(uid))
  }

  /** Runs at once the retries and requeues that are planned for later, and says whether there were any. */
  #requeueNow(isDue: (report: ReconcileReport) => boolean): boolean {
    return this.#trigger(
      this.#current().filter((each) => each.result !== 'success' && each.nextIn !== undefined && isDue(each)),
    )
  }

  #trigger(due: readonly ReconcileReport[]): boolean {
    const { instance } = this.#run
    if (!instance) return false
    for (const loop of [...instance.operator.controllers, ...instance.operator.watchers])
      for (const { controller, object } of due) if (controller === loop.name) instance.running.trigger(loop, object)
    return due.length > 0
  }

  async #workloadProgress(): Promise<string | undefined> {
    const objects = this.#run.mirror.objects.map(({ object }) => object as KubeObject)
    const terminating = objects.find(
      ({ kind, metadata }) => kind === 'Namespace' && metadata.deletionTimestamp && !metadata.finalizers,
    )
    if (terminating) return `Namespace ${terminating.metadata.name} is still terminating`
    return workloadProgress(this.#run.target.cluster.client, objects)
  }

  /** Confirms that the operator is idle on the latest state: it catches up, and the server must still hold `version`. */
  async #behind(version: string, skipCatchUp: boolean, deadline: number): Promise<string | undefined> {
    const run = this.#run
    const { instance, starting, mirror } = run
    const isBusy = (): boolean =>
      run.instance !== instance || run.starting !== starting || instance?.running.idle === false
    const confirm = async (): Promise<string | undefined> => {
      if (!skipCatchUp) await instance?.running.catchUp()
      if (isBusy()) return 'the operator is still reconciling'
      await mirror.catchUp()
      return isBusy() || mirror.version !== version ? 'objects are still changing' : undefined
    }
    const done = new AbortController()
    const late = sleep(deadline - performance.now(), 'its watches have not caught up', { signal: done.signal })
    return Promise.race([confirm(), late])
      .catch(() => 'the operator has stopped')
      .finally(() => done.abort())
  }

  #looping({ object, writes }: ReconcileReport, reconciles: number): Error {
    const { namespace } = this.#run.kit
    const effects = writes.filter(({ error }) => !error).flatMap((write) => effectOf(write, namespace))
    const { label } = identify(object.kind, object, namespace)
    return this.#run.abort(
      `It never settles: ${reconciles} reconciles for ${label} wrote something. The last did this.`,
      [{ object: label, expected: 'at rest', actual: 'reconciled without end' }, ...effects],
    )
  }
}
