/** The last layer of a stream, below the interceptors: it turns a call into a request and runs it to its end. */
import { Pod } from '../../kinds/core.ts'
import { encodeCall } from '../codec/encode.ts'
import { failed, parseReply } from '../codec/explain.ts'
import { isApiError, type Status } from '../errors.ts'
import type { Exchange } from '../http/connection.ts'
import type { Request } from '../http/request.ts'
import type { Endpoint, Transport } from '../http/transport.ts'
import { abortable, type Signals } from '../http/waiting.ts'
import type { ExecCall, LogCall, PortForwardCall, StreamCall, StreamEnd } from './api.ts'
import { converse, SPDY, V4 } from './channels.ts'
import { refusedStream, targetOf, withRemedy } from './errors.ts'
import { serveLocalPort } from './local-port.ts'

const [STDOUT, STDERR, STATUS] = [1, 2, 3]
const LARGEST_STATUS = 4 << 20
const FOREVER = 2 ** 31 - 1
const UNKNOWN_OUTCOME = '. The command may have run, and may still be running'
/** A port-forward has no half-close, so a pod that waits for the end of its input would hold the connection for ever. */
const LINGER = 10

type Parameters = readonly (readonly [string, string | number | boolean | undefined])[]

function requestOf(call: StreamCall, parameters: Parameters): Request {
  const { namespace, name, subresource, signal, beforeSend } = call
  const query = parameters.flatMap(([key, value]) =>
    value === undefined || value === false ? [] : `${key}=${encodeURIComponent(value)}`,
  )
  const request = encodeCall({ verb: 'get', kind: Pod, namespace, name, subresource, signal, beforeSend }, '')
  return { ...request, target: targetOf(call), lane: 'logs', query: query.join('&') }
}

export async function sendStream(transport: Transport, call: StreamCall): Promise<StreamEnd> {
  const request = requestOf(call, [])
  // An upgrade is a GET on the wire, but whatever refuses writes must refuse it too.
  const isRead = call.subresource === 'log'
  if (call.dryRun && !isRead) return { skipped: true }
  const endpoint = await transport.endpoint(isRead ? request : { ...request, method: 'POST' })
  if (call.subresource === 'exec') return runCommand(endpoint, call)
  if (call.subresource === 'log') await readLog(transport, endpoint, call)
  else if (call.localPort === undefined) await forward(endpoint, call)
  else await serveLocalPort(endpoint, call, (connection) => forward(endpoint, connection))
  return {}
}

async function runCommand(endpoint: Endpoint, call: ExecCall): Promise<StreamEnd> {
  const request = requestOf(call, [
    ...call.command.map((each) => ['command', each] as const),
    ['container', call.container],
    ['stdin', call.input !== undefined],
    ['stdout', true],
    ['stderr', true],
  ])
  let text = ''
  await converse(endpoint, {
    call,
    request,
    // The API server passes both through, so the status is the runtime's own. v4 cannot close stdin.
    protocol: call.input ? SPDY : V4,
    allowsV5: call.allowWebSocket,
    caveat: UNKNOWN_OUTCOME,
    onMessage(channel, data) {
      if (channel === STDOUT || channel === STDERR) return call.onOutput(data, channel === STDOUT ? 'stdout' : 'stderr')
      if (channel === STATUS && text.length < LARGEST_STATUS) text += data.toString()
      return undefined
    },
  })
  if (!text) throw failed(request.target, `the stream ended without an exit status${UNKNOWN_OUTCOME}`)
  const status = parseReply<Status & { status?: string }>(text, request.target)
  if (status.status === 'Success') return { exitCode: 0 }
  const code = status.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message ?? ''
  if (status.reason === 'NonZeroExitCode' && /^-?[1-9]\d*$/.test(code)) return { exitCode: Number(code) }
  throw refusedStream(call, { ...status, code: status.code || 500 })
}

async function forward(endpoint: Endpoint, call: PortForwardCall): Promise<void> {
  const request = requestOf(call, [['ports', call.port]])
  // Each of the two channels starts with the port's number.
  const headers = [2, 2]
  const isOrderly = await converse(endpoint, {
    call,
    request,
    protocol: V4,
    caveat: '',
    linger: LINGER,
    onOpen: () => call.onOpen(),
    onMessage(channel, message) {
      const data = message.subarray(headers[channel])
      headers[channel] = 0
      if (data.length === 0) return undefined
      if (channel === 0) return call.onOutput(data, 'stdout')
      throw refusedStream(call, { code: 500, reason: 'InternalError', message: data.toString() })
    },
  })
  if (!isOrderly) throw failed(request.target, 'the connection was cut')
}

async function readLog(transport: Transport, endpoint: Endpoint, call: LogCall): Promise<void> {
  const { container, follow, previous, tailLines, sinceSeconds, limitBytes, timestamps } = call
  const sinceTime = call.sinceTime?.toISOString().replace(/\.\d+/, '')
  const parameters = { container, follow, previous, tailLines, sinceSeconds, sinceTime, limitBytes, timestamps }
  const request = requestOf(call, Object.entries(parameters))
  const consumer = new AbortController()
  const signals: Signals = [call.signal, consumer.signal, endpoint.closed]
  let exchange: Exchange | undefined
  let delivered: Promise<unknown> = Promise.resolve()
  const data = (chunk: Buffer): void => {
    exchange?.pause()
    const latest = (delivered = delivered.then(() => call.onOutput(chunk, 'stdout')))
    latest.then(
      () => latest === delivered && exchange?.resume(),
      (error: unknown) => consumer.abort(error),
    )
  }
  const quiet = follow ? FOREVER : endpoint.options.requestTimeout
  try {
    await transport.stream({ ...request, signals, quiet }, { start: (started) => (exchange = started), data })
  } catch (error) {
    throw isApiError(error) ? withRemedy(error) : error
  }
  await abortable(delivered, signals)
}
