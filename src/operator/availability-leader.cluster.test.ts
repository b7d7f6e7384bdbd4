import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test, vi } from 'vitest'
import { findBinaries } from '../cluster/binaries.ts'
import { reservePort } from '../cluster/port.ts'
import { Role, RoleBinding } from '../kinds/access.ts'
import { ConfigMap, Lease, Namespace } from '../kinds/core.ts'
import { scenes, SHORT_LEASE, soon } from './fixtures/availability/scene.ts'

vi.setConfig({ maxConcurrency: 7, testTimeout: 240_000 })
const scene = scenes('leader.availability.test')
const ELECT = ['--leader-elect']
const BRISK = [...ELECT, ...SHORT_LEASE]
const LEADING = 'leader_election_master_status'
/** Longer than a short Lease lasts, plus client-go's retry: a contender that misread ours would have taken it by then. */
const OUTLAST = 7000

describe.skipIf(!(await findBinaries()).controllerManager).concurrent('beside kube-controller-manager', () => {
  test('waits while it renews, and takes over once it has died', async (context) => {
    const { controllerManager, start, put, doneBy, entries, lease } = await scene(context)
    const rival = await controllerManager()
    await soon(rival.leads)
    const { holderIdentity } = await lease()
    await put('one', { value: 1 })
    await start('a', BRISK)
    await sleep(OUTLAST)
    expect([(await lease()).holderIdentity, entries()]).toEqual([holderIdentity, []])
    rival.child.kill('SIGKILL')
    expect(await doneBy('one')).toBe('a')
    expect((await lease()).leaseTransitions).toBe(1)
  })

  test.for([
    ['a leader', BRISK],
    ['a sharded replica', ['--shards=2', ...SHORT_LEASE]],
  ])('%s keeps it waiting, and passes the Lease to it', async ([, args], context) => {
    const { controllerManager, start, put, doneBy, lease } = await scene(context)
    const replica = await start('a', args)
    await put('one', { value: 1 })
    await doneBy('one')
    const rival = await controllerManager()
    await sleep(OUTLAST)
    expect([rival.leads(), (await lease()).leaseTransitions]).toEqual([false, 0])
    expect(await replica.terminate()).toBe(0)
    await soon(rival.leads)
    expect((await lease()).leaseTransitions).toBe(1)
  })
})

describe.concurrent('leader election', () => {
  test('fault 36: a leader that was paused past its Lease starts no new write, and stands by', async (context) => {
    const { start, put, doneBy, entries, client, namespace } = await scene(context)
    const a = await start('a', BRISK)
    const b = await start('b', BRISK)
    await put('one', { value: 1, freezes: 'a' })
    expect(await doneBy('one')).toBe('b')

    a.resume()
    await soon(() => expect(entries({ replica: 'a', handler: 'reconcile', event: 'end' })).toHaveLength(1))
    expect(entries({ event: 'refused' })).toHaveLength(1)
    expect(await client.find(ConfigMap, { namespace, name: 'one-late' })).toBeUndefined()
    await put('one', { value: 2 })
    expect([await doneBy('one'), await a.metric(LEADING)]).toEqual(['b', 0])

    await b.terminate()
    await put('one', { value: 3 })
    expect(await doneBy('one')).toBe('a')
  })

  test('a standby takes over from a leader that was killed, and misses nothing', async (context) => {
    const { start, put, doneBy, entries, client, Item, namespace } = await scene(context)
    const a = await start('a', BRISK)
    await start('b', BRISK)
    for (const name of ['edited', 'deleted']) await put(name, { value: 1 })
    await soon(() => expect(entries({ handler: 'add', event: 'end' })).toHaveLength(2))
    await a.kill()
    await put('edited', { value: 2 })
    await client.delete(Item, { namespace, name: 'deleted' })
    expect(await doneBy('edited')).toBe('b')
    await soon(async () => expect(await client.find(Item, { namespace, name: 'deleted' })).toBeUndefined())
    expect(entries({ replica: 'b', name: 'deleted', handler: 'delete', ok: true })).not.toEqual([])
  })

  test('the leader still leads after an outage longer than its Lease', async (context) => {
    const { start, put, doneBy, lease, startProxy } = await scene(context)
    const proxy = await startProxy()
    const a = await start('a', BRISK, { kubeconfig: proxy.kubeconfig })
    const b = await start('b', BRISK, { kubeconfig: proxy.kubeconfig })
    const outage = proxy.refuse()
    await put('one', { value: 1 })
    await sleep(OUTLAST)
    expect(await a.metric(LEADING)).toBe(0)
    outage.end()
    expect(await doneBy('one')).toBe('a')
    await soon(async () => expect([await a.unready(), await b.unready()]).toEqual([undefined, undefined]))
    expect((await lease()).leaseTransitions).toBe(0)
  })

  test('a standby is ready, warm and serves webhooks', async (context) => {
    const { start, put, doneBy, entries, cluster, namespace } = await scene(context)
    const [first, second] = [await reservePort(), await reservePort()]
    context.onTestFinished(async () => {
      for (const { release } of [first, second]) release()
      await cluster.kubectl([
        'delete',
        '--ignore-not-found',
        'validatingwebhookconfiguration',
        `${namespace}-validating-webhook-configuration`,
      ])
    })
    const serving = ({ port }) => [
      ...ELECT,
      `--webhook-bind-address=127.0.0.1:${port}`,
      `--webhook-url=https://127.0.0.1:${second.port}`,
    ]
    const a = await start('a', serving(first), { env: { WEBHOOK: '1' } })
    const b = await start('b', serving(second), { env: { WEBHOOK: '1' } })
    await soon(() => expect(put('bad', { value: -Date.now() })).rejects.toThrow('refused by b'))
    await put('good', { value: 1 })
    expect(await doneBy('good')).toBe('a')
    expect([await a.metric(LEADING), await b.metric(LEADING), await b.metric('items')]).toEqual([1, 0, 0])
    expect(await b.metric('setpoint_cache_objects')).toBeGreaterThan(0)
    expect(entries({ replica: 'b' })).toEqual([])
  })

  test('fault 37: a standby that gets SIGTERM reconciles nothing, and leaves the Lease alone', async (context) => {
    const { start, put, doneBy, entries, lease } = await scene(context)
    await start('a', ELECT)
    await put('one', { value: 1 })
    await doneBy('one')
    const { holderIdentity } = await lease()
    const standby = await start('b', ELECT)
    await put('one', { value: 2 })
    expect(await standby.terminate()).toBe(0)
    expect([await doneBy('one'), entries({ replica: 'b' })]).toEqual(['a', []])
    expect(await lease()).toMatchObject({ holderIdentity, leaseTransitions: 0 })
  })

  test('on SIGTERM the Lease is released, but only once the running handler has returned', async (context) => {
    const { start, put, doneBy, entries, overlaps, client, namespace } = await scene(context)
    const a = await start('a', ELECT)
    await start('b', ELECT)
    const { resourceVersion } = (await client.get(Lease, { namespace, name: 'items' })).metadata
    await put('slow', { value: 1, takes: 5000 })
    await soon(() => expect(entries({ handler: 'reconcile', event: 'start' })).toHaveLength(1))
    expect(await a.terminate()).toBe(0)
    expect([await doneBy('slow'), overlaps()]).toEqual(['b', []])
    for await (const { object } of client.watch(Lease, { namespace, resourceVersion })) {
      expect(object.spec?.leaseTransitions, 'it is released before it has a new holder').toBe(0)
      if (!object.spec?.holderIdentity) break
    }
  })

  test('a new leader whose watches lag never acts on a view older than the last write', async (context) => {
    const { start, put, doneBy, entries, startProxy } = await scene(context)
    const proxy = await startProxy()
    const a = await start('a', ELECT)
    await put('one', { value: 1 })
    await doneBy('one')
    await start('b', ELECT, { kubeconfig: proxy.kubeconfig })
    const lag = proxy.holdWatches(({ resource }) => resource !== 'leases')
    await put('one', { value: 2 })
    await doneBy('one')
    await a.terminate()
    await soon(() => expect(entries({ replica: 'b', handler: 'reconcile' })).not.toEqual([]))
    for (const entry of entries({ replica: 'b' })) expect(entry).toMatchObject({ value: 2, done: 2 })
    expect(lag.hits).toBeGreaterThan(0)
  })

  test('a new leader whose watches lag never sees an object that came and went before its time', async (context) => {
    const { start, put, doneBy, entries, startProxy, client, Item, namespace } = await scene(context)
    const proxy = await startProxy()
    const a = await start('a', ELECT)
    // Storing a finalizer would fail on the object, and so hide that it was seen.
    const b = await start('b', ELECT, { kubeconfig: proxy.kubeconfig, env: { NO_FINALIZERS: '1' } })
    const lag = proxy.holdWatches({ resource: 'items' })
    await put('gone', { value: 1 })
    await doneBy('gone')
    await client.delete(Item, { namespace, name: 'gone' })
    await soon(async () => expect(await client.find(Item, { namespace, name: 'gone' })).toBeUndefined())
    await a.terminate()
    await soon(() => b.output.includes('Became the leader'))
    // Slowly, so that a handler would have time to start before the deletion arrives.
    proxy.trickle({ resource: 'items', verb: 'watch' }, 8)
    lag.end()
    await put('later', { value: 1 })
    expect([await doneBy('later'), entries({ replica: 'b', name: 'gone' })]).toEqual(['b', []])
  })

  test('a replica whose caches cannot sync leaves the Lease to one that can work', async (context) => {
    const { launch, start, put, doneBy, startProxy } = await scene(context)
    const proxy = await startProxy()
    proxy.answer({ resource: 'items' }, { code: 403 }, { times: Infinity })
    const broken = await launch('a', ELECT, { kubeconfig: proxy.kubeconfig })
    await soon(async () => expect(await broken.unready()).toContain('Cannot list items'))
    await start('b', ELECT)
    expect(await broken.metric(LEADING)).toBe(0)
    await put('one', { value: 1 })
    expect(await doneBy('one')).toBe('b')
  })

  test('is unready, with the remedy, until its Lease namespace exists', async (context) => {
    const { launch, put, doneBy, client, namespace } = await scene(context)
    const elsewhere = `${namespace}-leases`
    const replica = await launch('a', [...ELECT, `--leader-election-namespace=${elsewhere}`])
    await soon(async () => expect(await replica.unready()).toContain(`Create the namespace "${elsewhere}"`))
    await client.create(Namespace, { metadata: { name: elsewhere } })
    await put('one', { value: 1 })
    expect([await doneBy('one'), await replica.unready()]).toEqual(['a', undefined])
  })

  test('is unready, with the remedy, until it may use Leases, and then needs only the six verbs', async (context) => {
    const { launch, put, doneBy, cluster, client, namespace, Item } = await scene(context)
    const grant = async (name: string, apiGroups: string[], resources: string[], verbs: string[]) => {
      await client.apply(Role, { metadata: { name, namespace }, rules: [{ apiGroups, resources, verbs }] })
      await client.apply(RoleBinding, {
        metadata: { name, namespace },
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
        subjects: [{ kind: 'ServiceAccount', name: 'operator', namespace }],
      })
    }
    await grant('work', ['', 'events.k8s.io', Item.group], ['*'], ['*'])
    const kubeconfig = await cluster.kubeconfigFor({ namespace, name: 'operator' })
    const replica = await launch('a', ['--shards=2'], { kubeconfig })
    await soon(async () => expect(await replica.unready()).toMatch(/Cannot list leases.*grant them/s))
    await grant('leases', [Lease.group], ['leases'], ['get', 'list', 'watch', 'create', 'update', 'delete'])
    await put('one', { value: 1 })
    expect([await doneBy('one'), await replica.unready(), await replica.terminate()]).toEqual(['a', undefined, 0])
    const left = await client.list(Lease, { namespace })
    expect(left.map(({ spec }) => spec?.holderIdentity)).toEqual(['', '', ''])
  })
})
