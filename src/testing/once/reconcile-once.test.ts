import { expect, test } from 'vitest'
import { z } from 'zod'
import { isApiError } from '../../client/errors.ts'
import { bucketSystem } from '../../controller/externals/fixtures/buckets.ts'
import {
  defineController,
  defineKind,
  defineService,
  defineWatcher,
  podAccess,
  requeueAt,
  TerminalError,
  watching,
} from '../../index.ts'
import { ConfigMap, Deployment, Job, Pod, Secret } from '../../kinds/index.ts'
import { given, givenChild, reconcileOnce } from '../index.ts'

const Site = defineKind({
  group: 'once.example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ replicas: z.int().min(1).default(2) }),
  status: z.object({ ready: z.int(), note: z.string() }),
})
const site = { metadata: { name: 'blog' }, spec: {} }
const once = (declaration, options, object = site) =>
  reconcileOnce(defineController(Site, declaration), object, options)
const outline = ({ writes }) =>
  writes.map(({ verb, kind, name, subresource }) => [verb, kind, name, subresource].join(' ').trim())
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).join()

test('gives the writes, the status, the Events and the result', async () => {
  const { writes, written, status, events, result, logs } = await once(
    {
      owns: [Deployment],
      async reconcile({ spec }, { apply, setStatus, event, now, log }) {
        const web = await apply(Deployment, 'web', { spec }, { retain: true })
        await setStatus({ ready: web.status.readyReplicas, note: undefined })
        event('Normal', 'Scaled', 'Scaled it.', web)
        log.info('Done.')
        return requeueAt(new Date(now().getTime() + 5000))
      },
    },
    { objects: [givenChild(Deployment, 'web', { status: { readyReplicas: 1 } })], now: '2030-01-01T00:00:00Z' },
    { ...site, status: { note: 'old' } },
  )
  const [web, body] = [{ kind: 'Deployment', namespace: 'default', name: 'web' }, { spec: { replicas: 2 } }]
  expect(writes).toStrictEqual([{ verb: 'apply', ...web, body, options: { retain: true } }])
  expect(written(Deployment, 'web')).toEqual(body)
  expect(() => written(Deployment, 'other')).toThrow('The writes were: apply Deployment default/web.')
  expect(status).toStrictEqual({
    ready: 1,
    observedGeneration: 1,
    conditions: [expect.objectContaining({ type: 'Ready', status: 'True' })],
  })
  expect(events).toEqual([{ type: 'Normal', reason: 'Scaled', message: 'Scaled it.', about: web }])
  expect(result).toEqual({ outcome: 'requeue', requeueAfter: 5000, requeueAt: new Date('2030-01-01T00:00:05Z') })
  expect(logs).toEqual([{ level: 'info', message: 'Done.' }])
})

test('answers reads by name, label, field and index', async () => {
  const pod = (name, app, nodeName) => given(Pod, name, { metadata: { labels: { app } }, spec: { nodeName } })
  const read = []
  const { result } = await once(
    {
      watches: [watching(Pod, { labels: { app: 'web' }, indexes: { node: ({ spec }) => spec.nodeName } })],
      async reconcile(_, { get, list }) {
        const queries = [
          {},
          { namespace: 'default', labels: { app: 'web' } },
          { fields: 'spec.nodeName=2' },
          { index: { node: '1' } },
        ]
        for (const query of queries) read.push(namesOf(await list(Pod, query)))
        read.push(await get(Pod, 'c'), Object.isFrozen((await get(Pod, 'a')).spec))
        await get(Secret, 'undeclared')
      },
    },
    { objects: [pod('b', 'db', '1'), pod('a', 'web', '1'), pod({ namespace: 'other', name: 'c' }, 'web', '2')] },
  )
  expect(read).toEqual(['a,b,c', 'a', 'c', 'a', undefined, true])
  expect(result).toMatchObject({ outcome: 'stalled', message: expect.stringContaining('add it to "reads"') })
})

test('ensures, removes and prunes children as the engine would, and reads its own writes', async () => {
  const objects = [
    ...['kept', 'dropped', 'removed'].map((name) => givenChild(ConfigMap, name)),
    givenChild(ConfigMap, 'retained', {}, { retain: true }),
    givenChild(Job, 'old', {}, { madeBy: 'create' }),
    given(ConfigMap, 'users'),
  ]
  const run = (work) =>
    once(
      {
        owns: [ConfigMap, Job],
        async reconcile(_, { apply, ensure, create, remove, prune, children, setStatus, attempt }) {
          await apply(ConfigMap, 'kept', {})
          for (const name of ['users', 'new']) await ensure(ConfigMap, name, () => ({}))
          for (const name of ['users', 'removed', 'absent']) await remove(ConfigMap, name)
          await create(Job, 'run-', {})
          await attempt(() => work?.(apply))
          await prune()
          await setStatus({ note: `${namesOf(children(ConfigMap))} ${children(Job).length}` })
        },
      },
      { objects },
    )
  const writes = ['apply ConfigMap kept', 'ensure ConfigMap new', 'delete ConfigMap removed', 'create Job run-']
  const [whole, failed] = [await run(), await run((apply) => apply(ConfigMap, 'users', {}))]
  expect([outline(whole), whole.status.note]).toEqual([[...writes, 'delete ConfigMap dropped'], 'kept,new,retained 2'])
  expect([outline(failed), failed.result.reason]).toEqual([writes, 'NameTaken'])
})

test('notes the writes of a store', async () => {
  const done = await once(
    {
      writes: [{ kind: Pod, verbs: ['create', 'update', 'patch', 'delete'] }],
      async reconcile(_, { store }) {
        await store(Pod).update('a', (pod) => void (pod.metadata.labels = { seen: 'yes' }))
        await store(Pod).update('a', () => {})
        await store(Pod).subresource('eviction').create('a')
        await store(Pod).upsert({ metadata: { name: 'b' } })
        await store(Pod).delete('a')
        await store(Pod).patch('absent', {})
      },
    },
    { objects: [given(Pod, 'a')] },
  )
  expect(outline(done)).toEqual(['update Pod a', 'create Pod a eviction', 'create Pod b', 'delete Pod a'])
  expect(done.written(Pod, 'a').metadata.labels).toEqual({ seen: 'yes' })
  expect(isApiError(done.result.error, 404)).toBe(true)
})

test('shows a failure as the engine would, without the values of Secrets', async () => {
  const { result, status, events } = await once(
    {
      reads: [Secret],
      async reconcile(_, { get }) {
        throw new TerminalError(`${atob((await get(Secret, 'db')).data.key)} is wrong`, { reason: 'BadKey' })
      },
    },
    { objects: [given(Secret, 'db', { stringData: { key: 'hunter2-hunter2' } })] },
  )
  const shown = { reason: 'BadKey', message: '(masked) is wrong' }
  expect(result).toMatchObject({ outcome: 'stalled', ...shown })
  expect(status.conditions).toMatchObject([
    { type: 'Ready', status: 'False' },
    { type: 'Stalled', ...shown },
  ])
  expect(events).toEqual([{ type: 'Warning', ...shown }])
  expect((await once({ reconcile() {} }, {}, { spec: { replicas: 0 } })).result.reason).toBe('InvalidSpec')
})

test('takes replacements, and starts a service only if told to', async () => {
  const calls = []
  const limits = defineService({ config: z.object({ most: z.int().default(3) }) })
  const dns = defineService({
    config: z.object({ zone: z.string() }),
    start: ({ config }) => (calls.push('start'), config.zone),
    stop: () => calls.push('stop'),
  })
  const declaration = {
    uses: { dns, limits },
    reconcile: (_, { services, setStatus }) => setStatus({ note: `${services.dns} ${services.limits.most}` }),
  }
  const note = async (...services) => (await once(declaration, { services })).status.note
  await expect(note()).rejects.toThrow('it needs service "dns". Add its withValue(fake)')
  await expect(note(dns.withSettings({}))).rejects.toThrow('needs its setting zone: give it with withSettings')
  expect([await note(dns.withValue('fake')), calls]).toEqual(['fake 3', []])
  expect([await note(dns.withSettings({ zone: 'real' })), calls]).toEqual(['real 3', ['start', 'stop']])
})

const deleted = { ...site, metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } }
const paused = { ...site, metadata: { annotations: { 'setpoint.dev/paused': 'true' } } }

test('notes what is asked of an outside system, and calls none', async () => {
  const system = bucketSystem()
  const { Bucket } = system
  const declaration = {
    owns: [Bucket],
    async reconcile(_, { apply, prune, setStatus }) {
      const { status } = await apply(Bucket, 'kept', { size: 1 })
      await apply(Bucket, 'shared', {}, { observeOnly: true })
      await prune()
      await setStatus({ note: status.url })
    },
  }
  const objects = [
    givenChild(Bucket, 'kept', { status: { url: 's3://kept' } }),
    givenChild(Bucket, 'dropped'),
    givenChild(Bucket, 'retained', {}, { retain: true }),
    given(Bucket, 'shared'),
  ]
  const live = await once(declaration, { objects })
  expect(outline(live)).toEqual(['apply bucket kept', 'delete bucket dropped'])
  expect([live.written(Bucket, 'kept'), live.status.note]).toEqual([{ size: 1 }, 's3://kept'])
  expect(outline(await once(declaration, { objects }, deleted))).toEqual([
    'delete bucket dropped',
    'delete bucket kept',
  ])
  expect(system.writes).toEqual([])
})

test.each([
  [['reconcile', 'add'], site, {}],
  [['reconcile', 'update'], site, { old: { spec: { replicas: 1 } } }],
  [['reconcile', 'sync'], site, { old: site }],
  [['finalize', 'delete'], deleted, {}],
  [['leave'], site, { phase: 'left' }],
  [[], paused, {}],
])('chooses the handlers %j', async (expected, object, options) => {
  const called = []
  const handlers = (...names) => Object.fromEntries(names.map((name) => [name, () => void called.push(name)]))
  await once(handlers('reconcile', 'finalize'), options, object)
  await reconcileOnce(defineWatcher(Site, handlers('add', 'update', 'sync', 'delete', 'leave')), object, options)
  expect(called).toEqual(expected)
})

test('answers calls into pods from the given functions, and says so if there is none', async () => {
  const declaration = {
    pods: podAccess({ logs: true }),
    reconcile: async (_, { pods, setStatus }) => setStatus({ note: await pods.logs('web') }),
  }
  const { status } = await once(declaration, { pods: { logs: async (pod) => `log of ${pod}` } })
  expect(status.note).toBe('log of web')
  await expect(once(declaration)).rejects.toThrow('pods: { logs }')
})
