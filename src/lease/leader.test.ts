import { expect, test } from 'vitest'
import { KEYS, mayWrite, Simulation } from './fixtures/simulation.ts'

const [key] = KEYS

async function pair(skew = 0) {
  const world = new Simulation()
  world.invariant = () => expect(world.owners(key).length).toBeLessThan(2)
  const leader = world.start()
  await world.until(() => leader.leads)
  const standby = world.start({ skew })
  await world.advance(1000)
  return { world, leader, standby }
}

test.each([-3_600_000, 0, 3_600_000])(
  'a standby whose wall clock is off by %i ms waits, then takes over',
  async (skew) => {
    const { world, leader, standby } = await pair(skew)
    await world.advance(40_000)
    expect([leader.leads, standby.leads, standby.election.problems()]).toEqual([true, false, []])
    expect(standby.election.leases()).toEqual([{ name: 'demo', holder: leader.identity, mine: false }])
    leader.paused = true
    const took = await world.until(() => standby.leads)
    expect(took).toBeGreaterThan(13_000)
    expect(took).toBeLessThan(16_000)
    expect(world.leases.get('demo')?.spec).toMatchObject({ leaseTransitions: 1, leaseDurationSeconds: 15 })
  },
)

test('every renewal changes the Lease, even when the wall clock stands still', async () => {
  const { world, leader } = await pair()
  leader.wall = () => 0
  await world.advance(10_000)
  const times = world.history.map(({ object }) => object.spec?.renewTime)
  expect(times.filter((time, index) => time === times[index - 1])).toEqual([])
})

test('a standby honours the duration that the holder asked for', async () => {
  const world = new Simulation()
  world.commit('ADDED', { metadata: { name: 'demo' }, spec: { holderIdentity: 'go', leaseDurationSeconds: 40 } })
  const replica = world.start()
  expect(await world.until(() => replica.leads)).toBeGreaterThanOrEqual(40_000)
})

test('nothing is owned until the caches have caught up', async () => {
  const { world, leader, standby } = await pair()
  standby.catchUpTime = 30_000
  leader.stop()
  await world.advance(29_000)
  expect([world.holder('demo'), standby.election.enter(key)]).toEqual([standby.identity, undefined])
  await world.until(() => standby.leads, 2000)
  expect(standby.told.size).toBe(KEYS.length)
})

test.each([undefined, 4])(
  'a replica is acquiring from its start until it has all keys (shards: %s)',
  async (shards) => {
    const world = new Simulation()
    const replica = world.start({ shards })
    replica.catchUpTime = 5000
    expect(await world.until(() => !replica.election.acquiring)).toBeGreaterThanOrEqual(5000)
    expect(replica.told.size).toBe(KEYS.length)
  },
)

test('a standby is acquiring only once the Lease is free', async () => {
  const { world, leader, standby } = await pair()
  await world.advance(5000)
  expect([leader.election.acquiring, standby.election.acquiring]).toEqual([false, false])
  standby.catchUpTime = 30_000
  leader.stop()
  await world.advance(5000)
  expect([leader.election.acquiring, standby.election.acquiring]).toEqual([false, true])
})

test('a hand-over lets a handler finish, then aborts it, and releases only after it has returned', async () => {
  const { world, leader, standby } = await pair()
  const guard = leader.election.enter(key)!
  leader.stop()
  expect(leader.election.enter(key)).toBeUndefined()
  await world.advance(900)
  expect([guard.signal.aborted, mayWrite(guard)]).toEqual([false, true])
  await world.advance(200)
  expect([guard.signal.aborted, mayWrite(guard)]).toEqual([true, false])
  await world.advance(17_000)
  expect(world.holder('demo')).toBe(leader.identity)
  guard.release()
  await world.advance(300)
  expect(world.holder('demo'), 'an abandoned write may still land').toBe(leader.identity)
  await world.until(() => standby.leads && leader.stopped, 500)
})

test('a handler that outlasts the shutdown keeps the Lease from being released', async () => {
  const { world, leader, standby } = await pair()
  leader.election.enter(key)
  leader.stop(3000)
  await world.until(() => leader.stopped, 3500)
  expect(await world.until(() => standby.leads)).toBeGreaterThan(12_000)
})

test('a guard fails its check at the deadline, before any timer has run', async () => {
  const { world, leader } = await pair()
  const guard = leader.election.enter(key)!
  leader.paused = true
  await world.advance(10_000)
  expect(() => guard.check()).toThrow('no longer holds Lease "demo"')
  expect(leader.election.enter(key)).toBeUndefined()
})

test('a released guard allows no late write', async () => {
  const { leader } = await pair()
  const guard = leader.election.enter(key)!
  guard.release()
  expect(() => guard.check()).toThrow('await every call')
})

test('a handler from an earlier term never writes again, and still holds up a release', async () => {
  const { world, leader } = await pair()
  const old = leader.election.enter(key)!
  leader.paused = true
  await world.advance(11_000)
  leader.paused = false
  await world.until(() => leader.leads, 1000)
  expect([old.signal.aborted, mayWrite(old), leader.catchUps]).toEqual([true, false, 2])
  leader.stop()
  await world.advance(5000)
  expect(world.holder('demo')).toBe(leader.identity)
})

test('a renewal whose reply comes after the deadline starts a new term', async () => {
  const { world, leader } = await pair()
  const guard = leader.election.enter(key)!
  const { writes } = world
  world.invariant = () => void (leader.paused = world.writes > writes)
  await world.until(() => leader.paused)
  await world.advance(9000)
  world.invariant = () => {}
  leader.paused = false
  await world.until(() => leader.leads, 1000)
  expect(mayWrite(guard)).toBe(false)
})

test('a lost reply to a renewal does not cost the lead', async () => {
  const { world, leader } = await pair()
  const guard = leader.election.enter(key)!
  const { writes } = world
  leader.fault = 'deaf'
  await world.until(() => world.writes > writes)
  leader.fault = undefined
  await world.advance(30_000)
  expect(mayWrite(guard)).toBe(true)
})

test('a Lease taken without a reply is used, with no wait for it to expire', async () => {
  const { world, leader, standby } = await pair()
  standby.watchDelay = 100
  const record = world.swap.bind(world)
  world.swap = (type, lease) => {
    const stored = record(type, lease)
    if (lease.spec?.holderIdentity !== standby.identity) return stored
    world.swap = record
    throw new Error('connection reset')
  }
  leader.stop()
  await world.until(() => standby.leads, 2500)
})

test('a deleted Lease is put back by its holder, which carries on', async () => {
  const { world, leader } = await pair()
  const guard = leader.election.enter(key)!
  leader.watchDelay = 60_000
  world.commit('DELETED', world.leases.get('demo')!)
  await world.advance(30_000)
  expect([world.holder('demo'), mayWrite(guard)]).toEqual([leader.identity, true])
})

test('a standby waits out the holder of a deleted Lease', async () => {
  const { world, leader, standby } = await pair()
  leader.fault = 'cut'
  world.commit('DELETED', world.leases.get('demo')!)
  expect(await world.until(() => standby.leads)).toBeGreaterThan(12_000)
})

test('a leader stops at once when its Lease is given to another, and stands by', async () => {
  const { world, leader } = await pair()
  const guard = leader.election.enter(key)!
  const lease = world.leases.get('demo')!
  world.commit('MODIFIED', { ...lease, spec: { ...lease.spec, holderIdentity: 'someone' } })
  await world.advance(50)
  expect([guard.signal.aborted, leader.told.size, leader.fatal]).toEqual([true, 0, undefined])
})

test.each([5000, 60_000])('the holder still leads after an outage of %i ms', async (outage) => {
  const { world, leader, standby } = await pair()
  const guard = leader.election.enter(key)!
  world.down = true
  await world.advance(outage)
  expect(standby.election.problems()).toHaveLength(outage > 10_000 ? 1 : 0)
  world.down = false
  await world.advance(10_000)
  expect([leader.leads, mayWrite(guard)]).toEqual([true, outage < 10_000])
  expect([...leader.election.problems(), ...standby.election.problems()]).toEqual([])
})

test('stopping does not wait for an API server that is away, and leaves no timer', async () => {
  const { world, leader } = await pair()
  leader.fault = 'cut'
  leader.stop()
  await world.until(() => leader.stopped, 4500)
  expect([...world.timers].filter(({ owner }) => owner === leader)).toEqual([])
})

test('a refusal is a problem with its remedy, until it ends', async () => {
  const world = new Simulation()
  const replica = world.start()
  replica.fault = 403
  await world.advance(100)
  expect(replica.election.problems()).toEqual([expect.stringMatching(/Cannot list leases.* "ops".*grant them/)])
  replica.fault = undefined
  await world.until(() => replica.leads)
  expect(replica.election.problems()).toEqual([])
})

const BRISK = { leaseDuration: '3s', renewDeadline: '2s', retryPeriod: '400ms' }

test.each([
  [BRISK, {}, 3000],
  [{}, BRISK, 15_000],
])('a leader with timings %o is waited out by its own Lease, by a standby with %o', async (timings, other, lasts) => {
  const world = new Simulation()
  world.invariant = () => expect(world.owners(key).length).toBeLessThan(2)
  const leader = world.start({ timings })
  await world.until(() => leader.leads)
  const standby = world.start({ timings: other })
  await world.advance(20_000)
  expect(leader.leads).toBe(true)
  leader.fault = 'cut'
  const took = await world.until(() => standby.leads)
  expect(took).toBeGreaterThan(lasts * 0.8)
  expect(took).toBeLessThan(lasts + 1000)
})
