/**
 * Reserves a TCP port for a program that must be told its port, and may restart on it.
 *
 * The port is below the range that the kernel hands out by itself, and a UDP socket of the same number is the
 * lock between clusters: it holds while the TCP port is closed, and ends with its process.
 */
import { randomInt } from 'node:crypto'
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { ConfigError } from '../resource/errors.ts'

export interface ReservedPort {
  readonly port: number
  release(): void
}

export async function reservePort(wanted?: number): Promise<ReservedPort> {
  for (let attempt = 0; attempt < (wanted ? 1 : 100); attempt++) {
    const port = wanted || randomInt(20_000, 32_000)
    const lock = createSocket('udp4').unref()
    try {
      await once(lock.bind({ port, address: '127.0.0.1', exclusive: true }), 'listening')
      const probe = createServer()
      await once(probe.listen(port, '127.0.0.1'), 'listening')
      await once(probe.close(), 'close')
      return { port, release: () => void lock.close() }
    } catch {
      lock.close()
    }
  }
  throw new ConfigError(
    wanted
      ? `Cannot listen on 127.0.0.1:${wanted}: it is in use or not allowed. Choose another port.`
      : 'Cannot find a free port on 127.0.0.1 between 20000 and 32000.',
  )
}
