/** HTTP downloads that follow redirects and obey `HTTPS_PROXY` and `NO_PROXY`, which Node's `fetch` ignores. */
import { once } from 'node:events'
import { get, type IncomingMessage } from 'node:http'
import { printable } from '../client/config/access.ts'
import { chooseProxy } from '../client/config/proxy-rules.ts'
import { dial } from '../client/http/dial.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'

const MOST_REDIRECTS = 10
const SILENCE = 60_000

export interface RequestOptions {
  readonly env: NodeJS.ProcessEnv
  readonly signal?: AbortSignal
}

/** Gives the reply at `url` to `read`. Whatever fails, the error names the URL and the cause. */
export async function download<T>(
  url: string,
  options: RequestOptions,
  read: (response: IncomingMessage) => Promise<T>,
): Promise<T> {
  try {
    let target = new URL(url)
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const response = await request(target, options)
      const { statusCode = 0, headers } = response
      if (statusCode === 200) return await read(response).finally(() => response.destroy())
      response.destroy()
      if (statusCode < 300 || statusCode >= 400 || !headers.location) throw new Error(`HTTP ${statusCode}`)
      const next = new URL(headers.location, target)
      // The checksums are downloaded too, so only TLS vouches for them.
      if (target.protocol === 'https:' && next.protocol !== 'https:')
        throw new Error(`it redirects to ${printable(next)}, which is not HTTPS`)
      target = next
    }
    throw new Error('it redirects without end')
  } catch (error) {
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error
    const isUntrusted = cause instanceof Error && 'code' in cause && /CERT|UNABLE_TO_VERIFY/.test(String(cause.code))
    const remedy = isUntrusted ? '. If your network has its own authority, name its file in NODE_EXTRA_CA_CERTS' : ''
    throw new ConfigError(`cannot download ${withoutLogin(url)}: ${messageOf(cause)}${remedy}`)
  }
}

/** A mirror's URL may hold a password or a token. */
export function withoutLogin(url: string): string {
  const parsed = URL.parse(url)
  return parsed ? printable(parsed) : url
}

async function request(server: URL, { env, signal }: RequestOptions): Promise<IncomingMessage> {
  if (!/^https?:$/.test(server.protocol)) throw new Error('it is not an http:// or https:// URL')
  const proxy = chooseProxy(server, undefined, env)
  const patience = AbortSignal.any([AbortSignal.timeout(SILENCE), ...(signal ? [signal] : [])])
  const socket = await dial({ server, proxy }, {}, patience, ['http/1.1'])
  socket.setTimeout(SILENCE, () => socket.destroy(new Error(`nothing came for ${SILENCE / 1000} seconds`)))
  // The socket already has its TLS, so plain HTTP is spoken on it.
  const sent = get(server, {
    protocol: 'http:',
    headers: { host: server.host, 'user-agent': 'setpoint' },
    createConnection: () => socket,
    signal,
  })
  const [response] = await once(
    sent.on('error', () => {}),
    'response',
  )
  return response as IncomingMessage
}
