import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { BIN, launch, newProject, put, tempFolder } from '../../cli/fixtures/command.ts'
import { defineController, defineKind, defineOperator, defineValidator } from '../../index.ts'
import { ConfigMap } from '../../kinds/index.ts'
import { planOperator } from '../../plan/plan.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { connect } from '../connect.ts'
import { kubeconfigOf, open, serve } from '../fixtures/setup.ts'

const cluster = await testCluster()
const Probe = defineKind({ group: 'home.setpoint.test', version: 'v1', kind: 'Probe', spec: z.object({}) })

afterEach(() => vi.unstubAllEnvs())

/** The cluster that the shell's KUBECONFIG names. It records each request. */
async function production() {
  const requests = []
  const port = await serve(createServer((request, response) => (requests.push(request.url), response.end('{}'))))
  const KUBECONFIG = join(tempFolder({ k: kubeconfigOf({ server: `http://127.0.0.1:${port}` }, {}) }), 'k')
  vi.stubEnv('KUBECONFIG', KUBECONFIG)
  return { requests, KUBECONFIG }
}

/** The server that a bare `connect()` gives, once it has answered a request. */
async function reached() {
  const client = await connect()
  await client.discover('v1', 'ConfigMap').finally(() => client.close())
  return client.server
}

async function probeIn(namespace) {
  await cluster.installCrds(Probe)
  await cluster.client.create(Probe, { metadata: { namespace, name: 'p' }, spec: {} })
}

test("in the test kit, handlers, webhooks and sources get the operator's cluster, and the test keeps its own", async () => {
  const { requests } = await production()
  const mine = await open({})
  const seen = {}
  const controller = defineController(Probe, {
    source: async () => void (seen.source = await reached()),
    reconcile: async () => void (seen.reconcile = await reached()),
  })
  const validator = defineValidator(Probe, { validate: async () => void (seen.webhook = await reached()) })
  await using t = await testOperator(defineOperator({ name: 'home', controllers: [controller], webhooks: [validator] }))
  await t.apply(Probe, 'p', { spec: {} })
  const { server } = t.operator.client
  await eventually(() => expect(seen).toEqual({ source: server, reconcile: server, webhook: server }))
  expect(requests).toEqual([])

  await mine.get(ConfigMap, { name: 'mine' })
  expect(requests).toEqual(['/api/v1/namespaces/default/configmaps/mine'])
})

test("an embedded operator's code cannot use a bare client made outside it for another cluster", async () => {
  const namespace = await cluster.namespace()
  await probeIn(namespace)
  vi.stubEnv('KUBECONFIG', cluster.kubeconfig)
  const same = await open({})
  const { requests } = await production()
  const other = await open({})
  const [reports, servers] = [[], []]
  const controller = defineController(Probe, {
    retry: { attempts: 1 },
    async reconcile() {
      servers.push(await reached())
      await same.list(ConfigMap, { namespace })
      await other.delete(ConfigMap, { name: 'precious' })
    },
  })
  const running = await defineOperator({ name: 'home', controllers: [controller] }).start({
    kubeconfig: cluster.kubeconfig,
    namespaces: [namespace],
    logLevel: 'silent',
    onReconcile: (report) => reports.push(report),
  })
  onTestFinished(() => running.stop())
  await eventually(() => expect(reports[0].message).toMatch(/"precious".* made outside the operator/))
  running.trigger(controller, { namespace, name: 'p' })
  await eventually(() => expect(servers.length).toBeGreaterThan(1))
  expect(new Set(servers)).toEqual(new Set([cluster.client.server]))
  expect(requests).toEqual([])
})

test("a job that has lost its handler's async context cannot connect to another cluster", async () => {
  const { requests, KUBECONFIG } = await production()
  const queue = []
  const controller = defineController(Probe, { reconcile: () => void queue.push(reached) })
  {
    await using t = await testOperator(defineOperator({ name: 'home', controllers: [controller] }))
    await t.apply(Probe, 'p', { spec: {} })
    await eventually(() => queue.length > 0)
    const [job] = queue
    await expect(job()).rejects.toThrow(`an operator in this process runs against ${cluster.client.server}`)
    expect(requests).toEqual([])

    await (await open({ kubeconfig: KUBECONFIG })).get(ConfigMap, { name: 'named' })
    vi.stubEnv('KUBECONFIG', cluster.kubeconfig)
    expect(await job()).toBe(cluster.client.server)
  }
  vi.stubEnv('KUBECONFIG', KUBECONFIG)
  await (await open({})).get(ConfigMap, { name: 'after' })
  expect(requests.map((url) => url.split('/').at(-1))).toEqual(['named', 'after'])
})

test('under a plan it reads the planned cluster, and cannot write', async () => {
  const namespace = await cluster.namespace()
  await probeIn(namespace)
  const { requests } = await production()
  const controller = defineController(Probe, {
    async reconcile() {
      const client = await open({})
      await client.get(Probe, { namespace, name: 'p' })
      await client.create(ConfigMap, { metadata: { namespace, name: 'made' } })
    },
  })
  const operator = defineOperator({ name: 'home', controllers: [controller] })
  const { errors } = await planOperator(operator, { kubeconfig: cluster.kubeconfig, namespaces: [namespace] })
  expect(errors).toEqual([expect.stringContaining('a plan must not write')])
  expect(await cluster.client.find(ConfigMap, { namespace, name: 'made' })).toBeUndefined()
  expect(requests).toEqual([])
})

describe("a client made at a module's top level", () => {
  const source = (topLevel) => `
    import { defineOperator, defineController } from 'setpoint'
    import { connect } from 'setpoint/client'
    import { ConfigMap } from 'setpoint/kinds'
    const client = await connect()
    const ask = async (who: string) => console.error(who, (await client.discover('v1', 'ConfigMap'))?.plural)
    ${topLevel}
    const controller = defineController(ConfigMap, { labels: { no: 'object' }, source: () => ask('source'), reconcile() {} })
    export default defineOperator({ name: 'top-level', controllers: [controller] })`
  const flags = ['--kubeconfig', cluster.kubeconfig]
  const quiet = ['--metrics-bind-address=0', '--health-probe-bind-address=0']

  test("reaches only the operator's cluster under each command, and in the bundle", { timeout: 240_000 }, async () => {
    const project = await newProject('top-level')
    const { requests, KUBECONFIG } = await production()
    const node = (...args) => launch(process.execPath, args, { cwd: project, env: { KUBECONFIG } })
    const hear = async (program, pattern) => {
      await program.says(pattern)
      await program.stop()
    }

    put(project, { 'src/operator.ts': source("await ask('top').catch((error) => console.error(error.message))") })
    expect((await node(BIN, 'build').done).all).toContain('the operator is not running, so it has no cluster')
    expect((await node(BIN, 'plan', ...flags).done).all).toContain('top configmaps')
    await hear(node(BIN, 'run', ...flags, ...quiet), /top configmaps.*source configmaps/s)
    await hear(node('dist/operator.mjs', ...flags, ...quiet), /top configmaps.*source configmaps/s)
    await hear(node(BIN, 'dev', ...flags), /has no cluster.*source configmaps/s)
    expect(requests).toEqual([])
  })
})
