/** The errors of streams. None quotes a command's arguments, its input or its output, since any may hold a secret. */
import { ConfigError } from '../../resource/errors.ts'
import { cannot, refusal } from '../codec/explain.ts'
import { hide } from '../codec/redact.ts'
import type { ApiError, RequestTarget, Status } from '../errors.ts'
import type { ExecResult, StreamCall } from './api.ts'

/** What the API server says when it has allowed a stream, and the pod's Node has no address to dial. */
export const NO_ADDRESS: string = 'no preferred addresses found'

/**
 * A command exited with a code other than 0. Its output is not printed with the error, so that it reaches no log.
 *
 * @example
 * ```ts
 * try {
 *   await pods.exec('web-0', ['nginx', '-t'])
 * } catch (error) {
 *   if (error instanceof ExitError && error.stderr.includes('unknown directive'))
 *     throw new TerminalError('The configuration is invalid.')
 *   throw error
 * }
 * ```
 */
export class ExitError extends Error {
  override readonly name: string = 'ExitError'
  readonly exitCode: number
  readonly #result: ExecResult

  constructor(message: string, result: ExecResult) {
    super(message)
    this.exitCode = result.exitCode
    this.#result = result
  }

  /** What the command wrote to its standard output. */
  get stdout(): string {
    return this.#result.stdout
  }

  /** What the command wrote to its standard error. */
  get stderr(): string {
    return this.#result.stderr
  }
}

export function targetOf({
  subresource,
  namespace,
  name,
}: Pick<StreamCall, 'subresource' | 'namespace' | 'name'>): RequestTarget {
  return { verb: subresource === 'log' ? 'get' : 'open', resource: `pods/${subresource}`, namespace, name }
}

export function badCall(target: RequestTarget, problem: string): ConfigError {
  return new ConfigError(`${cannot(target)}: ${problem}.`)
}

/** A command's first word, unless it looks like a whole command line. */
export function programOf([program = '']: readonly string[]): string | undefined {
  return /^[\w./+-]{1,100}$/.test(program) ? program : undefined
}

/** Shorter arguments, such as `-c`, hide nothing worth having. */
const SHORTEST_HIDDEN = 4

/** The server, the runtime and admission policies may each quote the command: as it is, as a Go string or in a URL. */
function withoutArguments(text: string, command: readonly string[]): string {
  const hidden = command
    .slice(programOf(command) ? 1 : 0)
    .filter(({ length }) => length >= SHORTEST_HIDDEN)
    .flatMap((each) => [each, JSON.stringify(each).slice(1, -1), ...each.split('=').slice(1)])
    .sort((a, b) => b.length - a.length)
  return hidden.reduce(hide, text.replace(/\bcommand=[^\s"]*/g, 'command=[hidden]'))
}

export function refusedStream(
  call: StreamCall,
  status: Status & { code: number },
  redact: (text: string) => string = (text) => text,
): ApiError {
  const command = call.subresource === 'exec' ? call.command : []
  // With a name in the details, a 404 is not explained as a missing CRD.
  const named = { ...status, details: { name: call.name, ...status.details } }
  return withRemedy(refusal(targetOf(call), named, (text) => withoutArguments(redact(text), command)))
}

export function withRemedy(error: ApiError): ApiError {
  if (error.message.includes(NO_ADDRESS))
    error.message +=
      " The pod's Node has no address. If it is the simulated node, no container runs there: " +
      'in a test, script the answer with t.node.onExec, onLogs or onPortForward.'
  return error
}
