/**
 * Exec, logs and port-forward on a client. They are no methods of the client itself, so that a program which does not
 * use them has neither this folder nor the WebSocket library in its bundle.
 */
import type { Duplex } from 'node:stream'
import type { Client } from '../api.ts'
import { cannot } from '../codec/explain.ts'
import type { RequestTarget } from '../errors.ts'
import { onAbort, type Signals, throwIfAborted } from '../http/waiting.ts'
import type { StoreKey } from '../store-types.ts'
import type { ExecOptions, ExecResult, LogCall, LogOptions, Pods, PortListener, StreamCall, StreamEnd } from './api.ts'
import { bridge } from './bridge.ts'
import { badCall, ExitError, programOf, targetOf } from './errors.ts'
import { sendStream } from './send.ts'

const MAX_OUTPUT = 16 << 20
const NEWLINE = 10

/** The options of {@link createPods}. */
export interface PodsOptions {
  /** The namespace of a pod that is given by name alone. Default: the client's. */
  readonly namespace?: string
  /** Makes the error for a use of what a dry run has skipped. @internal */
  readonly notRun?: (message: string) => Error
}

/**
 * Exec, logs and port-forward, with a client's credentials, interceptors and signal. A handler has them as `pods`.
 *
 * @example
 * ```ts
 * const pods = createPods(await connect(), { namespace: 'shop' })
 * const { stdout } = await pods.exec('web-0', ['nginx', '-T'])
 * ```
 */
export function createPods(client: Client, defaults: PodsOptions = {}): Pods {
  const { notRun = (message) => new Error(message) } = defaults
  const place = <S extends StreamCall['subresource']>(
    subresource: S,
    pod: StoreKey,
  ): { subresource: S; namespace: string; name: string } => {
    const { name, namespace } = typeof pod === 'string' ? { name: pod, namespace: undefined } : pod
    return { subresource, name, namespace: namespace || defaults.namespace || client.namespace }
  }

  /** A caller's signal adds to the client's, so that no stream outlives a reconcile's timeout or its Lease. */
  async function run(call: StreamCall, own: Signals): Promise<StreamEnd> {
    const [signals, any] = [[client.signal, ...own], new AbortController()]
    throwIfAborted(signals)
    const stopListening = onAbort(signals, (reason) => any.abort(reason))
    return client.stream({ ...call, signal: any.signal }, sendStream).finally(stopListening)
  }

  async function exec(pod: StoreKey, command: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    const { container, stdin, allowWebSocket, check = true, onStdout, signal } = options
    const where = place('exec', pod)
    const target = targetOf(where)
    checkCommand(target, command)
    const fits = onStdout
      ? limiter(target, options, 'the standard error', 'have the command print less')
      : limiter(target, options, 'the output', 'take it with "onStdout"')
    const kept = { stdout: [] as Buffer[], stderr: [] as Buffer[] }
    let size = 0
    const onOutput = (chunk: Buffer, channel: keyof typeof kept): unknown => {
      if (onStdout && channel === 'stdout') return onStdout(chunk)
      fits((size += chunk.length))
      return kept[channel].push(chunk)
    }
    const input = stdin === undefined ? undefined : bytesOf(target, stdin)
    const { exitCode, skipped } = await run(
      { ...where, container, command: [...command], input, allowWebSocket, onOutput },
      [signal],
    )
    const what = `${programOf(command) ?? 'the command'} in pod "${where.namespace}/${where.name}"`
    if (skipped) {
      const unknown = (): never => {
        throw notRun(`A dry run does not run ${what}, so what depends on its result is not known.`)
      }
      if (onStdout) unknown()
      // A handler that only runs the command goes on. One that reads its result must not decide on an invented one.
      const members = {
        exitCode: { get: check ? () => 0 : unknown },
        stdout: { get: unknown },
        stderr: { get: unknown },
      }
      return Object.defineProperties({ exitCode: 0, stdout: '', stderr: '' }, members)
    }
    if (exitCode === undefined) throw new Error(`${cannot(target)}: an interceptor answered with no exit code.`)
    const result = {
      exitCode,
      stdout: Buffer.concat(kept.stdout).toString(),
      stderr: Buffer.concat(kept.stderr).toString(),
    }
    if (exitCode === 0 || !check) return result
    throw new ExitError(
      `Running ${what} failed with exit code ${exitCode}. Its output is in the error's "stderr".`,
      result,
    )
  }

  function logCall(pod: StoreKey, options: LogOptions, follow: boolean): Omit<LogCall, 'onOutput'> {
    const { container, previous, tailLines, sinceSeconds, sinceTime, limitBytes, timestamps } = options
    const where = place('log', pod)
    if (sinceTime !== undefined && !(sinceTime instanceof Date && Number.isFinite(sinceTime.getTime())))
      throw badCall(targetOf(where), '"sinceTime" must be a valid Date')
    return { ...where, follow, container, previous, tailLines, sinceSeconds, sinceTime, limitBytes, timestamps }
  }

  async function logs(pod: StoreKey, options: LogOptions = {}): Promise<string> {
    const call = logCall(pod, options, false)
    const fits = limiter(targetOf(call), options, 'the log', 'ask for less with "tailLines" or "limitBytes"')
    const chunks: Buffer[] = []
    let size = 0
    await run({ ...call, onOutput: (chunk) => (fits((size += chunk.length)), chunks.push(chunk)) }, [options.signal])
    return Buffer.concat(chunks).toString()
  }

  async function* followLogs(pod: StoreKey, options: LogOptions = {}): AsyncIterable<string> {
    const call = logCall(pod, options, true)
    const fits = limiter(targetOf(call), options, 'a line of the log', 'have the container write shorter lines')
    const stream = bridge(({ onOutput, signal }) => run({ ...call, onOutput }, [options.signal, signal]))
    let [parts, size] = [[] as Buffer[], 0]
    for await (const chunk of stream as AsyncIterable<Buffer>)
      for (let start = 0; start < chunk.length;) {
        const found = chunk.indexOf(NEWLINE, start)
        const end = found < 0 ? chunk.length : found
        fits((size += end - start))
        parts.push(chunk.subarray(start, end))
        start = end + 1
        if (found < 0) break
        yield Buffer.concat(parts).toString()
        ;[parts, size] = [[], 0]
      }
    if (size > 0) yield Buffer.concat(parts).toString()
  }

  const forwarded = (where: { namespace: string; name: string }, port: number) => (end: StreamEnd) => {
    if (!end.skipped) return
    const what = `port ${port} of pod "${where.namespace}/${where.name}"`
    throw notRun(`A dry run does not connect to ${what}, so what depends on it is not known.`)
  }

  const portForward: Pods['portForward'] = (pod, port, options = {}) =>
    new Promise<Duplex>((resolve, reject) => {
      const where = place('portforward', pod)
      checkPort(targetOf(where), 'the port', port, 1)
      const onOpen = (): void => resolve(socket)
      const socket = bridge(async ({ signal, ...pipes }) => {
        // An interceptor that answers by itself must not call back before `socket` has its value.
        await Promise.resolve()
        await run({ ...where, ...pipes, port, onOpen }, [options.signal, signal]).then(forwarded(where, port))
        onOpen()
      })
      socket.once('error', reject)
    })

  const listen: Pods['listen'] = (pod, port, { localPort = 0, signal } = {}) =>
    new Promise<PortListener>((resolve, reject) => {
      const where = place('portforward', pod)
      checkPort(targetOf(where), 'the port', port, 1)
      checkPort(targetOf(where), '"localPort"', localPort, 0)
      const closing = new AbortController()
      const close = (): Promise<void> => (closing.abort(new Error('The listener was closed.')), ended)
      const onOpen = (bound = localPort): void =>
        resolve({ host: '127.0.0.1', port: bound, close, [Symbol.asyncDispose]: close })
      const ended = run({ ...where, port, localPort, onOpen, onOutput() {} }, [signal, closing.signal])
        .then(forwarded(where, port))
        .then(() => onOpen(), reject)
    })

  return { exec, logs, followLogs, portForward, listen }
}

function checkCommand(target: RequestTarget, command: readonly string[]): void {
  if (!Array.isArray(command) || !command[0])
    throw badCall(target, 'give the command as an array of a program and its arguments, such as ["ls", "-l"]')
  const bad = command.findIndex((each) => typeof each !== 'string' || /[\0\p{Surrogate}]/u.test(each))
  if (bad >= 0) throw badCall(target, `item ${bad} of the command must be a string of valid Unicode with no NUL`)
}

function checkPort(target: RequestTarget, what: string, port: number, lowest: number): void {
  if (!Number.isInteger(port) || port < lowest || port > 65_535)
    throw badCall(target, `${what} must be a whole number from ${lowest} to 65535`)
}

/** Gives a function that throws for a size above `maxOutputBytes`. */
function limiter(
  target: RequestTarget,
  { maxOutputBytes = MAX_OUTPUT }: { readonly maxOutputBytes?: number },
  what: string,
  remedy: string,
): (size: number) => void {
  if (!(maxOutputBytes >= 0)) throw badCall(target, '"maxOutputBytes" must be a number of 0 or more')
  return (size) => {
    if (size <= maxOutputBytes) return
    throw new RangeError(
      `${cannot(target)}: ${what} is larger than ${maxOutputBytes} bytes, so the stream was cut. Raise "maxOutputBytes", or ${remedy}.`,
    )
  }
}

function bytesOf(target: RequestTarget, stdin: NonNullable<ExecOptions['stdin']>): AsyncIterable<Uint8Array> {
  const isChunk = (value: unknown): value is string | Uint8Array =>
    typeof value === 'string' || value instanceof Uint8Array
  const refused = (): Error => badCall(target, '"stdin" must be a string, bytes, or an async iterable of those')
  if (!isChunk(stdin) && !(Symbol.asyncIterator in Object(stdin))) throw refused()
  return (async function* () {
    for await (const chunk of isChunk(stdin) ? [stdin] : stdin) {
      if (!isChunk(chunk)) throw refused()
      yield typeof chunk === 'string' ? Buffer.from(chunk) : chunk
    }
  })()
}
