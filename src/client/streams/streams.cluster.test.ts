import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect as connectTcp } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { inspect } from 'node:util'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { tempFolder } from '../../cli/fixtures/command.ts'
import { gate, podTemplate, runWidgets } from '../../controller/fixtures/widget.ts'
import { Pod } from '../../kinds/index.ts'
import { eventually } from '../../testing/index.ts'
import { startProxy } from '../../testing/proxy/proxy.ts'
import { ScriptedKubelet } from '../../testing/scripts.ts'
import { entriesIn, failure, kubeconfigOf, open, serve } from '../fixtures/setup.ts'
import { createPods, ExitError } from '../index.ts'

let t
beforeAll(async () => {
  t = await runWidgets({ reconcile() {} }, { start: false })
  await t.apply(Pod, 'db', podTemplate())
  await t.ready(Pod, 'db')
})
afterAll(() => t.close())

/** A client with a proxy and scripts of its own. */
async function setUp({ onTestFinished }, { http1, ...options } = {}) {
  const kubelet = new ScriptedKubelet(t.client)
  const proxy = await startProxy({ kubeconfig: t.cluster.kubeconfig, kubelet, http1 })
  onTestFinished(() => proxy.close())
  const client = await open({ kubeconfig: proxy.kubeconfig, ...options }, onTestFinished)
  return { client, proxy, node: kubelet.scripts, pods: createPods(client, { namespace: t.namespace }) }
}

describe.concurrent('exec', () => {
  test('passes arguments and input as they are, and gives the output', async (context) => {
    const { pods, node } = await setUp(context)
    const script = node.onExec('db', ({ stdin }) => ({ stdout: stdin.toUpperCase(), stderr: 'note' }))
    const command = ['tr', '', 'a b&command=c', '$(é)\n', 'x'.repeat(30_000)]
    const stdin = 'é'.repeat(100_001)
    expect(await pods.exec('db', command, { stdin })).toEqual({
      exitCode: 0,
      stdout: stdin.toUpperCase(),
      stderr: 'note',
    })
    expect(script.calls).toMatchObject([{ command, container: 'main' }])
  })

  test('throws for a non-zero exit, and prints no argument or output with any error', async (context) => {
    const { pods, node, proxy } = await setUp(context)
    node.onExec('db', { exitCode: 3, stdout: 'hunter2 out', stderr: 'hunter2 err' })
    const command = ['login', '--password=hunter2', 'say "hunter2"']
    const error = await failure(pods.exec('db', command))
    expect(error).toBeInstanceOf(ExitError)
    expect([error.exitCode, error.stdout, error.stderr]).toEqual([3, 'hunter2 out', 'hunter2 err'])
    expect(await pods.exec('db', command, { check: false })).toMatchObject({ exitCode: 3 })

    const quoting = `denied ${command.join(' ')} ${JSON.stringify(command)} "/exec?command=say+%22hunter2%22"`
    node.onExec('db', () => Promise.reject(new Error(quoting)))
    const errors = [
      error,
      await failure(pods.exec('db', command)),
      await failure(pods.exec('db', [command.join(' '), ...command])),
    ]
    proxy.answer({ subresource: 'exec' }, { code: 400, body: quoting })
    errors.push(await failure(pods.exec('db', command)))
    expect(errors[3].message).toContain('denied login')
    expect(inspect(errors, { depth: 9 }) + JSON.stringify(errors)).not.toContain('hunter2')
  })

  test('never takes a missing status for success, and never sends a command twice', async (context) => {
    const { pods, node, proxy } = await setUp(context)
    node.onExec('db', { stdout: 'half', cutOff: true })
    await expect(pods.exec('db', ['a'], { check: false })).rejects.toThrow(/without an exit status.*may have run/)
    proxy.loseResponse({ subresource: 'exec' })
    await expect(pods.exec('db', ['b'])).rejects.toMatchObject({ name: 'ConnectionError' })
    proxy.answer({ subresource: 'exec' }, { code: 503, headers: { 'retry-after': '0' } })
    await expect(pods.exec('db', ['c'])).rejects.toMatchObject({ code: 503 })
    proxy.loseResponse({ subresource: 'exec' })
    await expect(pods.exec('db', ['d'], { stdin: '' })).rejects.toMatchObject({ name: 'ConnectionError' })
    expect(proxy.requests).toHaveLength(4)
  })

  test('logs in again after a 401, which comes before the command starts', async (context) => {
    const { pods, node, proxy } = await setUp(context, { http1: true })
    const script = node.onExec('db', {})
    proxy.answer({ subresource: 'exec' }, { code: 401 })
    await pods.exec('db', ['cat'], { stdin: 'once' })
    expect(script.calls).toMatchObject([{ stdin: 'once' }])
  })

  test('bounds the output, unless it is taken as it comes', async (context) => {
    const { pods, node } = await setUp(context)
    node.onExec('db', { stdout: Buffer.alloc(3 << 20, 255) })
    await expect(pods.exec('db', ['dump'], { maxOutputBytes: 1000 })).rejects.toThrow('larger than 1000 bytes')
    const chunks = []
    const onStdout = (chunk) => new Promise(setImmediate).then(() => chunks.push(chunk))
    await pods.exec('db', ['dump'], { maxOutputBytes: 1000, onStdout })
    expect(Buffer.concat(chunks).equals(Buffer.alloc(3 << 20, 255))).toBe(true)
  })

  test('ends on its signal, on a silent connection and when the client closes', async (context) => {
    const { client, pods, node, proxy } = await setUp(context, { requestTimeout: 6000 })
    const script = node.onExec('db', () => gate().opened)
    const stop = new AbortController()
    const endings = [
      [() => stop.abort(new Error('Enough.')), 'Enough.', stop.signal],
      [() => proxy.blackhole(), 'silent for 6 s'],
      [() => client.close(), 'The client was closed.'],
    ]
    for (const [i, [end, message, signal]] of endings.entries()) {
      const running = failure(pods.exec('db', ['sleep'], { signal }))
      await eventually(() => expect(script.calls).toHaveLength(i + 1))
      await end()
      expect((await running).message).toContain(message)
    }
  })

  test('refuses bad calls before anything is sent', async (context) => {
    const { pods, proxy } = await setUp(context)
    const calls = [
      ...['ls -l', [], [''], ['a', 1], ['a\0'], ['\ud800']].map((command) => pods.exec('db', command)),
      pods.exec('../db', ['ls']),
      pods.exec('db', ['ls'], { stdin: 5 }),
      pods.exec('db', ['ls'], { maxOutputBytes: NaN }),
      pods.logs('db', { sinceTime: new Date(NaN) }),
      pods.portForward('db', 65_536),
      pods.listen('', 80),
    ]
    for (const error of await Promise.all(calls.map(failure))) expect(error.name).toBe('ConfigError')
    expect(proxy.requests).toEqual([])
  })

  test("gets the API server's own refusals, and is told how to script an answer", async (context) => {
    const { pods, node } = await setUp(context)
    await expect(pods.exec('db', ['ls'])).rejects.toThrow("t.node.onExec('db'")
    await expect(pods.logs('db')).rejects.toThrow("t.node.onLogs('db'")
    await expect(text(await pods.portForward('db', 80))).rejects.toThrow("t.node.onPortForward('db', 80")
    const unproxied = createPods(t.cluster.client, { namespace: t.namespace })
    await expect(unproxied.exec('db', ['ls'])).rejects.toThrow('t.node.onExec')
    await expect(unproxied.logs('db')).rejects.toThrow('onLogs')
    node.onExec({}, {})
    await expect(pods.exec('absent', ['ls'])).rejects.toMatchObject({ code: 404 })
    await expect(pods.exec('db', ['ls'], { container: 'other' })).rejects.toMatchObject({ code: 400 })
  })
})

describe.concurrent('logs', () => {
  test('reads a part of a log, within a bound', async (context) => {
    const { pods, node } = await setUp(context)
    node.onLogs('db', ({ previous }) => (previous ? 'crashed\n' : 'a\nb\nc\n'))
    const read = (options) => pods.logs('db', options)
    expect(await Promise.all([{}, { tailLines: 2 }, { tailLines: 0 }, { previous: true }].map(read))).toEqual([
      'a\nb\nc\n',
      'b\nc\n',
      '',
      'crashed\n',
    ])
    await expect(read({ maxOutputBytes: 3 })).rejects.toThrow('tailLines')
  })

  test.for([false, true])(
    'follows lines, and throws if the connection breaks (HTTP/1.1: %s)',
    async (http1, context) => {
      const { pods, node, proxy } = await setUp(context, { http1 })
      node.onLogs('db', async function* () {
        yield* ['one\nt', 'wo\n\nthree\n']
        await gate().opened
      })
      const lines = []
      const following = async () => {
        for await (const line of pods.followLogs('db')) if (lines.push(line) === 4) proxy.reset()
      }
      await expect(following()).rejects.toMatchObject({ name: 'ConnectionError' })
      expect(lines).toEqual(['one', 'two', '', 'three'])
    },
  )
})

describe.concurrent('port-forward', () => {
  test('gives a socket, which can be read after it has been ended', async (context) => {
    const { pods, node } = await setUp(context)
    node.onPortForward('db', 6379, (socket) => socket.once('data', (data) => socket.end(`pong ${data}`)))
    const socket = await pods.portForward('db', 6379)
    expect(await text(socket.end('1'))).toBe('pong 1')
  })

  test('listens on loopback until it is closed', async (context) => {
    const { pods, node } = await setUp(context)
    const server = createServer((request, response) => response.end(request.url.repeat(100_000)))
    node.onPortForward('db', 80, (socket) => server.emit('connection', socket))
    const { host, port, close } = await pods.listen('db', 80)
    const get = async (path) => (await fetch(`http://${host}:${port}${path}`)).text()
    expect(await Promise.all(['/a', '/b'].map(get))).toEqual(['/a'.repeat(100_000), '/b'.repeat(100_000)])
    await expect(pods.listen('db', 80, { localPort: port })).rejects.toThrow('EADDRINUSE')
    await close()
    await expect(once(connectTcp(port, host), 'connect')).rejects.toMatchObject({ code: 'ECONNREFUSED' })
  })
})

test("uses the kubeconfig's proxy, path prefix and impersonation", async (context) => {
  const { proxy, node } = await setUp(context)
  const { cluster, user } = await entriesIn(proxy.kubeconfig)
  let tunnels = 0
  const tunnel = createServer().on('connect', (_, socket) => {
    tunnels++
    const onward = connectTcp(Number(new URL(proxy.server).port), '127.0.0.1').on('error', () => {})
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    socket.pipe(onward).pipe(socket)
  })
  const via = { ...cluster, server: `${cluster.server}/prefix`, 'proxy-url': `http://127.0.0.1:${await serve(tunnel)}` }
  const kubeconfig = join(tempFolder({ config: kubeconfigOf(via, { ...user, as: 'nobody' }) }), 'config')
  proxy.intercept((request) => {
    if (!request.path.startsWith('/prefix/api/')) return { code: 404 }
    request.path = request.path.slice('/prefix'.length)
  })
  node.onExec('db', {})
  const pods = createPods(await open({ kubeconfig }), { namespace: t.namespace })
  await expect(pods.exec('db', ['ls'])).rejects.toThrow('"nobody" cannot get resource "pods/exec"')
  await expect(pods.logs('db')).rejects.toThrow('"nobody" cannot get resource "pods/log"')
  expect(tunnels).toBe(2)
})

test("scripts also answer the test's own client, and kubectl through the proxy", async (context) => {
  t.node.onExec({ image: 'example.test/app' }, { stdout: 'scripted' })
  expect(await createPods(t.client).exec('db', ['ls'])).toMatchObject({ stdout: 'scripted' })
  await t.node.releaseAll()
  await expect(createPods(t.client).exec('db', ['ls'])).rejects.toThrow('no answer')

  const { proxy, node } = await setUp(context)
  node.onExec('db', ({ stdin }) => ({ stdout: `got ${stdin}` }))
  const flags = ['--kubeconfig', proxy.kubeconfig, '-n', t.namespace]
  expect(await t.cluster.kubectl([...flags, 'exec', '-i', 'db', '--', 'cat'], 'this')).toBe('got this')
})
