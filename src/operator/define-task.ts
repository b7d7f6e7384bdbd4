import { milliseconds } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'
import { isDnsLabel } from '../resource/names.ts'
import type { NoServices, Uses } from '../services/service.ts'
import { runTasks } from './run-tasks.ts'
import type { Task, TaskOptions } from './task.ts'

/**
 * Declares work that belongs to no object, and that only one replica may do at a time. List it in the operator's `tasks`.
 *
 * @example
 * ```ts
 * const sweep = defineTask({
 *   name: 'sweep',
 *   uses: { storage },
 *   every: '1h',
 *   run: ({ services, signal }) => services.storage.dropExpired(signal),
 * })
 * ```
 */
export function defineTask<Used extends Uses = NoServices>(options: TaskOptions<Used>): Task {
  const { name, every } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define task ${JSON.stringify(name)}: ${problem}.`)
  }
  if (typeof name !== 'string' || !isDnsLabel(name))
    refuse('its name must be up to 63 lower-case letters, digits and dashes')
  if (typeof options.run !== 'function') refuse('it needs a run function')
  if (every !== undefined && milliseconds(every) === 0) refuse('every must be above zero, or left out')
  return { ...options, runAll: runTasks }
}
