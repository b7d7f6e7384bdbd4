import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net'
import { Faults } from './faults.ts'

interface Link {
  readonly outer: Socket
  readonly inner: Socket
  silent: boolean
}

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return (server.address() as AddressInfo).port
}

/** A TCP relay in front of the proxy's TLS server. It works on raw bytes, so that it can also swallow HTTP/2 pings. */
export class Network {
  readonly server: Server
  readonly refusals: Faults<undefined> = new Faults()
  readonly #links = new Set<Link>()

  constructor(port: number) {
    this.server = createServer({ noDelay: true }, (outer) => {
      outer.on('error', () => {})
      const [refusal] = this.refusals.active
      if (refusal) {
        refusal.hit()
        outer.resetAndDestroy()
        return
      }
      const inner = connect({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {})
      const link = { outer, inner, silent: false }
      this.#links.add(link)
      outer.pipe(inner).pipe(outer)
      inner.on('close', () => link.silent || outer.end())
      outer.on('close', () => {
        inner.destroy()
        this.#links.delete(link)
      })
    })
  }

  get connections(): number {
    return this.#links.size
  }

  reset(): void {
    for (const { outer } of this.#links) {
      // A socket that is already shutting down cannot be reset.
      if (outer.writable) outer.resetAndDestroy()
      else outer.destroy()
    }
  }

  blackhole(): void {
    for (const link of this.#links) {
      link.silent = true
      link.outer.unpipe().resume()
      link.inner.unpipe().resume()
    }
  }
}
