import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFile, writeFile } from 'node:fs/promises'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { build } from 'esbuild'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { tempFolder } from '../cli/fixtures/command.ts'
import { startCluster } from '../cluster/start.ts'
import { Role, RoleBinding } from '../kinds/index.ts'
import { compileOptions } from '../project/compile.ts'
import { attachCluster } from '../testing/cluster.ts'
import { eventually, testCluster } from '../testing/index.ts'
import operator, { Lamp } from './fixtures/standalone.ts'

const folder = tempFolder()
let cluster
const children = []

beforeAll(async () => {
  const contents = "import operator from './fixtures/standalone.ts'; await operator.main()"
  await build({
    ...compileOptions(import.meta.dirname),
    stdin: { contents, resolveDir: import.meta.dirname },
    write: true,
    outfile: join(folder, 'operator.mjs'),
  })
  cluster = await testCluster()
  await cluster.installCrds(Lamp)
})

afterAll(() => children.forEach((child) => child.kill('SIGKILL')))

function run(args, env = {}) {
  const servers = ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0']
  const child = spawn(process.execPath, [join(folder, 'operator.mjs'), ...servers, ...args], {
    env: { HOME: folder, ...env },
  })
  children.push(child)
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data))
  const lines = () =>
    output
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
  const fetchText = async (server, path) => {
    const response = await fetch((await eventually(() => lines().find((line) => line[server]) ?? null))[server] + path)
    return `${response.status} ${await response.text()}`
  }
  return { child, lines, fetchText, exited: once(child, 'close').then(([code]) => ({ code, output })) }
}

async function light({ client }, namespace, text) {
  await eventually(() => client.apply(Lamp, { metadata: { namespace, name: 'l' }, spec: { text } }))
  await eventually(async () => (await client.get(Lamp, { namespace, name: 'l' })).status.echo === text)
}

describe.concurrent('a standalone operator', () => {
  test("serves probes and controller-runtime's metrics from zero, logs JSON, and stops gracefully", async () => {
    const namespace = await cluster.namespace()
    const process = run([], { KUBECONFIG: cluster.kubeconfig, WATCH_NAMESPACE: namespace })
    await eventually(async () => (await process.fetchText('health', '/readyz')) === '200 ok')
    const metrics = await process.fetchText('metrics', '/metrics')
    for (const series of [
      'controller_runtime_reconcile_total{controller="lamp",result="success"} 0',
      'controller_runtime_reconcile_errors_total{controller="lamp"} 0',
      'controller_runtime_reconcile_time_seconds_count{controller="lamp"} 0',
      'controller_runtime_active_workers{controller="lamp"} 0',
      'controller_runtime_max_concurrent_reconciles{controller="lamp"} 8',
      'workqueue_depth{name="lamp",controller="lamp"} 0',
      'workqueue_adds_total{name="lamp",controller="lamp"} 0',
      'rest_client_requests_total{code="200",method="GET",host="127.0.0.1:',
    ])
      expect(metrics).toContain(series)
    await light(cluster, namespace, 'forget')
    await light(cluster, namespace, 'wait')
    process.child.kill('SIGTERM')
    expect((await process.exited).code).toBe(0)
    expect(process.lines().map(({ msg }) => msg)).toEqual([
      'Started lamps.',
      'A promise that nothing awaits was rejected.',
      'Stopping on SIGTERM.',
      'Wound down.',
      'Stopped.',
    ])
  })

  test.for(['destroy', 'pause'])('works and exits after the reader of its log calls %s()', async (method) => {
    const namespace = await cluster.namespace()
    const { child } = run([], { KUBECONFIG: cluster.kubeconfig, WATCH_NAMESPACE: namespace })
    const exited = once(child, 'exit')
    await light(cluster, namespace, 'on')
    child.stderr[method]()
    for (const text of ['shout', 'shout again', 'off']) await light(cluster, namespace, text)
    child.kill('SIGTERM')
    expect(await exited).toEqual([0, null])
  })

  test('gives one line and exit code 1 for a wrong flag, a missing kubeconfig or a taken port', async () => {
    const taken = createServer().listen(0, '127.0.0.1')
    await once(taken, 'listening')
    const cases = [
      [['--nope'], /Unknown flag --nope/],
      [[], /kubeconfig/i],
      [['--kubeconfig', join(folder, 'absent')], /absent/],
      [['--namespace', 'Team_A'], /Cannot watch namespace "Team_A"/],
      [
        ['--kubeconfig', cluster.kubeconfig, `--metrics-bind-address=127.0.0.1:${taken.address().port}`],
        /Choose another --metrics-bind-address/,
      ],
    ]
    for (const [args, message] of cases) {
      const { code, output } = await run(args).exited
      expect([code, output.trim().split('\n')]).toEqual([1, [expect.stringMatching(message)]])
    }
    taken.close()
    expect(await run(['--help']).exited).toMatchObject({ code: 0, output: expect.stringContaining('--leader-elect') })
  })

  test('fault 10: is unready with the verb and resource while list is denied, and recovers once it is granted', async () => {
    const namespace = await cluster.namespace()
    const process = run([
      '--kubeconfig',
      await cluster.kubeconfigFor({ name: 'lamps', namespace }),
      '--namespace',
      namespace,
    ])
    await eventually(async () =>
      expect(await process.fetchText('health', '/readyz')).toMatch(/^503 Cannot list lamps.standalone.setpoint.test/),
    )
    expect(await process.fetchText('health', '/healthz')).toBe('200 ok')
    const metadata = { name: 'lamps', namespace }
    await cluster.client.create(Role, {
      metadata,
      rules: [{ apiGroups: [Lamp.group], resources: ['*'], verbs: ['*'] }],
    })
    const roleRef = { apiGroup: Role.group, kind: 'Role', name: 'lamps' }
    await cluster.client.create(RoleBinding, { metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...metadata }] })
    await light(cluster, namespace, 'granted')
    await eventually(async () => (await process.fetchText('health', '/readyz')) === '200 ok')
  })

  test('fault 15: answers its probes while an exec plugin is still running', async () => {
    const config = JSON.parse(await readFile(cluster.kubeconfig, 'utf8'))
    const [go, path] = [join(folder, 'go'), join(folder, 'slow.kubeconfig')]
    const credential = {
      apiVersion: 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      status: { token: config.users[0].user.token },
    }
    const args = ['-c', 'until [ -e "$0" ]; do sleep 0.1; done; echo "$1"', go, JSON.stringify(credential)]
    config.users[0].user = {
      exec: { apiVersion: credential.apiVersion, command: '/bin/sh', args, interactiveMode: 'Never' },
    }
    await writeFile(path, JSON.stringify(config))
    const process = run(['--kubeconfig', path, '--namespace', await cluster.namespace()], {
      PATH: globalThis.process.env.PATH,
    })
    expect(await process.fetchText('health', '/healthz')).toBe('200 ok')
    expect(await process.fetchText('health', '/readyz')).toMatch(/^503 /)
    await writeFile(go, '')
    await eventually(async () => (await process.fetchText('health', '/readyz')) === '200 ok')
  })

  test('fault 2: outlives the API server, whether it starts first or the server restarts', async () => {
    const own = await startCluster({ controllers: false, node: false })
    const attached = await attachCluster(own.kubeconfig)
    try {
      await attached.installCrds(Lamp)
      await own.stopApiServer()
      const process = run(['--kubeconfig', own.kubeconfig])
      for (const text of ['started first', 'restarted']) {
        await eventually(async () => expect(await process.fetchText('health', '/readyz')).toMatch(/^503 Cannot /))
        await own.startApiServer()
        await light(attached, 'default', text)
        await eventually(async () => (await process.fetchText('health', '/readyz')) === '200 ok')
        await own.stopApiServer()
      }
      expect(process.child.exitCode).toBeNull()
      expect(process.lines().length).toBeLessThan(15)
    } finally {
      await attached.client.close()
      await own.stop()
    }
  }, 300_000)
})

test('an embedded operator adds no signal handler, and two of them share nothing', async () => {
  const before = process.listenerCount('SIGTERM')
  const namespaces = [await cluster.namespace(), await cluster.namespace()]
  const running = await Promise.all(
    namespaces.map((each) =>
      operator.start({ kubeconfig: cluster.kubeconfig, namespaces: [each], logLevel: 'silent' }),
    ),
  )
  await light(cluster, namespaces[0], 'first')
  expect(process.listenerCount('SIGTERM')).toBe(before)
  expect(await running[1].registry.metrics()).toContain('workqueue_adds_total{name="lamp",controller="lamp"} 0')
  await running[0].stop()
  await light(cluster, namespaces[1], 'second')
  await running[1].stop()
  await expect(running[1].ready()).rejects.toThrow('lamps stopped before it was ready.')
})

test('an embedded operator refuses a bad option, and leaves no rejection behind', async () => {
  await expect(operator.start({ kubeconfig: cluster.kubeconfig, shards: 0, logLevel: 'silent' })).rejects.toThrow(
    '--shards',
  )
})
