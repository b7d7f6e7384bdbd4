import { once } from 'node:events'
import type { Server } from 'node:http'
import { type AddressInfo, isIPv6 } from 'node:net'
import { ConfigError, messageOf } from '../resource/errors.ts'

export interface Address {
  /** Absent for every interface. */
  readonly host?: string
  readonly port: number
}

/** `undefined` for an address of `0`, which turns the server off. */
export function parseAddress(flag: string, text: string = '0'): Address | undefined {
  if (text === '0') return undefined
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:\s/]*)):(\d{1,5})$/.exec(text) ?? []
  if (port === undefined || Number(port) > 65535)
    throw new ConfigError(
      `Cannot use ${JSON.stringify(text)} as --${flag}: give host:port or :port, such as ":8080", or 0 to turn it off.`,
    )
  return { host: bracketed ?? (plain || undefined), port: Number(port) }
}

export interface Listening {
  readonly url: string
  close(): Promise<void>
}

export async function listen(
  server: Server,
  flag: string,
  { host, port }: Address,
  scheme: string = 'http',
): Promise<Listening> {
  await once(server.listen({ host, port }), 'listening').catch((error: unknown) => {
    server.close()
    throw new ConfigError(
      `Cannot listen on ${host ?? ''}:${port} (${messageOf(error)}). Choose another --${flag}, or 0 to turn it off.`,
    )
  })
  const bound = server.address() as AddressInfo
  const reachable = ['::', '0.0.0.0'].includes(bound.address) ? '127.0.0.1' : bound.address
  return {
    url: `${scheme}://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${bound.port}`,
    async close() {
      const closed = once(server, 'close')
      server.close().closeAllConnections()
      await closed
    },
  }
}
