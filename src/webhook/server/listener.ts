/** The HTTP side of the webhooks. Whatever arrives gets a prompt answer, and never stops the server. */
import type { IncomingMessage, RequestListener } from 'node:http'
import { messageOf } from '../../resource/errors.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { BadReview, type Endpoint, exactStringify, requestOf } from './review.ts'
import { startAtZero, type WebhookMetrics } from './metrics.ts'

export function reviewListener(endpoints: readonly Endpoint[], metrics: WebhookMetrics, log: Logger): RequestListener {
  for (const { path } of endpoints) startAtZero(metrics, path)
  return (request, response) => {
    const send = (code: number, body: string): void => {
      const type = code === 200 ? 'application/json' : 'text/plain; charset=utf-8'
      response.writeHead(code, { 'content-type': type, ...(code === 405 && { allow: 'POST' }) }).end(body)
    }
    const [path = '', query] = (request.url ?? '').split('?')
    // A tunnel or an ingress may leave the URL's own prefix in front.
    const endpoint = endpoints.find((each) => path.endsWith(each.path))
    if (!endpoint) return send(404, 'No webhook is served here. Run `setpoint generate` and apply the manifests.\n')

    const webhook = endpoint.path
    const hungUp = new AbortController()
    response.once('close', () => {
      if (!response.writableEnded) hungUp.abort(new Error('the API server hung up'))
    })
    const timeoutSeconds = Number(/(?:^|&)timeout=(\d+)s/.exec(query ?? '')?.[1]) || undefined
    const stopTimer = metrics.latency.startTimer({ webhook })
    const finish = (code: number, body: string): void => {
      stopTimer()
      metrics.inFlight.dec({ webhook })
      metrics.requests.inc({ webhook, code })
      send(code, body)
    }
    metrics.inFlight.inc({ webhook })
    answer(endpoint, request, timeoutSeconds, hungUp.signal).then(
      (body) => finish(200, body),
      (error: unknown) => {
        const isBad = error instanceof BadReview
        log[isBad ? 'debug' : 'error']({ webhook }, `Cannot answer a review: ${messageOf(error)}`)
        finish(isBad ? error.code : 500, `${messageOf(error)}\n`)
      },
    )
  }
}

async function answer(
  endpoint: Endpoint,
  message: IncomingMessage,
  timeoutSeconds: number | undefined,
  signal: AbortSignal,
): Promise<string> {
  if (message.method !== 'POST') throw new BadReview('Send reviews with POST.', 405)
  if (!/^application\/json\s*(;|$)/i.test(message.headers['content-type'] ?? ''))
    throw new BadReview('Send reviews as application/json.', 415)
  const text = await readBody(message, endpoint.maxBytes)
  const request = requestOf(text, endpoint)
  const stringify = exactStringify(text)
  const response = await endpoint.answer({ request, stringify, timeoutSeconds, signal })
  return stringify({
    apiVersion: endpoint.apiVersion,
    kind: endpoint.kind,
    response: { uid: request.uid, ...response },
  })
}

/** The rest of a body that is too large is read and dropped, since closing on its sender would hide the answer. */
function readBody(message: IncomingMessage, maxBytes: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new BadReview(`The review is larger than ${maxBytes / 2 ** 20} MiB.`, 413))
    if (Number(message.headers['content-length']) > maxBytes) return refuse()
    const chunks: Buffer[] = []
    let size = 0
    message.on('data', (chunk: Buffer) => {
      size += chunk.length
      if (size <= maxBytes) chunks.push(chunk)
      else if (chunks.splice(0).length > 0) refuse()
    })
    message.once('end', () => resolve(Buffer.concat(chunks.splice(0)).toString()))
    message.once('error', () => reject(new BadReview('The body was cut short.')))
  })
}
