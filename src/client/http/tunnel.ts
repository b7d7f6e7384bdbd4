import { once } from 'node:events'
import { request } from 'node:http'
import { isIPv4, type Socket } from 'node:net'
import { unescape } from 'node:querystring'
import { hostOf, portOf } from '../config/access.ts'

type Login = readonly string[] | undefined

/** Asks the HTTP or SOCKS5 proxy on `socket` to connect it to `server`. */
export function openTunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const login = proxy.username ? [unescape(proxy.username), unescape(proxy.password)] : undefined
  return (proxy.protocol.startsWith('socks') ? socks : httpConnect)(socket, server, login, signal)
}

async function httpConnect(socket: Socket, server: URL, login: Login, signal: AbortSignal): Promise<void> {
  const path = `${server.hostname}:${portOf(server)}`
  const authorization = login && { 'proxy-authorization': `Basic ${Buffer.from(login.join(':')).toString('base64')}` }
  const headers = { host: path, connection: 'keep-alive', ...authorization }
  const sent = request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end()
  const [{ statusCode }] = await once(
    sent.on('error', () => {}),
    'connect',
    { signal },
  )
  if (statusCode !== 200) throw new Error(`it answered ${statusCode} to CONNECT ${path}`)
}

/**
 * RFC 1928, with the password login of RFC 1929. The proxy resolves names.
 * The `socks` package would add about 90 KB to every operator's bundle, all of which stays in memory.
 */
async function socks(socket: Socket, server: URL, login: Login, signal: AbortSignal): Promise<void> {
  const read = async (length: number): Promise<Buffer> => {
    for (;;) {
      const bytes = socket.read(length) as Buffer | null
      if (bytes?.length === length) return bytes
      if (bytes || socket.readableEnded || socket.destroyed) throw new Error('it closed the connection')
      const waiting = new AbortController()
      const options = { signal: AbortSignal.any([signal, waiting.signal]) }
      await Promise.race([once(socket, 'readable', options), once(socket, 'close', options)]).finally(() =>
        waiting.abort(),
      )
    }
  }
  const counted = (text: string): number[] => [Buffer.byteLength(text), ...Buffer.from(text)]
  socket.write(Uint8Array.from(login ? [5, 2, 0, 2] : [5, 1, 0]))
  const [version, method] = await read(2)
  if (version !== 5) throw new Error('it does not speak SOCKS5')
  if (method === 2 && login) {
    socket.write(Uint8Array.from([1, ...login.flatMap(counted)]))
    if ((await read(2))[1] !== 0) throw new Error('it refused the user name and password')
  } else if (method !== 0) throw new Error('it wants a login')

  const [host, port] = [hostOf(server), portOf(server)]
  const address = isIPv4(host) ? [1, ...host.split('.').map(Number)] : [3, ...counted(host)]
  socket.write(Uint8Array.from([5, 1, 0, ...address, port >> 8, port & 255]))
  const [, reply, , type] = await read(4)
  if (reply !== 0) throw new Error(`it could not connect (SOCKS reply ${reply})`)
  await read((type === 1 ? 4 : type === 4 ? 16 : (await read(1)).readUInt8()) + 2)
}
