/** What all commands share: an expected failure gives one message, no stack trace, and a non-zero exit. */
import { type Command, CommanderError } from 'commander'
import { messageOf } from '../resource/errors.ts'
import { note, paint, surviveClosedPipes } from './output.ts'

const failureCodes = new WeakMap<Command, number>()

/** Sets a command's exit code for failures, wrong flags included. The default is 1. */
export function failsWith(command: Command, code: number): Command {
  failureCodes.set(command, code)
  return command
}

/** A failure as a person should see it. Only a bug gets a stack trace. */
export function describeFailure(error: unknown): string {
  if (!(error instanceof Error)) return messageOf(error)
  // Errors are told apart by name, because a project may bring its own copy of these classes.
  const expected = ['ConfigError', 'ApiError', 'ConnectionError'].includes(error.name) || 'syscall' in error
  return expected ? error.message : (error.stack ?? error.message)
}

/** Runs the command that `args` names. A command reports a finding by setting `process.exitCode`. */
export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  surviveClosedPipes()
  let failureCode = 1
  program.hook('preSubcommand', (_, command) => {
    failureCode = failureCodes.get(command) ?? 1
  })
  try {
    await program.parseAsync(args, { from: 'user' })
  } catch (error) {
    if (!(error instanceof CommanderError)) note(`${paint('red', 'error:', process.stderr)} ${describeFailure(error)}`)
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : failureCode
  }
  // An author's module may have opened a timer or a socket on import, which must not keep a finished command alive.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))))
  process.exit()
}
