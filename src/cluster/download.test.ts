import { createServer as createHttpServer } from 'node:http'
import { createServer } from 'node:https'
import { connect } from 'node:net'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { launch, tempFolder } from '../cli/fixtures/command.ts'
import { serve } from '../client/fixtures/setup.ts'
import { loopbackCertificates } from './certificates.ts'

const { authority, server: certificate } = await loopbackCertificates(['releases.test', 'files.test'])
const trusted = join(tempFolder({ 'ca.crt': authority.cert }), 'ca.crt')

// Node reads NODE_EXTRA_CA_CERTS as it starts, hence a process. In it every name leads to loopback, with no DNS.
const PROGRAM = `
  import dns from 'node:dns'
  import { text } from 'node:stream/consumers'
  import { download } from '${new URL('../../dist/cluster/download.js', import.meta.url).href}'
  dns.lookup = (_, { all }, done) => all ? done(null, [{ address: '127.0.0.1', family: 4 }]) : done(null, '127.0.0.1', 4)
  console.log(await download(process.argv[1], process, text).catch((error) => error.message))`

/** A site that redirects to a second host, as GitHub's releases do, and a proxy that wants a login. */
async function network() {
  const site = createServer(certificate, ({ url, headers }, response) => {
    const location = {
      '/release': `https://files.test:${port}/file?signed`,
      '/insecure': `http://files.test:${port}/file`,
      '/loop': '/loop',
    }[url]
    if (location) return response.writeHead(302, { location }).end()
    response.writeHead(url === '/file?signed' ? 200 : 404).end(`from ${headers.host} as ${headers.authorization}`)
  })
  const port = await serve(site)
  const tunnels = []
  const proxy = createHttpServer().on('connect', ({ url, headers }, socket) => {
    socket.on('error', () => {})
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:s3cret')}`) return socket.end('HTTP/1.1 407 Login\r\n\r\n')
    tunnels.push(url.split(':')[0])
    const upstream = connect(port, '127.0.0.1').on('error', () => socket.destroy())
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    socket.pipe(upstream).pipe(socket)
  })
  const HTTPS_PROXY = `http://me:s3cret@127.0.0.1:${await serve(proxy)}`
  const get = async (path, env = {}) => {
    const own = { HTTPS_PROXY, https_proxy: '', NO_PROXY: '', no_proxy: '', NODE_EXTRA_CA_CERTS: trusted, ...env }
    const args = ['--input-type=module', '--eval', PROGRAM, `https://user:hunter2@releases.test:${port}${path}`]
    return (await launch(process.execPath, args, { env: own }).done).stdout.trim()
  }
  return { get, tunnels, port, HTTPS_PROXY }
}

test.for([
  ['', ['releases.test', 'files.test']],
  ['example.com, files.test', ['releases.test']],
  ['*', []],
])('a download and its redirect go through HTTPS_PROXY, except for NO_PROXY=%j', async ([NO_PROXY, expected]) => {
  const { get, tunnels, port } = await network()
  expect(await get('/release', { NO_PROXY })).toBe(`from files.test:${port} as undefined`)
  expect(tunnels).toEqual(expected)
})

test('a failure names its cause, and no password', async () => {
  const { get, HTTPS_PROXY } = await network()
  const messages = await Promise.all([
    get('/release', { HTTPS_PROXY: HTTPS_PROXY.replace('me:', 'you:') }),
    get('/release', { NODE_EXTRA_CA_CERTS: undefined }),
    get('/insecure'),
    get('/loop'),
  ])
  expect(messages).toEqual([
    expect.stringMatching(/^cannot download https:\/\/releases.test:\d+\/release: the proxy .* answered 407/),
    expect.stringContaining('NODE_EXTRA_CA_CERTS'),
    expect.stringContaining('which is not HTTPS'),
    expect.stringContaining('redirects without end'),
  ])
  expect(messages.join()).not.toMatch(/s3cret|hunter2/)
})
