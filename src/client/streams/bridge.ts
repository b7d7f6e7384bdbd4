import { Duplex, PassThrough } from 'node:stream'
import type { BaseStreamCall } from './api.ts'

interface Write {
  readonly chunk: Buffer
  readonly done: () => void
}

/** A stream's two directions, as a call takes them. */
export type Pipes = Required<Pick<BaseStreamCall, 'input' | 'onOutput' | 'signal'>>

/** Shows a stream as a socket. Destroying the socket fires the signal, and a write is done only once it has been sent. */
export function bridge(run: (pipes: Pipes) => Promise<unknown>): Duplex {
  const writes = new PassThrough({ objectMode: true })
  const destroyed = new AbortController()
  let wanted = (): void => {}
  const socket = new Duplex({
    read: () => wanted(),
    write: (chunk: Buffer, _, done) => void writes.write({ chunk, done } satisfies Write),
    final: (done) => (writes.end(), done()),
    destroy(error, done) {
      destroyed.abort(error ?? new Error('The stream was closed.'))
      writes.destroy()
      done(error)
    },
  })
  async function* input(): AsyncIterable<Buffer> {
    for await (const { chunk, done } of writes.iterator({ destroyOnReturn: false }) as AsyncIterable<Write>) {
      yield chunk
      done()
    }
  }
  const onOutput = (chunk: Buffer): unknown =>
    new Promise<void>((resolve) => {
      wanted = resolve
      if (socket.push(chunk)) resolve()
    })
  run({ input: input(), onOutput, signal: destroyed.signal }).then(
    () => socket.once('end', () => socket.destroy()).push(null),
    (error: Error) => socket.destroy(error),
  )
  // The end of a reconcile cuts a socket that nobody listens to any more, which must not crash the process.
  return socket.on('error', () => {})
}
