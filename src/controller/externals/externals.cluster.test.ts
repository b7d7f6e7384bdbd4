import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, RetryError, TerminalError, watching } from '../../index.ts'
import { ConfigMap, Namespace, PodTemplate, Secret } from '../../kinds/index.ts'
import { planOperator } from '../../plan/plan.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, copyOf, gate, Globe, runWidgets, Widget } from '../fixtures/widget.ts'
import { bucketSystem, keeping } from './fixtures/buckets.ts'

const RECORD = 'widgets.setpoint.dev/widget.record'

async function setUp({ external, declare = keeping, ...options } = {}) {
  const system = bucketSystem(external)
  const t = await runWidgets(declare(system), options)
  return Object.assign(t, {
    system,
    async make(name, spec, metadata) {
      await t.apply(Widget, name, { metadata, spec })
      return t.ready(Widget, name)
    },
    async destroy(name) {
      await t.delete(Widget, name)
      await t.gone(Widget, name)
    },
    async because(name, reason) {
      const widget = await t.waitFor(Widget, name, (each) => conditionsOf(each).Ready?.reason === reason)
      return conditionsOf(widget).Ready.message
    },
    /** As when a cluster is lost: no finalizer runs. */
    async lose(name) {
      await t.stop()
      await t.patch(Widget, name, { metadata: { finalizers: null } })
      await t.destroy(name)
    },
  })
}

const recorded = (widget) => JSON.parse(widget.metadata.annotations[RECORD]).externals?.map(({ name }) => name)

describe.concurrent('the life of an external', () => {
  test('is recorded before it is created, repaired at the next poll, pruned, and deleted dependents first', async () => {
    await using t = await setUp()
    const { buckets, writes, hooks } = t.system
    const onRecord = []
    hooks['before create'] = async (name) => onRecord.push(recorded(await t.get(Widget, 'w')).includes(name))
    await t.make('w', { text: 'a b c' })
    expect(onRecord).toEqual([true, true, true])
    await t.settled()
    expect(t.reconciles.flatMap((each) => each.writes).filter(({ external }) => external)).toMatchObject(
      ['a', 'b', 'c'].map((name) => ({ name, verb: 'create', kind: { kind: 'bucket' }, after: { spec: { size: 0 } } })),
    )

    t.clear()
    await t.restart()
    await t.settled()
    expect(t.writes).toEqual([])
    buckets.get('a').spec = { size: 7 }
    buckets.delete('b')
    await t.clock.advance('5m')
    await eventually(() => expect(writes.slice(3)).toEqual(['update a', 'create b']))

    await t.make('w', { text: 'first a c' })
    await t.destroy('w')
    expect(writes.slice(5)).toEqual(['create first', 'delete b', 'delete c', 'delete a', 'delete first'])
  })

  test("a call may change its spec, even a list that is the parent's", async () => {
    const declare = ({ Bucket }) => ({
      owns: [Bucket],
      async reconcile({ metadata }, { apply }) {
        await apply(Bucket, 'a', { list: metadata.finalizers })
      },
    })
    let stored
    const external = {
      observe: async (_name, _context, wanted) => (wanted?.list.pop(), stored),
      create: async (_, { list }, { mark }) => (stored = { mark, spec: { list: list.splice(0) } }),
    }
    await using t = await setUp({ declare, external })
    expect((await t.make('w', {})).metadata.finalizers).toEqual(stored.spec.list)
  })

  test('a Secret that a call has read wakes the parent, if the controller watches Secrets', async () => {
    const declare = (system) => ({ ...keeping(system), watches: [watching(Secret, { metadataOnly: true })] })
    const external = {
      reads: [Secret],
      async observe(_, { get }) {
        if (!(await get(Secret, 'login'))) throw new TerminalError('Create the Secret.', { reason: 'NoToken' })
        throw new TerminalError('The token is wrong.', { reason: 'BadToken' })
      },
    }
    await using t = await setUp({ declare, external })
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await t.because('w', 'NoToken')
    await t.settled()
    await t.apply(Secret, 'login', {})
    expect(await t.because('w', 'BadToken')).toBe('The token is wrong.')
  })

  test('is deleted with the credentials last read if they go first, and a live parent does not use those', async () => {
    const labels = { team: randomUUID() }
    const [stored, tokens] = [new Map(), []]
    const logIn = async ({ get }) => {
      const token = (await get(Secret, 'login'))?.data.token
      if (!token) throw new TerminalError('Create the Secret.', { reason: 'NoToken' })
      return atob(token)
    }
    const external = {
      reads: [Secret],
      observe: (name, context) => logIn(context).then(() => stored.get(name)),
      create: (name, spec, context) => logIn(context).then(() => stored.set(name, { mark: context.mark, spec })),
      delete: (name, context) => logIn(context).then((token) => (tokens.push(token), stored.delete(name))),
    }
    const declare = (system) => ({ ...keeping(system), watches: [watching(Secret, { metadataOnly: true })] })
    await using t = await setUp({ declare, external, namespaceSelector: labels })
    const { metadata: doomed } = await t.client.create(Namespace, { metadata: { generateName: 'doomed-', labels } })
    const [w, login] = ['w', 'login'].map((name) => ({ namespace: doomed.name, name }))
    await t.apply(Secret, login, { stringData: { token: 'hunter-token' } })
    await t.make(w, { text: 'a' })
    await t.delete(Secret, login)
    await t.because(w, 'NoToken')
    await t.client.delete(Namespace, doomed)
    await t.gone(Widget, w, { timeout: '90s' })
    expect([stored.size, tokens]).toEqual([0, ['hunter-token']])
  })

  test('a dependent that cannot be deleted holds up its dependency, and the cleanup of the author comes first', async () => {
    const seen = []
    const declare = (system) => ({ ...keeping(system), finalize: () => void seen.push(system.buckets.size) })
    await using t = await setUp({ declare })
    await t.make('w', { text: 'a b' })
    t.system.hooks['before delete'] = (name) => (name === 'b' ? Promise.reject(new Error('In use.')) : undefined)
    await t.delete(Widget, 'w')
    expect(await t.because('w', 'CleanupFailed')).toBe('Cannot delete bucket "b": In use.')
    expect([seen[0], t.system.buckets.size]).toEqual([2, 2])
    delete t.system.hooks['before delete']
    await t.gone(Widget, 'w')
    expect(t.system.buckets.size).toBe(0)
  })

  test('nothing is pruned after a failed attempt, or for a spec that has since been edited', async () => {
    const [reached, edited] = [gate(), gate()]
    const declare = ({ Bucket }) => ({
      owns: [Bucket],
      async reconcile({ spec }, { apply, attempt, prune }) {
        await attempt(async () => {
          if (spec.text === 'fail') throw new Error('No.')
          if (spec.text !== 'drop') return apply(Bucket, 'a', {})
          reached.open()
          await edited.opened
        })
        await prune()
      },
    })
    await using t = await setUp({ declare })
    await t.make('w', {})
    await t.apply(Widget, 'w', { spec: { text: 'fail' } })
    await t.because('w', 'ReconcileFailed')
    await t.apply(Widget, 'w', { spec: { text: 'drop' } })
    await reached.opened
    await t.apply(Widget, 'w', { spec: { text: 'back' } })
    edited.open()
    await t.ready(Widget, 'w')
    expect(t.system.writes).toEqual(['create a'])
  })

  test('what is retained outlives its parent, even if that was asked for just before the deletion', async () => {
    await using t = await setUp()
    await t.make('early', { text: 'a b', target: 'retain' })
    await t.make('early', { text: 'a', target: 'retain' })
    await t.destroy('early')
    await t.make('late', { text: 'c' })
    await t.make('edited', { text: 'd' })
    await t.stop()
    await t.patch(Widget, 'late', { spec: { target: 'retain' } })
    await t.patch(Widget, 'edited', { spec: { text: 'd e' } })
    for (const name of ['late', 'edited']) await t.delete(Widget, name)
    await t.start()
    for (const name of ['late', 'edited']) await t.gone(Widget, name)
    expect(t.system.writes.slice(4)).toEqual(['delete d'])

    await t.apply(Widget, 'early', { spec: { text: 'a' } })
    expect(await t.because('early', 'NameTaken')).toContain('was left by an earlier object of this name')
    await t.make('early', { text: 'a', target: 'adopt' })
    await t.destroy('early')
    expect([...t.system.buckets.keys()]).toEqual(['b', 'c'])
  })

  test.each([
    ['fails', () => Promise.reject(new Error('Throttled.'))],
    ['waits', ({ setStatus }) => setStatus({}, { ready: false })],
    ['returns', () => {}, { retain: false }],
  ])(
    'a thing is left, with a warning, if the handler %s before it says whether the last edit retains it',
    async (_, stop, options) => {
      const declare = ({ Bucket }) => ({
        owns: [Bucket],
        async reconcile({ spec }, context) {
          if (spec.size > 0) return stop(context)
          await context.apply(Bucket, 'a', {}, options)
        },
      })
      await using t = await setUp({ declare })
      await t.make('w', {})
      await t.patch(Widget, 'w', { spec: { size: 1 } })
      await t.settled()
      await t.destroy('w')
      expect(t.system.writes).toEqual(['create a'])
      expect(t.logs.map(({ message }) => message).join()).toContain('bucket "a" was not deleted')
    },
  )

  test('a thing that the last edit prunes is deleted, although an edit could have retained it', async () => {
    const declare = ({ Bucket }) => ({
      owns: [Bucket],
      reconcile: ({ spec }, { apply, prune }) =>
        spec.size > 0 ? prune() : apply(Bucket, 'a', {}, { retain: false }).then(() => {}),
    })
    await using t = await setUp({ declare })
    await t.make('w', {})
    await t.stop()
    await t.patch(Widget, 'w', { spec: { size: 1 } })
    await t.delete(Widget, 'w')
    await t.start()
    await t.gone(Widget, 'w')
    expect(t.system.writes).toEqual(['create a', 'delete a'])
  })

  test('learning what the last spec retains writes nothing, and ends even if the handler would not', async () => {
    const declare = (system) => ({
      owns: [system.Bucket, ConfigMap],
      writes: [{ kind: Secret, verbs: ['create'] }],
      async reconcile(widget, context) {
        const { size, text } = widget.spec
        if (size > 0) await context.apply(ConfigMap, 'applied', {})
        if (size > 0) await context.store(Secret).add({ metadata: { name: 'added' } })
        await context.apply(system.Bucket, text, {}, { retain: size > 0 })
        while (context.children(ConfigMap).length < size) await context.create(ConfigMap, 'more-', {})
      },
    })
    await using t = await setUp({ declare })
    await t.make('w', { text: 'a' })
    await t.stop()
    await t.patch(Widget, 'w', { spec: { size: 1 } })
    await t.delete(Widget, 'w')
    t.clear()
    await t.start()
    await t.gone(Widget, 'w')
    expect(t.writes.filter(({ resource }) => resource !== 'widgets')).toEqual([])
    expect(t.system.writes).toEqual(['create a'])
  })

  test('remove deletes even what is retained, and a stalled part does not end the polling of the others', async () => {
    const declare = ({ Bucket }) => ({
      owns: [Bucket],
      async reconcile({ spec }, { apply, remove }) {
        await apply(Bucket, 'a', {})
        if (!spec.text) return apply(Bucket, 'b', {}, { retain: true }).then(() => {})
        await remove(Bucket, 'b')
        await remove(Bucket, 'theirs')
        throw new TerminalError('No.')
      },
    })
    await using t = await setUp({ declare })
    t.system.buckets.set('theirs', { spec: {} })
    await t.make('w', {})
    await t.apply(Widget, 'w', { spec: { text: 'remove' } })
    await t.because('w', 'TerminalError')
    await t.settled()
    t.system.buckets.delete('a')
    await t.clock.advance('5m')
    await eventually(() => expect(t.system.writes).toEqual(['create a', 'create b', 'delete b', 'create a']))
  })

  test('the inspector lists them, and shows their writes', async () => {
    await using t = await setUp({ startOptions: { inspectorBindAddress: '127.0.0.1:0' } })
    await t.make('w', { text: 'a', target: 'retain' })
    await t.settled()
    const url = new URL(`/api/object?controller=widget&key=${t.namespace}/w`, t.operator.urls.inspector)
    const { children, timeline } = await (await fetch(url)).json()
    expect(children).toMatchObject([{ kind: 'bucket', name: 'a', origin: 'external, retained', state: 'ready' }])
    expect(timeline.flatMap(({ writes }) => writes)).toContainEqual(
      expect.objectContaining({ kind: 'bucket', action: 'created', changes: [{ path: 'spec.size', after: '0' }] }),
    )
  })

  test('what is only observed is waited for, and never written', async () => {
    await using t = await setUp()
    await t.apply(Widget, 'w', { spec: { text: 'a', target: 'observeOnly' } })
    expect(await t.because('w', 'Waiting')).toContain('only observed')
    t.system.buckets.set('a', { mark: undefined, spec: { size: 9 } })
    await t.ready(Widget, 'w')
    await t.destroy('w')
    expect(t.system.writes).toEqual([])
  })

  test('a plan shows creates, updates and deletes, and makes none', async () => {
    await using t = await setUp()
    await t.make('w', { text: 'a b' })
    await t.stop()
    await t.apply(Widget, 'w', { spec: { text: 'a c d', size: 2 } })
    const operator = defineOperator({ name: 'widgets', controllers: [t.controller] })
    const { changes, errors } = await planOperator(operator, {
      kubeconfig: t.proxy.kubeconfig,
      namespaces: [t.namespace],
    })
    expect(errors).toEqual([])
    expect(changes.filter(({ kind }) => kind === 'bucket')).toMatchObject([
      { action: 'update', name: 'a', before: { spec: { size: 0 } }, after: { spec: { size: 2 } } },
      { action: 'create', name: 'c' },
      { action: 'create', name: 'd' },
      { action: 'delete', name: 'b' },
    ])
    expect(t.system.writes).toEqual(['create a', 'create b'])
  })
})

describe.concurrent('whose it is', () => {
  test("somebody else's is left alone until adoption is asked for, whatever the record says", async () => {
    await using t = await setUp()
    const { buckets, writes, hooks } = t.system
    // The name is taken between the record and the create, as it can be during a crash.
    hooks['before create'] = (name) => buckets.set(name, { mark: 'made by hand', spec: { size: 9 } })
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    expect(await t.because('w', 'NameTaken')).toContain('ask for adoption')
    await t.stop()
    const record = JSON.parse((await t.get(Widget, 'w')).metadata.annotations[RECORD])
    const externals = [null, { type: 'bucket', name: 'a', held: true }, { type: 'dropped', name: 'b' }]
    await t.patch(Widget, 'w', { metadata: { annotations: { [RECORD]: JSON.stringify({ ...record, externals }) } } })
    await t.delete(Widget, 'w')
    await t.start()
    await t.gone(Widget, 'w')
    expect(writes).toEqual([])
    expect(t.logs.filter(({ message }) => message.includes('was not deleted'))).toHaveLength(2)

    await t.make('w', { text: 'a', target: 'adopt' })
    await t.destroy('w')
    expect(writes).toEqual(['update a', 'delete a'])
  })

  test('one that was created just before a crash is known by its mark', async () => {
    await using t = await setUp()
    const crashed = gate()
    t.system.hooks['after create'] = () => {
      crashed.open(t.stop())
      return new Promise((_, reject) => setImmediate(reject, new Error('Cut off.')))
    }
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await crashed.opened
    await t.delete(Widget, 'w')
    await t.start()
    await t.gone(Widget, 'w')
    expect(t.system.writes).toEqual(['create a', 'delete a'])
  })

  test('of parents that race for one name, one gets it, and adoption does not take it away', async () => {
    await using t = await setUp({ start: false })
    const names = ['w0', 'w1', 'w2']
    for (const [size, name] of names.entries())
      await t.apply(Widget, name, { spec: { text: 'a', size, target: 'adopt' } })
    await t.start()
    const { spec } = await eventually(() => t.system.buckets.get('a') ?? false)
    for (const loser of names.toSpliced(spec.size, 1)) {
      expect(await t.because(loser, 'NameTaken')).toContain('belongs to another object')
      await t.destroy(loser)
    }
    expect(t.system.writes).toEqual(['create a'])
  })

  test("a copy never takes the original's, and a backup gets it back each time that it is restored", async () => {
    await using t = await setUp()
    const backup = await t.make('w', { text: 'a', target: 'adopt' })
    await t.client.create(Widget, copyOf(backup, { name: 'copy' }))
    await t.because('copy', 'NameTaken')
    await t.destroy('copy')
    await t.stop()
    await t.client.create(Widget, copyOf(backup, { name: 'unseen' }))
    await t.delete(Widget, 'unseen')
    await t.start()
    await t.gone(Widget, 'unseen')
    expect(t.system.writes).toEqual(['create a'])

    for (let i = 0; i < 2; i++) {
      await t.lose('w')
      await t.client.create(Widget, { ...copyOf(backup), spec: { text: 'a' } })
      await t.start()
      await t.ready(Widget, 'w')
    }
    await t.destroy('w')
    expect(t.system.writes).toEqual(['create a', 'update a', 'update a', 'delete a'])
  })

  test('a restore drill in another cluster neither takes nor deletes it, and a move is asked for by annotation', async () => {
    await using t = await setUp()
    const backup = await t.make('w', { text: 'a', target: 'adopt' })
    await t.lose('w')
    const bucket = t.system.buckets.get('a')
    bucket.mark = bucket.mark.replace(/[^-]+$/, '00000000')
    await t.client.create(Widget, copyOf(backup))
    await t.start()
    const [, key, value] = /annotate this one with (\S+)=(\w+)/.exec(await t.because('w', 'NameTaken'))
    await t.destroy('w')
    expect(t.system.writes).toEqual(['create a'])

    await t.client.create(Widget, copyOf(backup))
    await t.because('w', 'NameTaken')
    await t.patch(Widget, 'w', { metadata: { annotations: { [key]: value } } })
    await t.ready(Widget, 'w')
    expect(t.system.writes).toEqual(['create a', 'update a'])
  })

  test.for([Widget, Globe])(
    'an orphaning delete of a $kind keeps it, also while the operator is down',
    async (kind) => {
      const system = bucketSystem()
      const controllers = [defineController(kind, keeping(system))]
      await using t = await testOperator(defineOperator({ name: 'widgets', controllers }))
      const [running, down, plain] = ['running', 'down', 'plain'].map((each) => `${each}-${t.namespace}`)
      for (const name of [running, down, plain]) await t.apply(kind, name, { spec: { text: name } })
      for (const name of [running, down, plain]) await t.ready(kind, name)
      await t.client.delete(kind, { name: running }, { propagation: 'Orphan' })
      await t.gone(kind, running)
      await t.stop()
      await t.client.delete(kind, { name: down }, { propagation: 'Orphan' })
      await t.delete(kind, plain)
      await t.waitFor(kind, down, ({ metadata }) => !metadata.finalizers.includes('orphan'))
      // The anchor, which was the only evidence, is gone by the time of the retry.
      const lost = t.proxy.loseResponse({ verb: 'delete', resource: 'podtemplates' })
      await t.start()
      for (const name of [down, plain]) await t.gone(kind, name)
      expect(lost.hits).toBe(1)
      expect(new Set(system.buckets.keys())).toEqual(new Set([down, running]))
    },
  )

  test('a namespace that is deleted while the operator is down takes its things, but not those orphaned before', async () => {
    // The operator's own namespace must survive, since its service account is there.
    const labels = { team: randomUUID() }
    await using t = await setUp({ namespaceSelector: labels })
    const { metadata: doomed } = await t.client.create(Namespace, { metadata: { generateName: 'doomed-', labels } })
    const [orphaned, plain] = ['orphaned', 'plain'].map((name) => ({ namespace: doomed.name, name }))
    for (const key of [orphaned, plain]) {
      await t.client.create(Widget, { metadata: key, spec: { text: key.name } })
      await t.ready(Widget, key)
    }
    await t.stop()
    await t.client.delete(Widget, orphaned, { propagation: 'Orphan' })
    await t.waitFor(Widget, orphaned, ({ metadata }) => !metadata.finalizers.includes('orphan'))
    await t.client.delete(Namespace, doomed)
    await t.waitFor(Widget, plain, ({ metadata }) => metadata.deletionTimestamp)
    await eventually(async () => expect(await t.client.list(PodTemplate, { namespace: doomed.name })).toEqual([]))
    await t.start()
    for (const key of [orphaned, plain]) await t.gone(Widget, key)
    expect([...t.system.buckets.keys()]).toEqual(['orphaned'])
  })

  test('leaving the filter keeps it, and kubectl replace loses nothing', async () => {
    await using t = await setUp({ declare: (system) => ({ ...keeping(system), labels: { team: 'a' } }) })
    const replace = async (text, team = 'a') => {
      const metadata = { name: 'w', labels: { team } }
      await t.settled()
      const { resourceVersion } = (await t.get(Widget, 'w')).metadata
      await t.client.update(Widget, { metadata: { ...metadata, resourceVersion }, spec: { text } })
    }
    await t.make('w', { text: 'a b' }, { labels: { team: 'a' } })
    await replace('a')
    await t.waitFor(Widget, 'w', (each) => each.metadata.annotations && recorded(each).join() === 'a')
    await t.stop()
    await replace('a')
    await t.start()
    await t.waitFor(Widget, 'w', (each) => each.metadata.annotations && recorded(each)?.join() === 'a')
    await replace('', 'b')
    await t.waitFor(Widget, 'w', ({ metadata }) => metadata.finalizers)
    await t.settled()
    expect(t.system.writes).toEqual(['create a', 'create b', 'delete b'])
    await t.destroy('w')
    expect(t.system.buckets.size).toBe(0)
  })
})

describe.concurrent('limits', () => {
  test('no write starts after the signal has fired, or after the handler has returned', async () => {
    const [observing, stopped, late] = [gate(), gate(), gate()]
    const declare = ({ Bucket }) => ({
      owns: [Bucket],
      async reconcile({ metadata: { name } }, { apply, signal }) {
        signal.addEventListener('abort', stopped.open)
        const applying = apply(Bucket, name, {})
        if (name === 'unawaited') applying.catch(late.open)
        else await applying
      },
    })
    await using t = await setUp({ declare })
    await t.apply(Widget, 'unawaited', {})
    expect((await late.opened).message).toContain('Await every call')
    await t.settled()
    t.clear()
    // The last thing before the write is a read of the parent, which does not obey the signal.
    t.proxy.intercept(async ({ verb, name }, forward) => {
      const parent = verb === 'get' && name === 'w' && (await t.get(Widget, 'w'))
      if (!parent || !recorded(parent) || !t.writes.some(({ resource }) => resource === 'podtemplates')) return
      await forward()
      observing.open()
      await stopped.opened
    })
    await t.apply(Widget, 'w', {})
    await observing.opened
    await t.stop()
    expect(t.system.writes).toEqual([])
  })

  test('an update that never takes is not called ready, and is damped and named until the spec changes', async () => {
    await using t = await setUp()
    const { buckets, writes, hooks } = t.system
    await t.make('w', { text: 'a' })
    hooks['after update'] = () => (buckets.get('a').spec = { size: 0 })
    await t.apply(Widget, 'w', { spec: { text: 'a', size: 1 } })
    expect(await t.because('w', 'FieldConflict')).toContain('bucket "a" (spec.size) keeps differing')
    await t.clock.advance('1m')
    expect(writes.length).toBeLessThan(11)
    expect((await t.events(Widget, 'w')).map(({ reason }) => reason)).toContain('FieldConflict')
    delete hooks['after update']
    await t.make('w', { text: 'a', size: 2 })
  })

  test('an error can set the retry and leave Ready alone', async () => {
    await using t = await setUp()
    await t.make('w', { text: 'a' })
    await t.settled()
    t.system.hooks['before observe'] = () =>
      Promise.reject(new RetryError('Throttled.', { after: '1h', keepReady: true }))
    await t.clock.advance('5m')
    const throttled = await t.waitFor(Widget, 'w', (each) => conditionsOf(each).RetryScheduled)
    expect(conditionsOf(throttled)).toMatchObject({
      Ready: { status: 'True' },
      RetryScheduled: { message: 'Throttled.' },
    })
    await t.settled()
    expect(t.reconciles.at(-1)).toMatchObject({ result: 'error', nextIn: 3_600_000 })
    delete t.system.hooks['before observe']
    await t.clock.advance('1h')
    await t.waitFor(Widget, 'w', (each) => !conditionsOf(each).RetryScheduled)
  })

  test('calls are spaced out across parents', async () => {
    await using t = await setUp({ external: { rateLimit: { perSecond: 10 } }, start: false })
    const times = []
    t.system.hooks['before observe'] = t.system.hooks['before create'] = () => times.push(performance.now())
    for (const name of ['a', 'b', 'c']) await t.apply(Widget, name, { spec: { text: name } })
    const began = performance.now()
    await t.start()
    await eventually(() => times.length >= 9)
    for (const [i, time] of times.entries()) expect(time - began).toBeGreaterThan(i * 100 - 5)
  })

  test('no password reaches the object, a report, a plan or the log', async () => {
    const declare = ({ Bucket }) => ({
      owns: [Bucket],
      reads: [Secret],
      async reconcile({ spec }, { apply, get }) {
        const password = atob((await get(Secret, 'login')).data.password)
        await apply(Bucket, 'a', { login: { password }, token: `hunter-token-${spec.size}`, size: spec.size })
      },
    })
    await using t = await setUp({ declare, external: { sensitive: ['token'] } })
    await t.apply(Secret, 'login', { stringData: { password: 'hunter-first' } })
    await t.make('w', {})
    await t.stop()
    await t.apply(Secret, 'login', { stringData: { password: 'hunter-second' } })
    await t.apply(Widget, 'w', { spec: { size: 1 } })
    const operator = defineOperator({ name: 'widgets', controllers: [t.controller] })
    const plan = await planOperator(operator, { kubeconfig: t.proxy.kubeconfig, namespaces: [t.namespace] })
    expect(plan.changes).toContainEqual(expect.objectContaining({ kind: 'bucket', action: 'update' }))
    t.system.hooks['before update'] = () =>
      Promise.reject(new Error('Bad: hunter-second hunter-token-0 hunter-token-1'))
    await t.start()
    await t.because('w', 'ReconcileFailed')
    const failing = await t.get(Widget, 'w')
    delete t.system.hooks['before update']
    await t.ready(Widget, 'w')
    await t.destroy('w')
    await t.settled()
    expect(JSON.stringify([plan, failing, t.reconciles, t.logs, await t.events()])).not.toContain('hunter')
  })

  test('a thing that the record has no room for is refused before it is created', async () => {
    await using t = await setUp()
    const annotations = { ballast: 'x'.repeat(239 * 1024) }
    await t.apply(Widget, 'w', { metadata: { annotations }, spec: { text: `a ${'b'.repeat(1000)}` } })
    expect(await t.because('w', 'RecordFull')).toContain('so it was not created')
    await t.destroy('w')
    expect(t.system.writes).toEqual(['create a', 'delete a'])
  })
})
