/**
 * Waits until nothing more will happen in a run.
 *
 * It watches the mirror for free until that looks at rest, and only then asks the API server to confirm that neither
 * the operator nor the mirror is behind. Retries and requeues are not waited for but brought forward.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import type { ReconcileReport, WriteRecord } from '../controller/api/report.ts'
import { formatKey, type KubeObject } from '../resource/object.ts'
import { motionAmong } from '../testing/settle/progress.ts'
import { type Difference, fieldDifferences } from './case.ts'
import { Patience } from './patience.ts'
import type { Run } from './run.ts'
import { fieldsOf, identify } from './snapshot.ts'

const POLL = 20
/** A workload can also be moved by what the mirror does not hold, such as a volume. */
const RECHECK_MOTION = 250
/** Passes that write, for one object in one step, after which it is taken to be in a loop. */
const RUNAWAY = 60
const RUNAWAY_WHEN_LATE = 15
/** Rounds of early retries that change nothing, and rounds in all, before what is planned counts as the end state. */
const BARREN_ROUNDS = 2
const ROUNDS = 12

/** What a write changed. */
export function effectOf(write: WriteRecord, namespace: string): Difference[] {
  const { kind, verb, before, after } = write
  const object = identify(kind, write, namespace).label
  if (before && after) return fieldDifferences(object, fieldsOf(before), fieldsOf(after))
  return [verb === 'delete' ? { object, expected: 'exists' } : { object, actual: 'exists' }]
}

export class Settler {
  readonly #run: Run
  /** By controller and key. */
  readonly #latest: Map<string, ReconcileReport> = new Map()
  readonly #writingPasses: Map<string, [count: number, last: ReconcileReport]> = new Map()

  constructor(run: Run) {
    this.#run = run
  }

  restarted(): void {
    this.#latest.clear()
    this.#writingPasses.clear()
  }

  record(report: ReconcileReport): void {
    const key = `${report.controller} ${formatKey(report.object)}`
    this.#latest.set(key, report)
    if (report.writes.every(({ error }) => error)) return
    this.#writingPasses.set(key, [(this.#writingPasses.get(key)?.[0] ?? 0) + 1, report])
  }

  complaints(): string[] {
    return this.#current()
      .filter(({ result }) => result === 'error' || result === 'stalled')
      .map(({ object, message }) => `${object.kind.kind} ${object.name}: ${message}`)
  }

  async settle(blind: boolean): Promise<void> {
    const run = this.#run
    const { timeout, signal } = run.target
    this.#writingPasses.clear()
    let faults = run.faults
    const patience = new Patience(timeout)
    let [rounds, barren, nudgedAt] = [0, 0, '']
    let [version, checked, checkedAt] = ['', '', 0]
    let activity: string | undefined = 'objects are still changing'
    for (; ; await sleep(POLL)) {
      signal.throwIfAborted()
      await run.starting
      const deadline = patience.deadline(run.faults, run.mirror.version)
      const isLate = performance.now() > deadline
      const [passes, last] = this.#busiest()
      if (last && passes > (isLate ? RUNAWAY_WHEN_LATE : RUNAWAY) + run.faults) throw this.#looping(last, passes)
      if (isLate) {
        const problem = `It did not settle in time: ${activity}. On a slow machine, raise --timeout.`
        throw run.derail(problem, [{ object: 'The run', expected: 'at rest', actual: 'still going' }])
      }
      if (run.life?.running.idle === false) {
        activity = 'the operator is still reconciling'
        continue
      }
      if (faults !== run.faults) {
        ;[faults, rounds, barren] = [run.faults, 0, 0]
        if (this.#nudge(({ result }) => result !== 'requeue')) continue
      }
      const previous = version
      version = run.mirror.version
      if (version !== previous || (version === checked && performance.now() < checkedAt + RECHECK_MOTION)) continue
      activity = await this.#motion()
      ;[checked, checkedAt] = [version, activity ? performance.now() : 0]
      activity ??= await this.#behind(version, blind, deadline)
      if (activity || faults !== run.faults) continue
      barren = version === nudgedAt ? barren + 1 : 0
      nudgedAt = version
      const isDue = ({ result }: ReconcileReport): boolean => barren < (result === 'error' ? BARREN_ROUNDS : 1)
      if (rounds++ === ROUNDS || !this.#nudge(isDue)) return
      activity = 'the operator is still retrying'
    }
  }

  #busiest(): [number, ReconcileReport?] {
    return [...this.#writingPasses.values()].sort(([a], [b]) => b - a)[0] ?? [0]
  }

  #current(): ReconcileReport[] {
    const present = new Set(this.#run.mirror.objects.map(({ object }) => object.metadata.uid))
    return [...this.#latest.values()].filter(({ uid }) => present.has(uid))
  }

  /** Runs now what is planned for later. Says whether anything was. */
  #nudge(isDue: (report: ReconcileReport) => boolean): boolean {
    const { life } = this.#run
    if (!life) return false
    const due = this.#current().filter((each) => each.result !== 'success' && each.nextIn !== undefined && isDue(each))
    for (const loop of [...life.operator.controllers, ...life.operator.watchers])
      for (const { controller, object } of due) if (controller === loop.name) life.running.trigger(loop, object)
    return due.length > 0
  }

  async #motion(): Promise<string | undefined> {
    const objects = this.#run.mirror.objects.map(({ object }) => object as KubeObject)
    const leaving = objects.find(
      ({ kind, metadata }) => kind === 'Namespace' && metadata.deletionTimestamp && !metadata.finalizers,
    )
    if (leaving) return `Namespace ${leaving.metadata.name} is still terminating`
    return motionAmong(this.#run.target.cluster.client, objects)
  }

  /** If the server still holds `version` after the operator has caught up and is idle, that is what it is idle on. */
  async #behind(version: string, blind: boolean, deadline: number): Promise<string | undefined> {
    const run = this.#run
    const { life, starting, mirror } = run
    const isBusy = (): boolean => run.life !== life || run.starting !== starting || life?.running.idle === false
    const confirm = async (): Promise<string | undefined> => {
      if (!blind) await life?.running.catchUp()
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

  #looping({ object, writes }: ReconcileReport, passes: number): Error {
    const { namespace } = this.#run.kit
    const effects = writes.filter(({ error }) => !error).flatMap((write) => effectOf(write, namespace))
    const { label } = identify(object.kind, object, namespace)
    return this.#run.derail(`It never settles: ${passes} passes for ${label} wrote something. The last did this.`, [
      { object: label, expected: 'at rest', actual: 'reconciled without end' },
      ...effects,
    ])
  }
}
