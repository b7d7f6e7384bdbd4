import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineMutator, defineOperator } from '../../index.ts'
import { ClusterRole, ConfigMap, Deployment } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget, workload, writesOf } from '../fixtures/widget.ts'

const configs = {
  owns: [ConfigMap],
  async reconcile({ spec }, { apply }) {
    await apply(ConfigMap, 'w', { data: { text: spec.text, mode: 'ours' } })
    await apply(ConfigMap, 'other', { data: { text: spec.text } })
  },
}

const paused = (t) => t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Ready?.reason === 'FieldConflict')

async function expectNamed(t, against, field) {
  const says = expect.stringContaining(field)
  await eventually(async () =>
    expect(await t.events(Widget, 'w')).toContainEqual(
      expect.objectContaining({ type: 'Warning', reason: 'FieldConflict', message: says }),
    ),
  )
  expect(t.logs).toContainEqual(expect.objectContaining({ level: 'warn', against, message: says }))
  expect(await t.metric('setpoint_fights_total', { against, field })).toBeGreaterThan(0)
}

describe.concurrent('a fight', () => {
  test('with another writer is paused and named, holds up no new body, and ends when the other side stops', async () => {
    await using t = await runWidgets(configs)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    const theirs = { metadata: { name: 'w' }, data: { mode: 'theirs' } }
    await eventually(async () => {
      await t.client.apply(ConfigMap, theirs, { fieldManager: 'rival', force: true })
      return conditionsOf(await t.get(Widget, 'w')).Ready.message.includes('"rival" keeps changing')
    })
    await expectNamed(t, 'rival', 'data.mode')
    await t.apply(Widget, 'w', { spec: { text: 'next' } })
    await t.ready(Widget, 'w')
    expect((await t.get(ConfigMap, 'w')).data).toEqual({ text: 'next', mode: 'ours' })
  })

  test('with whatever deletes the child is paused', async () => {
    await using t = await runWidgets(configs)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await eventually(async () => {
      await t.delete(ConfigMap, 'w')
      return conditionsOf(await t.get(Widget, 'w')).Ready.message.includes('keeps being deleted')
    })
    await t.ready(Widget, 'w')
    await t.get(ConfigMap, 'w')
  })

  test('between two controllers of one operator is paused and named', async () => {
    const setting = (name) =>
      defineController(Widget, {
        name,
        owns: [ConfigMap],
        reconcile: (_, { apply }) => apply(ConfigMap, 'w', { data: { mode: name } }),
      })
    await using t = await testOperator(defineOperator({ name: 'widgets', controllers: ['one', 'two'].map(setting) }))
    await t.apply(Widget, 'w', {})
    await eventually(() => t.reconciles.some(({ message }) => /"widgets\/(one|two)" keeps changing/.test(message)))
    const { against } = t.reconciles.flatMap(({ fights }) => fights)[0]
    await expectNamed(t, against, 'data.mode')
  })

  test('with its own ever-changing body is paused and named', async () => {
    const reconcile = (_, { apply }) => apply(ConfigMap, 'w', { data: { id: randomUUID() } })
    await using t = await runWidgets({ owns: [ConfigMap], reconcile })
    await t.apply(Widget, 'w', {})
    await paused(t)
    await expectNamed(t, 'widgets/widget', 'data.id')
  })

  test('with an ever-changing body is also paused if it is in two children, or in a child that is replaced', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile({ spec }, context) {
        for (const name of 'ab')
          await context[spec.text](ConfigMap, `${spec.text}-${name}`, { data: { id: randomUUID() } })
      },
    })
    for (const text of ['apply', 'replace']) await t.apply(Widget, text, { spec: { text } })
    for (const name of ['apply', 'replace'])
      await t.waitFor(Widget, name, (widget) => conditionsOf(widget).Ready?.message.includes('differs in each'), {
        timeout: '90s',
      })
  })

  test('with a mutating webhook settles at once, stays settled after a restart, and is named', async () => {
    const mirror = defineMutator(Deployment, {
      mutate({ spec: { template } }) {
        const [container] = template.spec.containers
        if (container.image.startsWith('mirror/')) return
        container.image = `mirror/${container.image}`
        template.metadata.annotations = { 'example.com/stamp': randomUUID() }
      },
    })
    const reconcile = (_, { apply }) => apply(Deployment, 'w', workload())
    const controllers = [defineController(Widget, { owns: [Deployment], reconcile })]
    await using t = await testOperator(defineOperator({ name: 'mirrored', controllers, webhooks: [mirror] }))
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.settled()
    await expectNamed(t, 'admission', 'spec.template.spec.containers[name=main].image')
    await t.restart()
    await t.settled()
    expect(writesOf(t).filter((each) => each.includes('deployments'))).toEqual(['apply deployments w'])
  })

  test('over the rules of an aggregated ClusterRole never begins', async () => {
    const name = `aggregated-${randomUUID()}`
    const aggregationRule = {
      clusterRoleSelectors: [{ matchLabels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } }],
    }
    const reconcile = (_, { apply }) => apply(ClusterRole, name, { aggregationRule, rules: [] })
    const Team = defineKind({ group: 'fights.setpoint.test', version: 'v1', kind: 'Team', spec: z.object({}) })
    const controllers = [defineController(Team, { owns: [ClusterRole], reconcile })]
    const permissions = [{ apiGroups: [ClusterRole.group], resources: ['clusterroles'], verbs: ['escalate'] }]
    await using t = await testOperator(defineOperator({ name: 'aggregating', controllers, permissions }), {
      watchNamespaces: 'all',
    })
    await t.apply(Team, 'w', { spec: {} })
    await t.waitFor(ClusterRole, name, ({ rules }) => rules?.length)
    await t.settled()
    expect(writesOf(t).filter((each) => each.includes('clusterroles'))).toHaveLength(1)
  })
})
