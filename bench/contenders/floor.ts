/** The floor: a paged list, a watch and patches on bare `node:http2`. No retries, queue, validation, logs or metrics. */
import { readFileSync } from 'node:fs'
import { type ClientHttp2Stream, connect } from 'node:http2'
import { type Seen, task } from './meter.ts'
import { GADGETS } from './protocol.ts'
import { workers } from './workers.ts'

interface Item extends Seen {
  readonly metadata: Seen['metadata'] & { managedFields?: unknown }
}

interface Page {
  readonly metadata: { readonly continue?: string; readonly resourceVersion: string }
  readonly items: Item[]
}

const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG ?? '', 'utf8')) as {
  clusters: [{ cluster: { server: string; 'certificate-authority-data': string } }]
  users: [{ user: { token: string } }]
}
const [{ cluster }] = clusters
const session = connect(cluster.server, {
  ca: Buffer.from(cluster['certificate-authority-data'], 'base64'),
  settings: { initialWindowSize: 1 << 20 },
})
session.once('connect', () => session.setLocalWindowSize(1 << 24))
const collection = `/apis/${GADGETS.group}/${GADGETS.version}/namespaces/${task.namespace}/${GADGETS.plural}`
const headers = { authorization: `Bearer ${users[0].user.token}`, 'content-type': 'application/merge-patch+json' }

function open(path: string, patch?: object): ClientHttp2Stream {
  return session
    .request({ ...headers, ':method': patch ? 'PATCH' : 'GET', ':path': collection + path }, { endStream: false })
    .on('response', ({ ':status': code }) => {
      if (code !== 200) throw new Error(`The API server answered ${code} to ${path}.`)
    })
    .end(patch && JSON.stringify(patch))
}

function call<T>(path: string, patch?: object): Promise<T> {
  const chunks: Buffer[] = []
  return new Promise((resolve) =>
    open(path, patch)
      .on('data', (chunk: Buffer) => chunks.push(chunk))
      .on('end', () => resolve(JSON.parse(Buffer.concat(chunks).toString()) as T)),
  )
}

const cache = new Map<string, Item>()
const handle = workers((name, status) => call(`/${name}/status`, { status }))

function keep(object: Item): void {
  object.metadata.managedFields = undefined
  cache.set(object.metadata.name, object)
  handle(object)
}

async function list(token = ''): Promise<string> {
  const { metadata, items } = await call<Page>(`?limit=500&continue=${encodeURIComponent(token)}`)
  items.splice(0).forEach(keep)
  return metadata.continue ? list(metadata.continue) : metadata.resourceVersion
}

let rest = ''
open(`?watch=true&resourceVersion=${await list()}`)
  .setEncoding('utf8')
  .on('data', (text: string) => {
    const lines = (rest + text).split('\n')
    rest = lines.pop() ?? ''
    for (const line of lines) keep((JSON.parse(line) as { object: Item }).object)
  })
