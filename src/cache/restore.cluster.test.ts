import { execFile } from 'node:child_process'
import { rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ETCD, ETCD_PEER } from '../cluster/flags.ts'
import { startCluster } from '../cluster/start.ts'
import { findProgram, pathFolders } from '../cluster/tool-cache.ts'
import { runWidgets, Widget } from '../controller/fixtures/widget.ts'
import { defineController, defineOperator, defineValidator, deny } from '../index.ts'
import { ConfigMap, Secret } from '../kinds/index.ts'
import { attachCluster } from '../testing/cluster.ts'
import { eventually, testOperator } from '../testing/index.ts'

const echo = {
  owns: [ConfigMap],
  async reconcile({ metadata, spec }, { apply, setStatus }) {
    await apply(ConfigMap, metadata.name, { data: { text: spec.text } })
    await setStatus({ echo: spec.text }, { ready: true })
  },
}

async function edit(t, name, text) {
  await t.apply(Widget, name, { spec: { text } })
  await t.waitFor(Widget, name, ({ status }) => status.echo === text)
}

test('recovers from `etcdctl snapshot restore`, whether the server is behind the operator or has overtaken it', async () => {
  const plane = await startCluster({ controllers: false, node: false })
  const cluster = await attachCluster(plane.kubeconfig)
  onTestFinished(async () => {
    await cluster.client.close()
    await plane.stop()
  })
  const folders = [dirname(plane.binaries.etcd), ...pathFolders(process.env)]
  const run = (program, ...args) => promisify(execFile)(program, args, { cwd: plane.folder })
  const etcdctl = findProgram('etcdctl', folders)
  const revision = async () => Number(await plane.client.listEach(Widget, {}, () => {}))
  const advanceTo = async (target) => {
    while ((await revision()) <= target)
      await Promise.all(
        Array.from({ length: 25 }, () => plane.client.create(Secret, { metadata: { generateName: 'filler-' } })),
      )
  }

  const operator = defineOperator({
    name: 'widgets',
    controllers: [defineController(Widget, echo)],
    webhooks: [defineValidator(Widget, { validate: ({ spec }) => (spec.text === 'bad' ? deny('Bad.') : undefined) })],
  })
  await using t = await testOperator(operator, { cluster, startOptions: { leaderElect: true } })
  await edit(t, 'kept', 'backed up')
  await t.settled()
  await run(etcdctl, `--endpoints=${ETCD}`, 'snapshot', 'save', 'backup.db')

  for (const overtaken of [false, true]) {
    await advanceTo((await revision()) + 200)
    await edit(t, 'kept', 'lost')
    await edit(t, 'lost', 'lost')
    await t.settled()
    const held = await revision()

    const outage = t.proxy.refuse()
    await plane.restartEtcd(async () => {
      await rm(join(plane.folder, 'etcd'), { recursive: true })
      const member = [`--initial-cluster=default=${ETCD_PEER}`, `--initial-advertise-peer-urls=${ETCD_PEER}`]
      // etcd 3.6 moved this command to etcdutl.
      const restorer = findProgram('etcdutl', folders) ?? etcdctl
      await run(restorer, 'snapshot', 'restore', 'backup.db', '--data-dir=etcd', ...member)
    })
    await plane.startApiServer()
    // The operator's watches would start after this change, and so never deliver it.
    await t.delete(ConfigMap, 'kept')
    if (overtaken) await advanceTo(held + 20)
    expect((await revision()) > held).toBe(overtaken)
    outage.end()

    await t.waitFor(ConfigMap, 'kept', ({ data }) => data.text === 'backed up')
    await edit(t, 'new', `after ${overtaken}`)
    await eventually(() => expect(t.operator.problems()).toEqual([]))
    expect(await t.metric('setpoint_cache_objects', { resource: 'widgets.engine.setpoint.test' })).toBe(2)
    expect(await t.find(ConfigMap, 'lost')).toBeUndefined()
    await expect(t.apply(Widget, 'new', { spec: { text: 'bad' } })).rejects.toThrow('Bad.')
  }
}, 240_000)

describe.concurrent('a first list from a history that the server does not have', () => {
  async function startFrom(t, resourceVersion, items) {
    const body = { apiVersion: Widget.apiVersion, kind: 'WidgetList', metadata: { resourceVersion }, items }
    t.proxy.answer({ verb: 'list', resource: 'widgets' }, { code: 200, body })
    await t.start()
    await eventually(() => t.proxy.requests.some(({ verb, resource }) => verb === 'watch' && resource === 'widgets'))
  }

  test.each(['reset', 'closeWatches'])('is dropped after %s, with a warning', async (cut) => {
    await using t = await runWidgets(echo, { start: false })
    await startFrom(t, '999999999', [])
    await eventually(() =>
      t.proxy.requests.some(({ verb, resource, code }) => verb === 'watch' && resource === 'widgets' && code),
    )
    t.proxy[cut]()
    await edit(t, 'w', 'seen')
    expect(t.logs.filter(({ level }) => level === 'warn')).not.toEqual([])
  })

  test('is dropped when the connection breaks before the watch is accepted', async () => {
    await using t = await runWidgets(echo, { start: false })
    const held = t.proxy.holdResponse({ verb: 'watch', resource: 'widgets' })
    await startFrom(t, '999999999', [])
    await held.reached
    t.proxy.reset()
    held.end()
    await edit(t, 'w', 'seen')
  })

  test('loses an object that is gone with no event', async () => {
    await using t = await runWidgets({ reconcile() {}, conditions: false }, { start: false })
    const { metadata, ...rest } = await t.apply(Widget, 'w', {})
    await t.delete(Widget, 'w')
    await startFrom(t, await t.client.listEach(Widget, {}, () => {}), [{ ...rest, metadata }])
    const cached = () => t.metric('setpoint_cache_objects', { resource: 'widgets.engine.setpoint.test' })
    expect(await cached()).toBe(1)
    t.proxy.reset()
    await eventually(async () => (await cached()) === 0)
  })
})
