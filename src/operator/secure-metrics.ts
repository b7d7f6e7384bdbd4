/**
 * Serves metrics over TLS to callers whom the API server knows and allows to `get` the path.
 * If it cannot be asked, nobody new gets in.
 */
import { createHash } from 'node:crypto'
import type { IncomingMessage, RequestListener } from 'node:http'
import { createServer, type Server } from 'node:https'
import { issueIdentity, readIdentity, renewalTime, type ServingCertificate } from '../webhook/certificates/identity.ts'
import type { Client } from '../client/api.ts'
import { SubjectAccessReview, TokenReview } from '../kinds/access.ts'
import { messageOf } from '../resource/errors.ts'
import type { Logger } from '../telemetry/logger.ts'

export interface SecureMetricsOptions {
  readonly client: Client
  readonly log: Logger
  readonly operator: string
  /** A folder with `tls.crt` and `tls.key`, read again as they change. Default: a certificate that nobody vouches for. */
  readonly certPath?: string
}

const ANSWERS = {
  200: '',
  401: 'Send a valid bearer token.',
  403: 'This user may not get this path. Bind it to the metrics-reader ClusterRole.',
  429: 'Too many tokens are being checked. Try again.',
  503: 'The operator cannot check tokens now. Its log says why.',
} as const
type StatusCode = keyof typeof ANSWERS

const ALLOWED_FOR = 60_000
const REFUSED_FOR = 2000
const MOST_REMEMBERED = 1000
/** Anyone can send tokens, and their reviews must not take the request slots that reconciles need. */
const MOST_AT_ONCE = 8

/** A server that is not listening yet. Closing it releases everything. */
export async function secureMetrics(options: SecureMetricsOptions, listener: RequestListener): Promise<Server> {
  const { log, operator, certPath } = options
  const load = async (current?: ServingCertificate): Promise<ServingCertificate> => {
    if (certPath) return readIdentity(certPath)
    return current && Date.now() < renewalTime(current) ? current : issueIdentity(operator, ['localhost', '127.0.0.1'])
  }
  let identity = await load()
  const authorize = authorizer(options)
  const server = createServer({ cert: identity.cert, key: identity.key, handshakeTimeout: 10_000 })
  server.on('request', (request, response) => {
    void authorize(request).then((code) => {
      if (code === 200) return listener(request, response)
      if (code === 401) response.setHeader('www-authenticate', 'Bearer')
      response.writeHead(code, { 'content-type': 'text/plain' }).end(`${ANSWERS[code]}\n`)
    })
  })

  let failing = false
  const reload = async (): Promise<void> => {
    try {
      const next = await load(identity)
      if (next.cert !== identity.cert) server.setSecureContext({ cert: next.cert, key: next.key })
      identity = next
      failing = false
    } catch (error) {
      if (!failing) log.warn(`Keeping the metrics certificate: ${messageOf(error)}`)
      failing = true
    }
  }
  server.once('listening', () => {
    const timer = setInterval(() => void reload(), 5000).unref()
    server.once('close', () => clearInterval(timer))
  })
  return server
}

function authorizer({ client, log }: SecureMetricsOptions): (request: IncomingMessage) => Promise<StatusCode> {
  const remembered = new Map<string, { code: Promise<StatusCode>; until: number }>()
  let running = 0
  let failing = false

  return async (request) => {
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1]
    if (!token) return 401
    const [path = '/'] = (request.url ?? '/').split('?')
    const key = createHash('sha256').update(`${token} ${path}`).digest('base64')
    const known = remembered.get(key)
    if (known && performance.now() < known.until) return known.code
    if (running >= MOST_AT_ONCE) return 429

    running++
    const code = review(client, token, path).catch((error: unknown): StatusCode => {
      if (!failing) log.error(`Cannot check who is asking for metrics: ${messageOf(error)}`)
      return 503
    })
    const entry = { code, until: Infinity }
    remembered.delete(key)
    remembered.set(key, entry)
    if (remembered.size > MOST_REMEMBERED) remembered.delete(remembered.keys().next().value ?? key)
    const outcome = await code
    running--
    failing = outcome === 503
    entry.until = performance.now() + (outcome === 200 ? ALLOWED_FOR : REFUSED_FOR)
    return outcome
  }
}

async function review(client: Client, token: string, path: string): Promise<StatusCode> {
  const options = { signal: AbortSignal.timeout(8000) }
  const { status: who } = await client.create(TokenReview, { spec: { token } }, options)
  if (!who?.authenticated || !who.user) return 401
  const { username: user, uid, groups, extra } = who.user
  const spec = { user, uid, groups, extra, nonResourceAttributes: { path, verb: 'get' } }
  const { status } = await client.create(SubjectAccessReview, { spec }, options)
  return status?.allowed ? 200 : 403
}
