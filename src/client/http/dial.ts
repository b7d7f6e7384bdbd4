/** Opens a socket to the API server, directly or through a proxy. TLS is verified end to end either way. */
import { X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { connect as connectTcp, isIP, type Socket } from 'node:net'
import { checkServerIdentity, connect as connectTls, type ConnectionOptions, type TLSSocket } from 'node:tls'
import { messageOf } from '../../resource/errors.ts'
import { hostOf, portOf, printable, type Access } from '../config/access.ts'
import type { Certificates } from '../config/credentials.ts'
import { openTunnel } from './tunnel.ts'

export async function dial(
  access: Pick<Access, 'server' | 'proxy' | 'serverName' | 'insecure'>,
  { ca, cert, key }: Certificates,
  signal: AbortSignal,
  protocols: string[] = ['h2', 'http/1.1'],
): Promise<Socket> {
  const { server, proxy } = access
  const opened: Socket[] = []
  const ready = async <S extends Socket>(socket: S, event: string): Promise<S> => {
    // Whoever uses the socket learns of a failure from its closing; with no listener the process would crash.
    opened.push(socket.on('error', () => {}))
    await once(socket, event, { signal })
    return socket
  }
  const secure = (socket: Socket, name: string, options: ConnectionOptions): Promise<TLSSocket> =>
    ready(connectTls({ socket, ...expecting(name), ...options }), 'secureConnect')
  const reach = (url: URL): Promise<Socket> =>
    ready(connectTcp({ host: hostOf(url), port: portOf(url), noDelay: true }), 'connect')
  const tunnel = async (url: URL): Promise<Socket> => {
    try {
      const plain = await reach(url)
      const socket = url.protocol === 'https:' ? await secure(plain, hostOf(url), {}) : plain
      await openTunnel(socket, url, server, signal)
      return socket
    } catch (error) {
      throw new Error(`the proxy ${printable(url)} failed: ${messageOf(error)}`, { cause: error })
    }
  }

  try {
    const socket = await (proxy ? tunnel(proxy) : reach(server))
    if (server.protocol === 'http:') return socket
    // Like Go, trust any certificate that the kubeconfig lists, even one that is not a root. With no such
    // list the option must stay off, since it makes Node 20 forget NODE_EXTRA_CA_CERTS.
    const trust = { ca, allowPartialTrustChain: Boolean(ca), rejectUnauthorized: !access.insecure }
    const name = access.serverName ?? hostOf(server)
    return await secure(socket, name, { ...trust, cert, key, ALPNProtocols: protocols })
  } catch (error) {
    for (const socket of opened.reverse()) socket.destroy()
    throw signal.aborted ? signal.reason : error
  }
}

function expecting(name: string): ConnectionOptions {
  return {
    servername: isIP(name) ? undefined : name,
    checkServerIdentity: (_, peer) =>
      isIP(name) && new X509Certificate(peer.raw).checkIP(name) ? undefined : checkServerIdentity(name, peer),
  }
}

/** Why a connection could not be made, with the remedy where one is known. */
export function explainDial(error: unknown): string {
  const cause: unknown = error instanceof AggregateError ? error.errors[0] : error
  const { code = '' } = cause as NodeJS.ErrnoException
  const message = messageOf(cause).trim().replace(/[.:]$/, '')
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return `${message}. Check "server" and "tls-server-name" in the kubeconfig`
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) return `${message}. Check "certificate-authority" in the kubeconfig`
  if (code.startsWith('ERR_OSSL')) return `${message}. Check that the client certificate and key are valid and a pair`
  return `${message}. Check that the cluster is running and reachable`
}
