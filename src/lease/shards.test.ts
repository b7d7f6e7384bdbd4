import { expect, test } from 'vitest'
import { ConfigError } from '../resource/errors.ts'
import { KEYS, type Replica, Simulation } from './fixtures/simulation.ts'

async function running(count: number, shards?: number) {
  const world = new Simulation()
  world.invariant = () => expect(KEYS.filter((key) => world.owners(key).length > 1)).toEqual([])
  const replicas = Array.from({ length: count }, () => world.start({ shards }))
  await world.advance(3000)
  expect(world.covered).toBe(true)
  return { world, replicas }
}

const shares = (replicas: Replica[]) => replicas.map(({ held }) => held).sort((a, b) => a - b)
const slotHolders = (world: Simulation) => world.replicas[0].election.leases().map(({ name }) => world.holder(name))
const members = (world: Simulation) => [...world.leases.keys()].filter((name) => name.includes('-member-'))

test('a replica that joins takes its share and no other slot moves, with one catch-up', async () => {
  const { world, replicas } = await running(3, 12)
  expect(shares(replicas)).toEqual([4, 4, 4])
  const before = slotHolders(world)
  const joiner = world.start({ shards: 12 })
  await world.advance(3000)
  expect(shares(world.replicas)).toEqual([3, 3, 3, 3])
  expect(slotHolders(world).filter((holder, slot) => holder !== before[slot])).toEqual(Array(3).fill(joiner.identity))
  expect(joiner.catchUps).toBe(1)
})

test('a replica that leaves hands over at once, and the others keep working meanwhile', async () => {
  const { world, replicas } = await running(3, 12)
  const [stopping, ...others] = replicas
  const guards = others.flatMap(({ election }) => KEYS.flatMap((key) => election.enter(key) ?? []))
  stopping.stop()
  await world.until(() => stopping.stopped && world.covered, 1000)
  expect(shares(others)).toEqual([6, 6])
  expect(guards.filter(({ signal }) => signal.aborted)).toEqual([])
  expect(members(world)).toHaveLength(2)
})

test('the slots of a dead replica are shared out, and its member Lease is deleted', async () => {
  const { world, replicas } = await running(3, 12)
  const [dead, ...others] = replicas
  const catchUps = others.map((replica) => replica.catchUps + 1)
  dead.paused = true
  await world.until(() => dead.held === 0 && world.covered, 16_000)
  expect(shares(others)).toEqual([6, 6])
  expect(others.map((replica) => replica.catchUps)).toEqual(catchUps)
  expect(members(world)).toHaveLength(2)
})

test('replicas beyond the number of slots stand by, ready', async () => {
  const { replicas } = await running(3, 2)
  expect(shares(replicas)).toEqual([0, 1, 1])
  expect(replicas.flatMap(({ election }) => election.problems())).toEqual([])
})

test('a settled group writes each slot and member every 4 s, and the election every 2 s', async () => {
  const { world } = await running(3, 12)
  const { writes } = world
  await world.advance(40_000)
  expect(world.writes - writes).toBeLessThanOrEqual((12 + 3) * 10 + 20)
})

test('no slot moves over a long outage', async () => {
  const { world } = await running(3, 12)
  const [before, events] = [slotHolders(world), world.history.length]
  world.down = true
  await world.advance(30_000)
  world.down = false
  await world.advance(8000)
  expect([world.covered, slotHolders(world)]).toEqual([true, before])
  expect(world.history.slice(events).filter(({ object }) => !object.spec?.holderIdentity)).toEqual([])
})

test('a stuck handler keeps its slot from moving, but not from working', async () => {
  const { world, replicas } = await running(1, 2)
  const guards = KEYS.map((key) => replicas[0].election.enter(key)!)
  const joiner = world.start({ shards: 2 })
  await world.advance(13_000)
  expect([replicas[0].leads, joiner.held]).toEqual([true, 0])
  for (const guard of guards) guard.release()
  await world.until(() => joiner.held === 1 && world.covered, 2000)
})

test('another number of shards is never ready, writes nothing, and is refused with the way to change it', async () => {
  const { world, replicas } = await running(2, 4)
  const other = world.start({ shards: 8 })
  world.invariant = () => expect(other.election.problems()).not.toEqual([])
  await world.until(() => other.stopped, 3000)
  expect(other.fatal).toBeInstanceOf(ConfigError)
  expect(other.fatal?.message).toMatch(/--shards 8.*--shards 4.*scale the Deployment to 0/)
  expect(world.history.filter(({ object }) => object.metadata.labels?.['setpoint.dev/shards'] === '8')).toEqual([])
  expect(shares(replicas)).toEqual([2, 2])
})

test.each(['stopped', 'died'])('the number can change once the old replicas have %s', async (how) => {
  const { world, replicas } = await running(2, 4)
  for (const replica of replicas) {
    if (how === 'died') replica.paused = true
    else replica.stop()
  }
  await world.advance(500)
  const next = world.start({ shards: 2 })
  await world.until(() => next.leads, how === 'died' ? 16_000 : 500)
  await world.advance(6000)
  expect([...world.leases.keys()].filter((name) => !name.includes('member')).sort()).toEqual([
    'demo',
    'demo-shard-0-of-2',
    'demo-shard-1-of-2',
  ])
  expect(members(world)).toHaveLength(1)
})

test.each([
  [undefined, 4],
  [4, undefined],
])('a rolling update from --shards %s to %s goes through, one ready replica at a time', async (from, to) => {
  const { world, replicas } = await running(2, from)
  for (const old of replicas) {
    const next = world.start({ shards: to })
    await world.until(() => next.election.problems().length === 0, 1000)
    await world.advance(5000)
    old.stop()
    await world.until(() => old.stopped && world.covered, 1500)
  }
  await world.advance(6000)
  expect(shares(world.replicas.slice(2))).toEqual(to ? [2, 2] : [0, 1])
  expect(world.leases.size).toBe(to ? 7 : 1)
})

test('a leader that gets the election while slots are held waits for them to be drained', async () => {
  const { world, replicas } = await running(1, 4)
  const guard = replicas[0].election.enter(KEYS[0])!
  const leader = world.start()
  const lease = world.leases.get('demo')!
  world.commit('MODIFIED', { ...lease, spec: { ...lease.spec, holderIdentity: leader.identity } })
  await world.advance(30_000)
  expect([leader.held, leader.leads, guard.signal.aborted]).toEqual([1, false, true])
  guard.release()
  await world.until(() => leader.leads, 1500)
})

test('a replica takes no slot until it is able to work', async () => {
  const { world, replicas } = await running(1, 4)
  let sync
  const joiner = world.start({ shards: 4, after: new Promise((resolve) => (sync = resolve)) })
  await world.advance(10_000)
  expect([replicas[0].held, members(world).length, joiner.election.problems().length]).toEqual([4, 1, 1])
  sync()
  await world.until(() => joiner.held === 2 && world.covered, 1000)
})

test('an outage does not bring a dead member back to claim slots', async () => {
  const { world, replicas } = await running(2, 4)
  const [survivor, dead] = replicas
  const swap = world.swap.bind(world)
  world.swap = (type, lease) => (type === 'DELETED' ? expect.fail('deletes are refused') : swap(type, lease))
  dead.paused = true
  await world.until(() => survivor.leads)
  world.invariant = () => expect(survivor.leads).toBe(true)
  world.down = true
  await world.advance(4500)
  world.down = false
  await world.advance(5000)
})
