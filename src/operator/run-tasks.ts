/**
 * Runs each task on one replica at a time.
 *
 * A task holds a guard of the elector as a reconcile does, under a key of its own. So with shards it belongs to exactly
 * one slot, and that slot's Lease is not handed over until the task has returned.
 */
import { once, setMaxListeners } from 'node:events'
import { Counter, Gauge } from 'prom-client'
import { WriteGuard } from '../controller/reconcile/interceptors.ts'
import type { LeaseGuard } from '../lease/elector.ts'
import { backoff } from '../resource/backoff.ts'
import { realClock, sleep } from '../resource/clock.ts'
import { parseDuration } from '../resource/duration.ts'
import { fullMessageOf } from '../resource/errors.ts'
import { usedBy, valuesOf } from '../services/uses.ts'
import type { Task, TaskHost } from './task.ts'

/** How often a replica asks its own elector whether a task is now its to run. That sends no request. */
const STANDBY_TICK = 250
const RETRY_DELAYS = [100, 60_000] as const
/** A task that has run for this long before it fails starts its backoff afresh. */
const HEALTHY_AFTER = 60_000

/** @returns A function that signals every task, and resolves when all have returned. */
export function runTasks(tasks: readonly Task[], host: TaskHost): () => Promise<void> {
  const { elector, services, registry, clock = realClock } = host
  const metric = { labelNames: ['name'], registers: [registry] }
  const active = new Gauge({
    name: 'setpoint_task_active',
    help: 'Whether this replica is the one that runs a task: 1 if so, else 0.',
    ...metric,
  })
  const errors = new Counter({ name: 'setpoint_task_errors_total', help: 'Runs of a task that threw.', ...metric })
  const stopping = new AbortController()
  setMaxListeners(0, stopping.signal)
  const stopped = once(stopping.signal, 'abort')

  /** Resolves when `term` has fired and the task has returned, and rejects if the task throws. */
  async function runUntilError(task: Task, guard: LeaseGuard, term: AbortSignal, succeeded: () => void): Promise<void> {
    const { signal, end } = following(term)
    const writes = new WriteGuard(() => guard.check())
    const context = {
      services: valuesOf(task.uses, services),
      client: host.client.intercept(writes, { signal }),
      signal,
      log: host.log.child({ task: task.name }),
      now: () => new Date(clock.wall()),
    }
    try {
      while (!signal.aborted) {
        if (task.every !== undefined) host.busy.add(task)
        await task.run(context)
        host.busy.delete(task)
        succeeded()
        if (task.every !== undefined) await sleep(clock, parseDuration(task.every), signal)
        // It may have left timers or listeners that work until the signal fires.
        else if (!signal.aborted) await once(signal, 'abort')
      }
    } finally {
      host.busy.delete(task)
      end(new Error('The task has failed.'))
      await writes.close()
    }
  }

  async function lead(task: Task, guard: LeaseGuard): Promise<void> {
    const { name } = task
    const { signal, end } = following(guard.signal, stopping.signal)
    let failures = 0
    while (!signal.aborted) {
      const began = performance.now()
      try {
        await runUntilError(task, guard, signal, () => (failures = 0))
      } catch (error) {
        if (signal.aborted) break
        failures = performance.now() - began > HEALTHY_AFTER ? 1 : failures + 1
        errors.inc({ name })
        host.log.error(
          { task: name, failures, stack: error instanceof Error ? error.stack : undefined },
          `The task failed, and will be run again: ${fullMessageOf(error)}`,
        )
        await sleep(realClock, backoff(failures, ...RETRY_DELAYS), signal)
      }
    }
    end()
  }

  async function standBy(task: Task): Promise<void> {
    const { name } = task
    active.set({ name }, 0)
    errors.inc({ name }, 0)
    await Promise.race([services.started(usedBy(task)), stopped])
    while (!stopping.signal.aborted) {
      const guard = elector.enter(`task:${name}`)
      if (guard) {
        active.set({ name }, 1)
        await lead(task, guard).finally(() => guard.release())
        active.set({ name }, 0)
      }
      await sleep(realClock, STANDBY_TICK, stopping.signal)
    }
  }

  const running = Promise.all(tasks.map(standBy))
  return async () => {
    stopping.abort(new Error('The operator is stopping.'))
    await running
  }
}

/** A signal that fires with the first of `sources`, or on `end`. It then leaves no listener on them. */
function following(...sources: AbortSignal[]): { signal: AbortSignal; end(reason?: unknown): void } {
  const controller = new AbortController()
  const follow = (): void => end(sources.find(({ aborted }) => aborted)?.reason)
  const end = (reason?: unknown): void => {
    for (const source of sources) source.removeEventListener('abort', follow)
    controller.abort(reason)
  }
  setMaxListeners(0, controller.signal)
  for (const source of sources) source.addEventListener('abort', follow)
  if (sources.some(({ aborted }) => aborted)) follow()
  return { signal: controller.signal, end }
}
