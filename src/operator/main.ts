import { ConfigError } from '../resource/errors.ts'
import { ignoreErrors } from '../telemetry/create-logger.ts'
import type { OperatorDeclaration } from './declaration.ts'
import { parseFlags, usage } from './flags.ts'
import { heapLimitProblem } from './heap-limit.ts'
import { helpWithSettings, settingFlags } from './services.ts'
import { outputOf, startOperator } from './start.ts'

/** How long the exit waits for the log to drain. A pipe that nobody reads never does. */
const DRAIN_TIMEOUT = 1000

/** Runs an operator as the whole process: flags, signals and the exit code. */
export async function runStandalone(operator: OperatorDeclaration, argv: readonly string[]): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) ignoreErrors(stream)
  try {
    const options = parseFlags(argv, process.env, settingFlags(operator))
    if (options === 'help') return void process.stdout.write(usage(operator.name, helpWithSettings(operator)))
    const output = outputOf(operator, options)
    const { log } = output
    const heapProblem = heapLimitProblem(process.env, process.constrainedMemory())
    if (heapProblem) log.warn(heapProblem)
    const starting = startOperator(operator, { ...options, wholeProcess: true }, output)
    let signalledAt: number | undefined
    for (const signal of ['SIGTERM', 'SIGINT'] as const)
      process.on(signal, () => {
        // Under npm one Ctrl-C arrives twice, from the terminal and from npm.
        if (signalledAt !== undefined) return performance.now() - signalledAt > 1000 ? process.exit(1) : undefined
        signalledAt = performance.now()
        log.info(`Stopping on ${signal}.`)
        starting.then((running) => running.stop()).catch(() => {})
      })
    // One handler's forgotten `await` must not stop the work on every other object.
    process.on('unhandledRejection', (error) => {
      // Not its message: outside its reconcile, a Secret's value that is a plain word would not be masked.
      const frames = error instanceof Error ? error.stack?.match(/^ {4}at .*/gm) : undefined
      log.error(
        { type: error instanceof Error ? error.name : typeof error, stack: frames?.join('\n') },
        'A promise that nothing awaits was rejected.',
      )
    })
    // Node would print the error with all its fields, unmasked.
    process.on('uncaughtException', (error) => {
      log.error({ err: error }, 'An exception was not caught.')
      // A listener of the author's may mean to carry on.
      if (process.listenerCount('uncaughtException') === 1) process.exit(1)
    })
    const { stopped } = await starting
    await stopped
    log.info('Stopped.')
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    process.stderr.write(`${error.message}\n`)
    process.exitCode = 1
  }
  // A handler may have left a timer or a socket behind. The empty write lets the log drain first.
  process.stderr.write('', () => process.exit())
  setTimeout(() => process.exit(), DRAIN_TIMEOUT)
}
