import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator, requeueAfter, TerminalError } from '../../index.ts'
import { ConfigMap, Secret, Service } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, gate, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const fail = (error) => Promise.reject(error)

describe.concurrent('status', () => {
  test('takes one write, which triggers nothing even when it differs each time', async () => {
    await using t = await runWidgets({
      reconcile: (_, { setStatus }) => setStatus({ echo: String(Math.random()) }, { ready: true }),
    })
    await t.apply(Widget, 'w', {})
    await t.cluster.kubectl([
      'wait',
      '-n',
      t.namespace,
      '--for=condition=Ready',
      '--timeout=60s',
      'widgets.engine.setpoint.test/w',
    ])
    await t.settled()
    expect(writesOf(t)).toEqual(['patch widgets/status w'])
    expect((await t.get(Widget, 'w')).status).toMatchObject({
      observedGeneration: 1,
      conditions: [{ type: 'Ready', status: 'True' }],
    })
  })

  test("is repaired after someone else's edit, which keeps their own fields and conditions", async () => {
    await using t = await runWidgets({ reconcile: (_, { setStatus }) => setStatus({ echo: 'ours' }) })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    const theirs = {
      type: 'Audited',
      status: 'True',
      reason: 'Done',
      message: '',
      lastTransitionTime: '2020-01-01T00:00:00Z',
    }
    await t.client.patch(
      Widget,
      { name: 'w' },
      { status: { echo: 'x', note: 'theirs', conditions: [theirs] } },
      { subresource: 'status' },
    )
    const { status } = await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Ready)
    expect(status).toMatchObject({ echo: 'ours', note: 'theirs', conditions: [theirs, { type: 'Ready' }] })
  })

  test('moves between Reconciling, Stalled and Ready, and a terminal error is not retried', async () => {
    await using t = await runWidgets({
      reconcile: ({ spec: { text } }, { setStatus }) =>
        text === 'bad'
          ? fail(new TerminalError('No good.', { reason: 'BadText' }))
          : setStatus({}, { ready: text === 'good' }),
    })
    const after = async (text) => {
      const { metadata } = await t.apply(Widget, 'w', { spec: { text } })
      const { status } = await t.waitFor(
        Widget,
        'w',
        (widget) => widget.status.observedGeneration === metadata.generation,
      )
      return status.conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`)
    }
    expect(await after('slow')).toEqual(['Ready=False Progressing', 'Reconciling=True Progressing'])
    expect(await after('bad')).toEqual(['Ready=False BadText', 'Stalled=True BadText'])
    await t.settled()
    expect(t.reconciles.at(-1)).toMatchObject({ result: 'stalled', nextIn: undefined })
    expect(await after('good')).toEqual(['Ready=True Reconciled'])
  })

  test("adds nothing to a kind that someone else defines, and a second controller's failure has its own condition", async () => {
    const controllers = [
      defineController(Service, { reconcile: () => fail(new Error('no')) }),
      defineController(Widget, { reconcile() {} }),
      defineController(Widget, { name: 'audit-log', reconcile: () => fail(new Error('no')) }),
    ]
    await using t = await testOperator(defineOperator({ name: 'widgets', controllers }))
    const service = await t.apply(Service, 'w', { spec: { ports: [{ port: 80 }] } })
    await t.apply(Widget, 'w', {})
    await t.waitFor(
      Widget,
      'w',
      (widget) => conditionsOf(widget).AuditLogFailing && conditionsOf(widget).Ready?.status === 'True',
    )
    await eventually(async () => (await t.events(Service, 'w')).length > 0)
    expect(await t.get(Service, 'w')).toEqual(service)
  })
})

describe.concurrent('failures', () => {
  test('fault 8: retries a handler that threw once, with no further edit', async () => {
    let calls = 0
    await using t = await runWidgets({ reconcile: () => (++calls === 1 ? fail(new Error('once')) : undefined) })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.settled()
    expect(t.reconciles.map(({ result }) => result)).toEqual(['error', 'success'])
    expect(await t.metric('controller_runtime_reconcile_errors_total', { controller: 'widget' })).toBe(1)
    expect(await t.events(Widget, 'w')).toMatchObject([{ type: 'Warning', reason: 'ReconcileFailed', message: 'once' }])
  })

  test("reports an error's causes, and masks the values of listed Secrets in them", async () => {
    await using t = await runWidgets({
      reads: [Secret],
      async reconcile(_, { store }) {
        const [{ data }] = await store(Secret).list()
        throw new TypeError('fetch failed', { cause: new Error(`refused ${atob(data.KEY)}`) })
      },
    })
    await t.apply(Secret, 's', { stringData: { KEY: 'hunter2-hunter2' } })
    await t.apply(Widget, 'w', {})
    const widget = await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready)
    expect(conditionsOf(widget).Ready.message).toBe('fetch failed: refused (masked)')
  })

  test('retries a terminal failure until status shows it', async () => {
    await using t = await runWidgets({ reconcile: () => fail(new TerminalError('No good.')) })
    const refused = t.proxy.answer({ subresource: 'status' }, { code: 500 })
    await t.apply(Widget, 'w', {})
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Stalled)
    expect(refused.hits).toBe(1)
  })

  test('retries a pass whose last write finished after its timeout', async () => {
    let signal
    await using t = await runWidgets({ timeout: '2s', reconcile: (_, context) => void (signal = context.signal) })
    const held = t.proxy.holdResponse({ subresource: 'status' })
    await t.apply(Widget, 'w', {})
    await held.reached
    await eventually(() => signal.aborted)
    held.end()
    await eventually(() => t.reconciles.at(-1)?.result === 'success')
    expect(t.reconciles[0].result).toBe('error')
    await t.ready(Widget, 'w')
  })

  test('fault 28: retry intervals grow although the message changes', async () => {
    await using t = await runWidgets({ reconcile: () => fail(new Error(`at ${Math.random()}`)) })
    await t.apply(Widget, 'w', {})
    await eventually(() => t.reconciles.length >= 5)
    const runs = t.reconciles.slice(0, 5)
    expect(runs.map(({ triggers }) => triggers.map(({ cause }) => cause).join())).toEqual([
      'created',
      'retry',
      'retry',
      'retry',
      'retry',
    ])
    expect(runs.map(({ nextIn }) => Math.floor(Math.log2(nextIn / 100)))).toEqual([0, 1, 2, 3, 4])
  })

  test('counts a repeated failure in one Event, and gives up only when the policy says so', async () => {
    await using t = await runWidgets({ retry: { minDelay: 1, attempts: 5 }, reconcile: () => fail(new Error('same')) })
    await t.apply(Widget, 'w', {})
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Stalled?.reason === 'RetriesExhausted')
    await t.settled()
    expect(t.reconciles).toHaveLength(5)
    expect((await t.events(Widget, 'w')).filter(({ reason }) => reason === 'ReconcileFailed')).toMatchObject([
      { count: 4 },
    ])
    await t.apply(Widget, 'w', { spec: { text: 'edited' } })
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Stalled?.observedGeneration === 2)
    await t.settled()
    expect(t.reconciles).toHaveLength(10)
  })

  test('fault 9: an object that no longer fits the schema is reported, stops no other, and can be deleted', async () => {
    const names = { group: 'unfit.setpoint.test', version: 'v1', kind: 'Gadget' }
    const [Old, Gadget] = [z.string(), z.int()].map((size) => defineKind({ ...names, spec: z.object({ size }) }))
    await using t = await testOperator(
      defineOperator({ name: 'gadgets', controllers: [defineController(Gadget, { reconcile() {}, finalize() {} })] }),
      { start: false },
    )
    await t.cluster.installCrds(Old)
    await eventually(() =>
      t.apply(Old, 'bad', { metadata: { finalizers: ['gadgets.setpoint.dev/gadget'] }, spec: { size: 'large' } }),
    )
    await t.cluster.installCrds(Gadget)
    await eventually(() => t.apply(Gadget, 'good', { spec: { size: 1 } }))
    await t.start()
    await t.ready(Gadget, 'good')
    const bad = await t.waitFor(Gadget, 'bad', (gadget) => conditionsOf(gadget).Stalled)
    expect(conditionsOf(bad).Stalled).toMatchObject({
      reason: 'InvalidSpec',
      message: expect.stringContaining('spec.size'),
    })
    await t.delete(Gadget, 'bad')
    await t.gone(Gadget, 'bad')
  })

  test('a timed-out handler is reported at once, can write nothing, and keeps its key until it settles', async () => {
    const [release, late] = [gate(), []]
    await using t = await runWidgets({
      owns: [ConfigMap],
      timeout: '3s',
      async reconcile({ spec }, { signal, apply }) {
        late.push(spec.text)
        if (spec.text !== 'hang') return
        await once(signal, 'abort')
        await release.opened
        late.push(await apply(ConfigMap, 'w', {}).catch(({ name }) => name))
      },
    })
    await t.apply(Widget, 'w', { spec: { text: 'hang' } })
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Ready?.reason === 'Timeout')
    await t.apply(Widget, 'w', { spec: { text: 'go' } })
    await t.operator.catchUp()
    release.open()
    await t.ready(Widget, 'w')
    expect(late.slice(0, 3)).toEqual(['hang', 'TimeoutError', 'go'])
    expect(await t.find(ConfigMap, 'w')).toBeUndefined()
  })

  test("keeps a Secret's values out of logs, Events, status and reports", async () => {
    const value = 'hunter2-hunter2'
    await using t = await runWidgets({
      owns: [Secret],
      async reconcile(_, { ensure, log, event }) {
        const secret = await ensure(Secret, 'w', () => ({ stringData: { KEY: value } }))
        log.child({ value }).info({ secret, error: new Error(value) }, `got ${value}`)
        event('Normal', 'Careless', value)
        throw new TerminalError(`cannot log in with ${value}`)
      },
    })
    await t.apply(Widget, 'w', {})
    const widget = await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Stalled)
    await t.settled()
    const shown = JSON.stringify([widget, t.logs, t.reconciles, await t.events()])
    expect(shown).toContain('cannot log in with (masked)')
    for (const form of [value, btoa(value)]) expect(shown).not.toContain(form)
  })
})

describe.concurrent('scheduling', () => {
  test('runs again after a requeue, a resync and an outside trigger', async () => {
    let [calls, trigger] = [0, undefined]
    await using t = await runWidgets({
      resync: 200,
      source: (context) => void (trigger = context.trigger),
      reconcile: () => (++calls === 1 ? requeueAfter(10) : undefined),
    })
    const causes = () => t.reconciles.flatMap(({ triggers }) => triggers.map(({ cause }) => cause))
    const { metadata } = await t.apply(Widget, 'w', {})
    await eventually(() => causes().length >= 3)
    expect(causes().slice(0, 3)).toEqual(['created', 'requeue', 'resync'])
    trigger(metadata)
    await eventually(() => causes().includes('external'))
    expect(writesOf(t)).toHaveLength(1)
  })

  test('works on no more objects at once than its concurrency', async () => {
    const release = gate()
    await using t = await runWidgets({ concurrency: 2, reconcile: () => release.opened })
    for (const name of 'abcde') await t.apply(Widget, name, {})
    await eventually(async () => expect(await t.metric('workqueue_depth')).toBe(3))
    await eventually(async () => expect(await t.metric('controller_runtime_active_workers')).toBe(2))
    release.open()
    for (const name of 'abcde') await t.ready(Widget, name)
  })
})

test('a delete that finds nothing is not reported as a failed write', async () => {
  await using t = await runWidgets({
    writes: [{ kind: Secret, verbs: ['delete'] }],
    reconcile: async ({ metadata }, { store }) => {
      await store(Secret).delete(metadata)
    },
  })
  await t.apply(Widget, 'w', {})
  await t.settled()
  expect(t.writes[0]).toMatchObject({ verb: 'delete', resource: 'secrets', code: 404 })
  expect(t.reconciles[0]).toMatchObject({ result: 'success', writes: [{ subresource: 'status' }] })
})
