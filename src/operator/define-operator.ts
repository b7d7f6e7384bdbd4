import { ConfigError } from '../resource/errors.ts'
import { resourceName } from '../resource/kind.ts'
import { isDnsLabel } from '../resource/names.ts'
import { marksOf } from '../controller/api/marks.ts'
import type { OperatorDeclaration, OperatorOptions } from './declaration.ts'
import { repeatedFlag } from './flags.ts'
import { runStandalone } from './main.ts'
import type { RunningOperator, StartOptions } from './options.ts'
import { checkKinds } from './own-kinds.ts'
import { settingFlags } from './services.ts'
import { startOperator } from './start.ts'

/** A declared operator. Export it as the default of `src/operator.ts`. */
export interface Operator extends OperatorDeclaration {
  /**
   * Runs the operator inside your own program. It installs no signal handlers, never exits the process and keeps no
   * global state. It resolves once its servers listen, even if the API server is down. To wait for that too, call
   * `ready()`.
   *
   * @example
   * ```ts
   * const running = await operator.start({ namespaces: ['shop'], metricsBindAddress: ':8080' })
   * await running.ready()
   * ```
   */
  start(options?: StartOptions): Promise<RunningOperator>
  /**
   * Runs the operator as the whole process: it reads the command-line flags, and runs until it gets a signal. A built
   * operator does only this.
   *
   * @example
   * ```ts
   * await operator.main(['--namespace', 'shop', '--leader-elect'])
   * ```
   */
  main(argv?: readonly string[]): Promise<void>
}

/** Leaves room for `-controller-manager-metrics` and the like in a Service's name. */
const LONGEST_NAME = 36

/**
 * Declares an operator: the controllers, watchers, webhooks and tasks that run and are installed together. Nothing runs
 * until `start` or `main` is called.
 *
 * @example
 * ```ts
 * export default defineOperator({ name: 'sites', controllers: [sites] })
 * ```
 */
export function defineOperator(options: OperatorOptions): Operator {
  const { name, controllers = [], watchers = [], webhooks = [] } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define operator ${JSON.stringify(name)}: ${problem}.`)
  }
  if (!isDnsLabel(name) || name.length > LONGEST_NAME)
    refuse(`its name must be up to ${LONGEST_NAME} lower-case letters, digits and dashes, starting with a letter`)
  const { publicSecretKeys = [] } = options
  if (!Array.isArray(publicSecretKeys) || publicSecretKeys.some((key) => typeof key !== 'string'))
    refuse(`"publicSecretKeys" must be a list of keys, such as ['username']`)
  const loops = [...controllers, ...watchers]
  for (const [i, loop] of loops.entries())
    for (const other of loops.slice(0, i)) {
      const shared = marksOf(name, loop).names.find((each) => marksOf(name, other).names.includes(each))
      if (shared) refuse(`two of its controllers or watchers are named "${shared}". Give one a "name"`)
      if (resourceName(other.kind) !== resourceName(loop.kind)) continue
      const pair = `"${other.name}" and "${loop.name}"`
      if (marksOf(name, other).finalizer === marksOf(name, loop).finalizer)
        refuse(`${pair} share a finalizer. Give each its own`)
      if (
        [other, loop].every((each) => each.conditions) &&
        ![other, loop].every((each) => each.labels ?? each.fields ?? each.namespaces)
      )
        refuse(`${pair} both set "conditions". Keep it on one, or give them filters that do not overlap`)
    }
  const declaration = { ...options, controllers, watchers, webhooks }
  checkKinds(declaration)
  const flag = repeatedFlag(settingFlags(declaration))
  if (flag) refuse(`a setting would be the flag --${flag}, which is taken. Rename the setting or its service`)
  const task = options.tasks?.find((each, i, all) => all.findIndex((other) => other.name === each.name) < i)
  if (task) refuse(`two of its tasks are named "${task.name}"`)
  return {
    ...declaration,
    start: (startOptions = {}) => startOperator(declaration, startOptions),
    main: (argv = process.argv.slice(2)) => runStandalone(declaration, argv),
  }
}
