import { createHash, randomBytes } from 'node:crypto'
import { Readable } from 'node:stream'
import { buffer, text } from 'node:stream/consumers'
import { defineController, defineOperator, podAccess } from 'setpoint'
import { connect, createPods, type Pods } from 'setpoint/client'
import { ConfigMap, Pod } from 'setpoint/kinds'
import { eventually, testCluster, type TestCluster, testOperator } from 'setpoint/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { patiently, startPod } from './fixtures/pods.ts'

const TEN_MB = 10_000_000
const SERVERS = `
  require('http').createServer((request, response) => request.pipe(response)).listen(8080)
  require('net').createServer((socket) => socket.on('error', () => {}).end(Buffer.alloc(${TEN_MB}, 'x'))).listen(9000)
  console.log('one\\ntwo\\nlistening')`
const sha256 = (data: Uint8Array) => createHash('sha256').update(data).digest('hex')

let cluster: TestCluster, namespace: string, pods: Pods
beforeAll(async () => {
  cluster = await testCluster()
  namespace = await cluster.namespace()
  pods = createPods(cluster.client, { namespace })
  await startPod(cluster, namespace, 'app', ['node', '-e', SERVERS])
  for await (const line of pods.followLogs('app')) if (line === 'listening') break
})

describe.concurrent('exec', () => {
  test('passes arguments through no shell', async () => {
    const args = ['$HOME', '', 'a b; c', '*', 'é&x=y']
    expect(await pods.exec('app', ['printf', '<%s>', ...args])).toEqual({
      exitCode: 0,
      stdout: args.map((each) => `<${each}>`).join(''),
      stderr: '',
    })
  })

  test('sends stdin and closes it', async () => {
    expect((await pods.exec('app', ['cat'], { stdin: 'héllo' })).stdout).toBe('héllo')
    expect((await pods.exec('app', ['wc', '-c'], { stdin: '' })).stdout.trim()).toBe('0')
    const bytes = randomBytes(TEN_MB)
    expect((await pods.exec('app', ['sha256sum'], { stdin: Readable.from([bytes]) })).stdout).toContain(sha256(bytes))
  })

  test.for([undefined, 'input'])('reports a non-zero exit (stdin: %s)', async (stdin) => {
    const command = ['sh', '-c', 'echo out; echo err >&2; exit 42']
    const result = { exitCode: 42, stdout: 'out\n', stderr: 'err\n' }
    await expect(pods.exec('app', command, { stdin })).rejects.toMatchObject({ name: 'ExitError', ...result })
    expect(await pods.exec('app', command, { stdin, check: false })).toEqual(result)
  })

  test.for([undefined, 'input'])('does not take a missing program for an exit code (stdin: %s)', async (stdin) => {
    const error = await pods.exec('app', ['absent', 'hunter2'], { stdin, check: false }).catch((error) => error)
    expect(error).toMatchObject({ name: 'ApiError', message: expect.stringContaining('not found') })
    expect(error.message).not.toContain('hunter2')
  })

  test('never reports success for a command that fails before it has read its input', async () => {
    for (let round = 0; round < 10; round++) {
      const options = { stdin: Buffer.alloc(1_000_000), check: false, signal: AbortSignal.timeout(10_000) }
      const running = pods.exec('app', ['sh', '-c', 'exit 3'], options)
      // The runtime resets such a connection, which can take the status with it, or leaves it open and sends none.
      expect([3, 'ConnectionError', 'TimeoutError']).toContain(
        await running.then(
          ({ exitCode }) => exitCode,
          ({ name }) => name,
        ),
      )
    }
  })

  test('gives 10 MB of output whole, and no more than its bound', async () => {
    const command = ['head', '-c', String(TEN_MB), '/dev/zero']
    expect((await pods.exec('app', command)).stdout.length).toBe(TEN_MB)
    await expect(pods.exec('app', command, { maxOutputBytes: 1 << 20 })).rejects.toThrow('maxOutputBytes')
  })

  test.for([undefined, ''])('gives 10 MB of bytes intact to a slow reader (stdin: %j)', async (stdin) => {
    const file = `/tmp/${randomBytes(4).toString('hex')}`
    const script = `head -c ${TEN_MB} /dev/urandom > ${file}; sha256sum ${file} >&2; cat ${file}`
    const chunks: Buffer[] = []
    const onStdout = (chunk: Buffer) => new Promise((resolve) => setTimeout(resolve, 5, chunks.push(chunk)))
    const { stderr } = await pods.exec('app', ['sh', '-c', script], { stdin, onStdout })
    expect(Buffer.concat(chunks).length).toBe(TEN_MB)
    expect(stderr).toContain(sha256(Buffer.concat(chunks)))
  })

  test.for([undefined, ''])('outlasts a silence in which pings are answered (stdin: %j)', async (stdin) => {
    const client = await connect({ kubeconfig: cluster.kubeconfig, requestTimeout: 12_000 })
    const { stdout } = await createPods(client, { namespace }).exec('app', ['sh', '-c', 'sleep 16; echo up'], { stdin })
    expect(stdout).toBe('up\n')
    await client.close()
  })

  test.for([undefined, ''])('fails when the pod dies midway (stdin: %j)', async (stdin) => {
    const name = stdin === undefined ? 'dying' : 'dying-with-stdin'
    await startPod(cluster, namespace, name)
    const onStdout = () => cluster.client.delete(Pod, { name, namespace })
    const running = pods.exec(name, ['sh', '-c', 'echo started; sleep 600'], { stdin, onStdout })
    await expect(running).rejects.toMatchObject({ name: 'ExitError', exitCode: 137 })
  })
})

describe.concurrent('logs', () => {
  test('reads all of a log, or its end', async () => {
    expect(await pods.logs('app')).toBe('one\ntwo\nlistening\n')
    expect(await pods.logs('app', { tailLines: 1, timestamps: true })).toMatch(/^\d{4}-\S+ listening\n$/)
    expect(await pods.logs('app', { sinceTime: new Date(0), limitBytes: 5 })).toBe('one\nt')
    await expect(pods.logs('app', { previous: true })).rejects.toMatchObject({ code: 400 })
  })

  test('follows a log until its container ends', async () => {
    const script = 'echo first; until [ -e /tmp/go ]; do sleep 0.1; done; seq 100000; sleep 2'
    await startPod(cluster, namespace, 'talker', ['sh', '-c', script])
    const lines: string[] = []
    for await (const line of pods.followLogs('talker'))
      if (lines.push(line) === 1) await pods.exec('talker', ['touch', '/tmp/go'])
    expect([lines.length, lines[0], lines.at(-1)]).toEqual([100_001, 'first', '100000'])
  })
})

describe.concurrent('port-forward', () => {
  test('gives a socket', async () => {
    const socket = await pods.portForward('app', 8080)
    socket.write('POST / HTTP/1.0\r\nContent-Length: 4\r\n\r\nping')
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 OK.*ping$/s)
    expect((await buffer(await pods.portForward('app', 9000))).length).toBe(TEN_MB)
  })

  test('fails the socket if nothing listens in the pod', async () => {
    await expect(text(await pods.portForward('app', 1))).rejects.toThrow('connection refused')
  })

  test('carries several connections from a local port', async () => {
    const { host, port, close } = await pods.listen('app', 8080)
    const bodies = [1, 2, 3].map(() => randomBytes(1_000_000))
    const echo = async (body: Buffer<ArrayBuffer>) =>
      new Uint8Array(await (await fetch(`http://${host}:${port}`, { method: 'POST', body })).arrayBuffer())
    expect((await Promise.all(bodies.map(echo))).map(sha256)).toEqual(bodies.map(sha256))
    await close()
  })
})

test('a handler does all three with its derived RBAC, through the fault proxy', async ({ onTestFinished }) => {
  const seen: unknown[] = []
  const only = { names: ['app'], namespaces: [namespace] }
  const controller = defineController(ConfigMap, {
    labels: { test: 'streams' },
    pods: podAccess({ exec: only, logs: only, portForward: only }),
    async reconcile({ metadata }, { pods }) {
      const app = { namespace, name: 'app' }
      seen.push([
        await pods
          .exec(app, ['cat'], { stdin: 'in', allowWebSocket: metadata.name === 'again' })
          .then(({ stdout }) => stdout, String),
        await pods.logs(app, { tailLines: 1 }),
        (await buffer(await pods.portForward(app, 9000))).length,
        await pods.exec({ namespace, name: 'other' }, ['true']).catch(({ code }) => code),
      ])
    },
  })
  const t = await testOperator(defineOperator({ name: 'streams', controllers: [controller] }))
  onTestFinished(() => t.close())
  await t.apply(ConfigMap, 'go', { metadata: { labels: { test: 'streams' } } })
  await eventually(() => expect(seen[0]).toEqual(['in', 'listening\n', TEN_MB, 403]), patiently)

  // Behind a gateway that carries only WebSockets.
  const gateway = t.proxy.answer(({ headers }) => headers.upgrade === 'SPDY/3.1', { code: 403, body: '' }, { times: 2 })
  await t.apply(ConfigMap, 'again', { metadata: { labels: { test: 'streams' } } })
  await eventually(() => expect([gateway.hits, seen[1]]).toEqual([1, seen[0]]), patiently)
  await t.apply(ConfigMap, 'unasked', { metadata: { labels: { test: 'streams' } } })
  await eventually(() => expect(seen[2]).toContainEqual(expect.stringContaining('Nothing was run')), patiently)
})
