import { ConfigError } from '../resource/errors.ts'
import { Masker } from '../resource/secrets.ts'
import type { OperatorDeclaration } from './declaration.ts'
import { parseFlags, usage } from './flags.ts'
import { loggerOf, startOperator } from './start.ts'

/** Runs an operator as the whole process: flags, signals and the exit code. */
export async function runStandalone(operator: OperatorDeclaration, argv: readonly string[]): Promise<void> {
  try {
    const options = parseFlags(argv, process.env)
    if (options === 'help') return void process.stdout.write(usage(operator.name))
    const log = loggerOf(options, new Masker())
    const starting = startOperator(operator, { ...options, log })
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
      // Not its message: no pass is at hand to mask Secret values in it.
      const frames = error instanceof Error ? error.stack?.match(/^ {4}at .*/gm) : undefined
      log.error(
        { type: error instanceof Error ? error.name : typeof error, stack: frames?.join('\n') },
        'A promise that nothing awaits was rejected.',
      )
    })
    await (
      await starting
    ).stopped
    log.info('Stopped.')
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    process.stderr.write(`${error.message}\n`)
    process.exitCode = 1
  }
  // A handler may have left a timer or a socket behind. The empty write lets the log drain first.
  process.stderr.write('', () => process.exit())
}
