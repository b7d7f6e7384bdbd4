import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator } from '../../index.ts'
import { ConfigMap, Namespace } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, writesOf } from '../fixtures/widget.ts'

const Tenant = defineKind({
  group: 'selector.setpoint.test',
  version: 'v1',
  kind: 'Tenant',
  spec: z.object({ text: z.string().optional(), also: z.string().optional() }),
})

async function runTenants(during = async () => {}) {
  const [team, cleaned] = [randomUUID(), []]
  const controller = defineController(Tenant, {
    owns: [ConfigMap],
    async reconcile({ spec }, { apply, create, children, prune }) {
      await during()
      await apply(ConfigMap, 'own', { data: { text: spec.text ?? '' } })
      if (spec.also) await apply(ConfigMap, { namespace: spec.also, name: 'far' }, {})
      if (!children(ConfigMap).some(({ metadata }) => metadata.generateName)) await create(ConfigMap, 'once-', {})
      await prune()
    },
    finalize: ({ metadata }, { children }) => void cleaned.push([metadata.namespace, children(ConfigMap).length]),
  })
  const t = await testOperator(defineOperator({ name: 'tenants', controllers: [controller] }), {
    namespaceSelector: { team },
  })
  const select = (name, isIn) => t.patch(Namespace, name, { metadata: { labels: { team: isIn ? team : null } } })
  const cached = async () => [
    ...new Set((await t.metrics()).match(/(?<=resource="configmaps",watched_namespace=")[^"]*/g)),
  ]
  const configs = async (namespace) =>
    (await t.client.list(ConfigMap, { namespace, labels: { 'app.kubernetes.io/managed-by': 'tenants' } })).map(
      ({ data }) => data?.text,
    )
  return Object.assign(t, { select, cached, configs, cleaned })
}

describe.concurrent('under a namespace selector', () => {
  test('it works in and caches a namespace only while that matches, and leaving destroys nothing', async () => {
    await using t = await runTenants()
    await t.apply(Tenant, 'a', { spec: { text: 'one' } })
    await t.settled()
    expect([writesOf(t), await t.cached()]).toEqual([[], []])
    await t.select(t.namespace, true)
    await t.ready(Tenant, 'a')
    expect(await t.cached()).toEqual([t.namespace])

    await t.select(t.namespace, false)
    await t.settled()
    await t.patch(Tenant, 'a', { spec: { text: 'two' } })
    await t.restart()
    await t.settled()
    expect([await t.configs(t.namespace), await t.cached(), t.cleaned]).toEqual([[undefined, 'one'], [], []])

    // The parents come before their children here, and must wait for them.
    const slow = t.proxy.holdResponse({ verb: 'list', resource: 'configmaps' })
    await t.select(t.namespace, true)
    await slow.reached
    expect(t.operator.problems()).toEqual([])
    slow.end()
    await t.ready(Tenant, 'a')
    expect(await t.configs(t.namespace)).toEqual([undefined, 'two'])
  })

  test.each(['running', 'down'])(
    'an object that left while it was %s is still cleaned up, with its children elsewhere',
    async (state) => {
      await using t = await runTenants()
      const other = await t.cluster.namespace()
      await t.select(t.namespace, true)
      await t.apply(Tenant, 'a', { spec: { also: other } })
      await t.waitFor(Tenant, 'a', (each) => conditionsOf(each).Stalled?.message.includes('--namespace-selector'))
      await t.select(other, true)
      await t.ready(Tenant, 'a')
      if (state === 'down') await t.stop()
      for (const name of [t.namespace, other]) await t.select(name, false)
      await t.settled()
      await t.delete(Tenant, 'a')
      if (state === 'down') await t.start()
      await t.gone(Tenant, 'a')
      expect([t.cleaned, await t.configs(other)]).toEqual([[[t.namespace, 2]], []])
      await eventually(async () => expect(await t.cached()).toEqual([]))
    },
  )

  test('a reconcile keeps its children in view when its namespace leaves midway', async () => {
    let during
    await using t = await runTenants(async () => during?.())
    await t.select(t.namespace, true)
    await t.apply(Tenant, 'a', { spec: {} })
    await t.ready(Tenant, 'a')
    await t.settled()
    during = async () => {
      during = undefined
      await t.select(t.namespace, false)
      await t.operator.catchUp()
    }
    await t.patch(Tenant, 'a', { spec: { text: 'last' } })
    await t.settled()
    expect(await t.configs(t.namespace)).toEqual([undefined, 'last'])
  })
})
