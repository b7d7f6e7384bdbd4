import { Registry } from 'prom-client'
import { expect, test, type TestContext } from 'vitest'
import { Lease } from '../kinds/core.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { testCluster } from '../testing/cluster.ts'
import { eventually } from '../testing/eventually.ts'
import { type ElectorOptions, startElector } from './start.ts'

const hooks = { catchUp: async () => {}, acquired() {}, released() {}, fatal: (error) => expect.fail(error.message) }

async function join({ onTestFinished }: TestContext, options: Partial<ElectorOptions> = {}) {
  const cluster = await testCluster()
  const { client } = cluster
  const namespace = options.namespace ?? (await cluster.namespace())
  const registry = new Registry()
  const elector = startElector({ client, log: silentLogger, registry, id: 'demo', hooks, ...options, namespace })
  const stop = () => elector.stop(AbortSignal.abort())
  onTestFinished(stop)
  return { elector, client, registry, stop, key: { namespace, name: 'demo' } }
}

test.concurrent('fault 21: the times in a Lease have the six digits that the server demands', async (context) => {
  const { elector, client, key, stop } = await join(context)
  await eventually(() => elector.owns('any'))
  const micro = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/)
  const { spec } = await client.get(Lease, key)
  expect(spec).toMatchObject({ acquireTime: micro, renewTime: micro })
  await eventually(async () => expect((await client.get(Lease, key)).spec?.renewTime).not.toBe(spec?.renewTime))
  await stop()
  expect((await client.get(Lease, key)).spec).toMatchObject({ holderIdentity: '', acquireTime: spec?.acquireTime })
  await expect(client.patch(Lease, key, { spec: { renewTime: new Date().toISOString() } })).rejects.toThrow('000000')
})

test.concurrent('a deleted Lease is put back by its holder, and the standby stays out', async (context) => {
  const { elector, client, key } = await join(context)
  const guard = await eventually(() => elector.enter('any') ?? null)
  const standby = await join(context, { namespace: key.namespace })
  await eventually(() => standby.elector.problems().length === 0)
  const { spec } = await client.get(Lease, key)
  await client.delete(Lease, key)
  expect((await eventually(() => client.get(Lease, key))).spec?.holderIdentity).toBe(spec?.holderIdentity)
  expect(() => guard.check()).not.toThrow()
  expect(standby.elector.owns('any')).toBe(false)
})

test.concurrent("others' labels and annotations survive renewals", async (context) => {
  const { elector, client, key } = await join(context)
  await eventually(() => elector.owns('any'))
  const metadata = { labels: { team: 'a' }, annotations: { note: 'kept' } }
  const { spec } = await client.patch(Lease, key, { metadata })
  await eventually(async () => expect((await client.get(Lease, key)).spec?.renewTime).not.toBe(spec?.renewTime))
  expect((await client.get(Lease, key)).metadata).toMatchObject(metadata)
})

test.concurrent('elections in one namespace leave each other alone, whatever their ids', async (context) => {
  const first = await join(context, { id: 'demo', shards: 2 })
  const { namespace } = first.key
  const others = await Promise.all(
    ['demo-member-x', `${'a'.repeat(51)}.${'b'.repeat(201)}`].map((id) => join(context, { namespace, id, shards: 3 })),
  )
  for (const { elector } of [first, ...others]) await eventually(() => elector.owns('any'))
  await eventually(async () => expect(await first.client.list(Lease, { namespace })).toHaveLength(4 + 5 + 5))
})

test.concurrent('metrics start at zero and say what is held', async (context) => {
  const leader = await join(context)
  const name = 'leader_election_master_status'
  await eventually(async () => expect(await leader.registry.metrics()).toContain(`${name}{name="demo"} 1`))
  const sharded = await join(context, { namespace: leader.key.namespace, shards: 2 })
  expect(await sharded.registry.metrics()).toContain('setpoint_shard_slots_held{name="demo"} 0')
  await leader.stop()
  await eventually(async () => {
    expect((await sharded.registry.metrics()).split('\n').filter((line) => /^\w/.test(line))).toEqual([
      `${name}{name="demo-shard-0-of-2"} 1`,
      `${name}{name="demo-shard-1-of-2"} 1`,
      'setpoint_shard_slots{name="demo"} 2',
      'setpoint_shard_slots_held{name="demo"} 2',
    ])
  })
})

test.for([
  [{ id: 'My Operator' }, '--leader-election-id'],
  [{ namespace: '' }, '--leader-election-namespace'],
  [{ shards: Number.NaN }, '--shards'],
  [{ timings: { leaseDuration: '15.5s' } }, '--leader-elect-lease-duration: give whole seconds'],
  [{ timings: { leaseDuration: '10s' } }, '--leader-elect-renew-deadline: give less than the lease duration of 10s'],
  [{ timings: { retryPeriod: '9s' } }, '--leader-elect-retry-period'],
  [{ timings: { retryPeriod: 0 } }, '--leader-elect-retry-period'],
])('refuses %o, naming the flag', async ([options, flag], context) => {
  await expect(join(context, options)).rejects.toThrow(flag)
})
