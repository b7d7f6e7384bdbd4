import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator, isReady, TerminalError } from '../../index.ts'
import { ConfigMap, Job, Secret } from '../../kinds/index.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { conditionsOf, gate, podTemplate, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const replaceWith = (t, { apiVersion, kind }, spec) =>
  t.cluster.kubectl(
    ['replace', '-n', t.namespace, '-f', '-'],
    JSON.stringify({ apiVersion, kind, metadata: { name: 'w' }, spec }),
  )

describe.concurrent('finalize', () => {
  test('runs after a kubectl replace to a spec that the operator refuses', async () => {
    const names = { group: 'strict.setpoint.test', version: 'v1', kind: 'Gadget' }
    const [Loose, Gadget] = [z.int(), z.int().max(5)].map((size) => defineKind({ ...names, spec: z.object({ size }) }))
    const finalized = []
    const finalize = ({ spec }) => void finalized.push(spec.size)
    const controllers = [defineController(Gadget, { reconcile() {}, finalize })]
    await using t = await testOperator(defineOperator({ name: 'gadgets', controllers }))
    await t.cluster.installCrds(Loose)
    await t.apply(Gadget, 'w', { spec: { size: 1 } })
    await t.ready(Gadget, 'w')
    await eventually(() => replaceWith(t, Gadget, { size: 9 }))
    await t.waitFor(Gadget, 'w', (each) => conditionsOf(each).Stalled?.reason === 'InvalidSpec')
    expect((await t.get(Gadget, 'w')).metadata.finalizers).toHaveLength(1)
    await t.delete(Gadget, 'w')
    await t.gone(Gadget, 'w')
    expect(finalized).toEqual([9])
  })

  test('runs once for an object that was replaced and deleted before its finalizer was back', async () => {
    const [release, calls] = [gate(), []]
    await using t = await runWidgets({
      reconcile: ({ spec }) => (calls.push(`reconcile ${spec.text}`), release.opened),
      finalize: ({ spec }) => void calls.push(`finalize ${spec.text}`),
    })
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await eventually(() => calls.length > 0)
    await replaceWith(t, Widget, { text: 'b' })
    await t.delete(Widget, 'w')
    await t.apply(Widget, 'w', { spec: { text: 'namesake' } })
    await t.operator.catchUp()
    release.open()
    await t.ready(Widget, 'w')
    expect(calls).toEqual(['reconcile a', 'finalize b', 'reconcile namesake'])
  })

  test('is not run again once a person has removed the finalizer of a deleted object', async () => {
    await using t = await runWidgets({
      retry: { minDelay: '1h', maxDelay: '1h' },
      reconcile() {},
      finalize: () => Promise.reject(new Error('no')),
    })
    await t.apply(Widget, 'w', { metadata: { finalizers: ['example.com/other'] } })
    await t.ready(Widget, 'w')
    await t.delete(Widget, 'w')
    await t.settled()
    t.clear()
    await t.patch(Widget, 'w', { metadata: { finalizers: ['example.com/other'] } })
    await t.settled()
    expect(t.reconciles).toEqual([])
  })

  test('keeps the finalizer while it says that it is not ready, and is run again unasked', async () => {
    let isDone = false
    await using t = await runWidgets({
      reconcile() {},
      finalize: (_, { setStatus }) => (isDone ? undefined : setStatus({}, { ready: false, reason: 'Draining' })),
    })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.delete(Widget, 'w')
    await eventually(() => t.reconciles.filter(({ handler }) => handler === 'finalize').length >= 2)
    expect(conditionsOf(await t.get(Widget, 'w')).Ready).toMatchObject({ status: 'False', reason: 'Draining' })
    isDone = true
    await t.gone(Widget, 'w')
  })

  test('runs for a finalizer that an earlier release named with the finalizer option', async () => {
    const finalized = []
    const handlers = { reconcile() {}, finalize: ({ metadata }) => void finalized.push(metadata.name) }
    await using first = await runWidgets({ ...handlers, finalizer: 'example.com/cleanup' })
    for (const name of ['early', 'late']) await first.apply(Widget, name, {})
    await first.settled()
    await first.stop()
    await first.delete(Widget, 'early')
    await using t = await runWidgets(handlers, { namespace: first.namespace })
    await t.settled()
    await t.delete(Widget, 'late')
    for (const name of ['early', 'late']) await t.gone(Widget, name)
    expect(finalized).toEqual(['early', 'late'])
  })

  test('of a renamed controller says what blocks the deletion, and formerNames takes everything over', async () => {
    const [far, finalized] = [await (await testCluster()).namespace(), []]
    const handlers = {
      owns: [ConfigMap, Secret],
      async reconcile({ metadata: { name } }, { children, create, replace }) {
        if (children(ConfigMap).length === 0) await create(ConfigMap, { namespace: far, name }, {})
        await replace(Secret, name, { stringData: { a: 'b' } })
      },
      finalize: ({ metadata }) => void finalized.push(metadata.name),
    }
    await using first = await runWidgets(handlers, { watchNamespaces: [far] })
    const options = { namespace: first.namespace, watchNamespaces: [far] }
    await first.apply(Widget, 'deleted', {})
    await first.settled()
    await first.stop()
    await first.delete(Widget, 'deleted')
    await using renamed = await runWidgets({ ...handlers, name: 'new' }, options)
    const stuck = await renamed.waitFor(Widget, 'deleted', (each) => conditionsOf(each).Stalled)
    expect(conditionsOf(stuck).Stalled).toMatchObject({
      reason: 'UnknownFinalizer',
      message: expect.stringContaining("formerNames: ['widget']"),
    })
    await renamed.stop()
    await first.apply(Widget, 'live', {})
    first.proxy.answer({ resource: 'widgets', name: 'deleted' }, { code: 500 }, { times: Infinity })
    await first.start()
    await first.ready(Widget, 'live')
    await first.stop()
    finalized.length = 0
    await using t = await runWidgets({ ...handlers, name: 'new', formerNames: ['widget'] }, options)
    await t.gone(Widget, 'deleted')
    await t.settled()
    expect((await t.get(Widget, 'live')).metadata.finalizers).toEqual(['widgets.setpoint.dev/new'])
    expect([finalized, writesOf(t).filter((each) => each.startsWith('create'))]).toEqual([['deleted'], []])
    await t.delete(Widget, 'live')
    await t.gone(Widget, 'live')
    const labels = { 'app.kubernetes.io/managed-by': 'widgets' }
    expect(await t.client.list(ConfigMap, { namespace: far, labels })).toEqual([])
  })
})

describe.concurrent('a Job with a time to live', () => {
  const jobs = (verb, ttlSecondsAfterFinished) => ({
    owns: [Job],
    async reconcile({ spec }, context) {
      const template = podTemplate({ args: [spec.text] }, { restartPolicy: 'Never' })
      const body = { spec: { ttlSecondsAfterFinished, template } }
      const job = await context[verb](Job, 'w', verb === 'ensure' ? () => body : body)
      await context.setStatus({}, { ready: isReady(job) })
    },
  })
  const runs = (t) => t.writes.filter(({ resource, code, dryRun }) => resource === 'jobs' && code === 201 && !dryRun)

  test.each(['replace', 'apply', 'ensure'])('from %s runs once, although it ends during downtime', async (verb) => {
    await using t = await runWidgets(jobs(verb, 0))
    const running = await t.node.holdJob('w')
    await t.apply(Widget, 'w', {})
    await t.settled()
    await t.stop()
    await running.release()
    await t.ready(Job, 'w')
    await t.start()
    await t.gone(Job, 'w')
    await t.restart()
    await t.settled()
    await t.ready(Widget, 'w')
    expect(runs(t)).toHaveLength(1)
    if (verb === 'ensure') return
    await t.apply(Widget, 'w', { spec: { text: 'changed' } })
    await t.ready(Widget, 'w')
    expect(runs(t)).toHaveLength(2)
  })

  test('that failed is not taken for a success once it has expired', async () => {
    await using t = await runWidgets(jobs('replace', 0))
    await t.node.holdJob('w')
    await t.apply(Widget, 'w', {})
    await t.waitFor(Job, 'w')
    await t.patch(Job, 'w', { spec: { activeDeadlineSeconds: 1 } })
    await t.gone(Job, 'w')
    await t.settled()
    expect([runs(t).length, conditionsOf(await t.get(Widget, 'w')).Ready.status]).toEqual([1, 'False'])
  })

  test('that expired unseen is neither run again nor taken for a success', async () => {
    await using t = await runWidgets(jobs('replace', 0))
    await t.node.holdJob('w')
    await t.apply(Widget, 'w', {})
    await t.waitFor(Job, 'w')
    // As if its hour were over.
    await t.patch(Job, 'w', { spec: { ttlSecondsAfterFinished: 1 } })
    await t.settled()
    await t.stop()
    await t.node.releaseAll()
    await t.gone(Job, 'w')
    await t.start()
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Stalled?.reason === 'JobResultUnknown')
    expect(runs(t)).toHaveLength(1)
  })

  test('is not run again when an earlier export of the parent is applied', async () => {
    await using t = await runWidgets(jobs('replace', 0))
    await t.node.holdJob('w')
    await t.apply(Widget, 'w', {})
    const { annotations } = (await t.waitFor(Widget, 'w', ({ metadata }) => metadata.annotations)).metadata
    await t.node.releaseAll()
    await t.ready(Widget, 'w')
    await t.gone(Job, 'w')
    await t.patch(Widget, 'w', { metadata: { annotations } })
    await t.settled()
    await t.restart()
    await t.ready(Widget, 'w')
    await t.settled()
    expect(runs(t)).toHaveLength(1)
  })

  test('runs again if a person deletes it before it expires', async () => {
    await using t = await runWidgets(jobs('replace', 3600))
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.delete(Job, 'w')
    await eventually(() => expect(runs(t)).toHaveLength(2))
  })
})

describe.concurrent('a failing reconcile', () => {
  test.each([
    ['creates a child', ({ create }) => create(ConfigMap, 'w-', {}), Error],
    ['creates a child and stalls', ({ create }) => create(ConfigMap, 'w-', {}), TerminalError],
    [
      'patches its own object',
      ({ store }) => store(Widget).patch('w', { metadata: { labels: { at: randomUUID() } } }),
      Error,
    ],
  ])('that %s is not woken by that, and is by an edit', async (_, write, Failure) => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      writes: [{ kind: Widget, verbs: ['patch'] }],
      retry: { minDelay: '1h', maxDelay: '1h' },
      async reconcile(_, context) {
        await write(context)
        throw new Failure('no')
      },
    })
    for (const size of [1, 2]) {
      await t.apply(Widget, 'w', { spec: { size } })
      await t.settled()
      expect(t.reconciles).toHaveLength(size)
    }
  })

  test.each([
    ['its own spec', (t, { store }, n) => store(Widget).patch('w', { spec: { size: n } })],
    ['a watched object through another client', (t, _, n) => t.apply(ConfigMap, 'c', { data: { n: `${n}` } })],
  ])('that writes %s still backs off', async (_, write) => {
    let runs = 0
    await using t = await runWidgets({
      watches: [ConfigMap],
      writes: [{ kind: Widget, verbs: ['patch'] }],
      async reconcile(_, context) {
        await context.get(ConfigMap, 'c')
        await write(t, context, ++runs)
        throw new Error('no')
      },
    })
    await t.apply(Widget, 'w', {})
    await eventually(() => t.reconciles.length >= 5)
    // A slow watch adds the write's own event to the triggers, so it is the wait that shows the backoff.
    const [fourth, fifth] = t.reconciles.slice(3)
    expect([fifth.failures, fourth.nextIn >= 800]).toEqual([5, true])
    expect(fifth.startedAt - fourth.startedAt).toBeGreaterThanOrEqual(Math.floor(fourth.nextIn))
  })

  test('has one Event whatever its messages, whose count goes on after a restart', async () => {
    await using t = await runWidgets({
      retry: { minDelay: 1, attempts: 5 },
      reconcile(_, { event }) {
        event('Warning', 'Backend', `request 1${randomUUID()} failed`)
        throw new Error(`request ${randomUUID()} failed`)
      },
    })
    const counts = async (wanted) =>
      (await t.events(Widget, 'w')).filter(({ reason }) => reason === wanted).map(({ count }) => count)
    await t.apply(Widget, 'w', {})
    await eventually(() => t.reconciles.length === 5)
    expect(await counts('ReconcileFailed')).toEqual([4])
    await t.restart()
    await eventually(() => t.reconciles.length === 10)
    expect([await counts('ReconcileFailed'), (await counts('Backend')).length]).toEqual([[8], 1])
  })

  test('whose create lost its reply goes on however long the list takes', async () => {
    await using t = await runWidgets({
      watches: [ConfigMap],
      writes: [{ kind: ConfigMap, verbs: ['create'] }],
      async reconcile(_, { list, store }) {
        const labels = { made: 'here' }
        if ((await list(ConfigMap, { labels })).length === 0)
          await store(ConfigMap).add({ metadata: { generateName: 'w-', labels } })
      },
    })
    t.proxy.holdWatches({ resource: 'configmaps' })
    t.proxy.loseResponse({ verb: 'create', resource: 'configmaps' })
    const slow = t.proxy.holdResponse({ verb: 'list', resource: 'configmaps' })
    await t.apply(Widget, 'w', {})
    await slow.reached
    await eventually(() => t.logs.some(({ level, message }) => level === 'warn' && /Still listing/.test(message)))
    slow.end()
    await t.ready(Widget, 'w')
    expect([slow.hits, writesOf(t).filter((each) => each.startsWith('create')).length]).toEqual([1, 1])
  })
})

describe.concurrent('the record on a parent', () => {
  test('forgets a child that the handler removed, so that ensuring it again is no cause for a warning', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      reconcile: ({ spec }, { ensure, remove }) =>
        spec.size ? ensure(ConfigMap, 'w', () => ({})) : remove(ConfigMap, 'w'),
    })
    for (const size of [1, 0, 1]) {
      await t.apply(Widget, 'w', { spec: { size } })
      await t.settled()
    }
    expect([Boolean(await t.find(ConfigMap, 'w')), await t.events(Widget, 'w')]).toEqual([true, []])
  })

  test('is hidden from handlers, which often pass labels and annotations on to pods', async () => {
    const seen = []
    const reconcile = ({ metadata }) => void seen.push([metadata.labels, metadata.annotations])
    await using t = await runWidgets({ labels: { a: 'b' }, reconcile, finalize() {} })
    await t.apply(Widget, 'w', { metadata: { labels: { a: 'b' } } })
    await t.ready(Widget, 'w')
    await t.restart()
    await t.settled()
    expect(seen).toEqual(Array(2).fill([{ a: 'b' }, undefined]))
  })
})
