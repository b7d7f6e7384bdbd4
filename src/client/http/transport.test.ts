/** What only a bare server can do to a connection. Nothing here depends on how Kubernetes behaves. */
import { createServer as createHttpServer } from 'node:http'
import { constants, createSecureServer, type ServerHttp2Stream } from 'node:http2'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../../cli/fixtures/command.ts'
import { loopbackCertificates } from '../../cluster/certificates.ts'
import { ConfigMap } from '../../kinds/index.ts'
import { kubeconfigOf, open, serve } from '../fixtures/setup.ts'

const { authority, server: pair } = await loopbackCertificates()

async function clientOf(server: string) {
  const config = kubeconfigOf({ server, 'certificate-authority-data': btoa(authority.cert) }, { token: 'hunter2' })
  return open({ kubeconfig: join(tempFolder({ config }), 'config') })
}

async function http2Client(onStream: (stream: ServerHttp2Stream) => void) {
  const server = createSecureServer(pair).on('stream', (stream) => onStream(stream.on('error', () => {}).resume()))
  return clientOf(`https://127.0.0.1:${await serve(server)}`)
}

test('sends a write again after REFUSED_STREAM', async () => {
  let streams = 0
  const client = await http2Client((stream) => {
    if (++streams < 3) return stream.close(constants.NGHTTP2_REFUSED_STREAM)
    stream.respond()
    stream.end('{"kind":"ConfigMap"}')
  })
  expect([await client.create(ConfigMap, {}), streams]).toEqual([{ kind: 'ConfigMap' }, 3])
})

test('takes an answer that comes before a large body has been read', async () => {
  const client = await http2Client((stream) => stream.pause().respond({ ':status': 413 }, { endStream: true }))
  await expect(client.create(ConfigMap, { data: { a: 'x'.repeat(5 << 20) } })).rejects.toMatchObject({ code: 413 })
})

test('speaks plain HTTP, with no credentials', async () => {
  const port = await serve(createHttpServer(({ headers }, response) => response.end(JSON.stringify(headers))))
  expect(await (await clientOf(`http://127.0.0.1:${port}`)).get(ConfigMap, { name: 'a' })).toEqual({
    accept: 'application/json',
    connection: 'keep-alive',
    host: `127.0.0.1:${port}`,
    'user-agent': 'setpoint',
  })
})

test('dials again when a server closes the connection after each reply', async () => {
  const port = await serve(createHttpServer((_, response) => response.setHeader('connection', 'close').end('{}')))
  const client = await clientOf(`http://127.0.0.1:${port}`)
  for (let i = 0; i < 3; i++) expect(await client.create(ConfigMap, {})).toEqual({})
})

test('gives up on a server that accepts and never shakes hands', async () => {
  const client = await clientOf(`https://127.0.0.1:${await serve(createServer())}`)
  await expect(client.list(ConfigMap)).rejects.toThrow('no connection within 6 s')
})
