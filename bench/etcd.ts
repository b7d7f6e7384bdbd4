/** Writes straight into a local cluster's etcd, which is much faster than creating objects one by one. */
import { once } from 'node:events'
import { type ClientHttp2Session, connect } from 'node:http2'
import { createConnection } from 'node:net'
import { join } from 'node:path'

const AT_ONCE = 64

/** A length-delimited protobuf field. */
function field(number: number, text: string): Buffer {
  const head = [(number << 3) | 2]
  let size = Buffer.byteLength(text)
  for (; size > 0x7f; size >>>= 7) head.push((size & 0x7f) | 0x80)
  return Buffer.concat([Buffer.from([...head, size]), Buffer.from(text)])
}

/** One key a call and no transactions, because Kubernetes expects each change to have its own revision. */
async function put(session: ClientHttp2Session, [key, value]: [string, string]): Promise<void> {
  const frame = Buffer.concat([Buffer.alloc(5), field(1, key), field(2, value)])
  frame.writeUInt32BE(frame.length - 5, 1)
  const headers = { ':method': 'POST', ':path': '/etcdserverpb.KV/Put', 'content-type': 'application/grpc' }
  const stream = session.request({ ...headers, te: 'trailers' })
  const answer: Record<string, string> = {}
  for (const event of ['response', 'trailers']) stream.on(event, (part: object) => Object.assign(answer, part))
  await once(stream.end(frame).resume(), 'close')
  if (answer['grpc-status'] !== '0') throw new Error(`etcd refused a write: ${answer['grpc-message']}`)
}

/** The last entry is written last. */
export async function putAll(folder: string, count: number, entry: (i: number) => [string, string]): Promise<void> {
  const socket = join(folder, 'localhost:2379')
  const session = connect('http://localhost', { createConnection: () => createConnection(socket) })
  let next = 0
  const work = async (): Promise<void> => {
    while (next < count - 1) await put(session, entry(next++))
  }
  try {
    await once(session, 'connect')
    await Promise.all(Array.from({ length: AT_ONCE }, work))
    await put(session, entry(count - 1))
  } finally {
    session.destroy()
  }
}
