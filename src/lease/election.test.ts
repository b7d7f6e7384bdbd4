import fc from 'fast-check'
import { expect, test } from 'vitest'
import type { LeaseGuard } from './elector.ts'
import { KEYS, mayWrite, type Replica, Simulation } from './fixtures/simulation.ts'

const FAULTS = ['start', 'stop', 'kill', 'pause', 'cut', 'deaf', 'slow', 'lag', 'outage'] as const
const keys = KEYS.slice(0, 12)

const steps = fc.array(
  fc.record({
    fault: fc.constantFrom(...FAULTS),
    pick: fc.nat(11),
    lasts: fc.integer({ min: 0, max: 25_000 }),
    gap: fc.oneof(fc.nat(60), fc.nat(2000), fc.nat(18_000)),
  }),
  { minLength: 4, maxLength: 14 },
)

/** Keeps handlers running on every replica, and throws if two may write to one object, or one may on an old view. */
function watchOver(world: Simulation) {
  const running = new Map<string, { replica: Replica; key: string; guard: LeaseGuard; until: number }>()
  const lastWrite = new Map<string, { replica: Replica; at: number }>()
  let checkedAt = -1
  world.invariant = () => {
    if (world.now === checkedAt) return
    checkedAt = world.now
    for (const replica of world.replicas.filter(({ paused, stopped }) => !paused && !stopped))
      for (const [index, key] of keys.entries()) {
        const id = `${replica.identity} ${key}`
        const run = running.get(id)
        if (run && world.now >= run.until) {
          run.guard.release()
          running.delete(id)
        }
        const guard = running.has(id) ? undefined : replica.election.enter(key)
        if (!guard) continue
        running.set(id, { replica, key, guard, until: world.now + (index + 1) * 200 })
        const last = lastWrite.get(key)
        const caughtUpTo = replica.told.get(key)
        if (caughtUpTo === undefined) throw new Error(`${id} was never announced`)
        if (last && last.replica !== replica && caughtUpTo < last.at) throw new Error(`${id} has an old view`)
      }
    const writers = new Set<string>()
    for (const { replica, key, guard } of running.values()) {
      if (!mayWrite(guard)) continue
      if (writers.has(key)) throw new Error(`Two replicas may write ${key} at ${world.now}`)
      writers.add(key)
      lastWrite.set(key, { replica, at: world.now })
    }
  }
}

test.each([
  ['leader election', [undefined]],
  ['shards', [5]],
  ['mixed layouts', [undefined, 2, 5]],
])(
  'with %s, no fault gives an object two writers or an old view, and all ends even',
  { timeout: 240_000 },
  async (_, layouts) => {
    await fc.assert(
      fc.asyncProperty(steps, async (steps) => {
        const world = new Simulation()
        const gone = new Set<Replica>()
        const alive = () => world.replicas.filter((replica) => !gone.has(replica) && !replica.fatal)
        const start = (pick: number) => world.start({ shards: layouts[pick % layouts.length], skew: pick * 60_000 })
        watchOver(world)
        for (const pick of [0, 1, 2]) start(pick + steps.length)

        for (const { fault, pick, lasts, gap } of steps) {
          const replica = alive()[pick % alive().length]
          const during = <T extends object>(target: T, changed: Partial<T>, restored: Partial<T>) => {
            Object.assign(target, changed)
            world.after(lasts, () => {
              if (target === world || !gone.has(replica)) Object.assign(target, restored)
            })
          }
          if (fault === 'start' || !replica) start(pick)
          else if (fault === 'outage') during(world, { down: true }, { down: false })
          else if (fault === 'pause') during(replica, { paused: true }, { paused: false })
          else if (fault === 'slow') during(replica, { latency: lasts / 4 }, { latency: 5 })
          else if (fault === 'lag') during(replica, { watchDelay: lasts }, { watchDelay: 0 })
          else if (fault === 'cut' || fault === 'deaf') during(replica, { fault }, { fault: undefined })
          else {
            gone.add(replica)
            if (fault === 'kill') replica.paused = true
            else if (!replica.paused) replica.stop()
          }
          await world.advance(gap)
        }

        await world.advance(70_000)
        if (alive().length === 0) return
        const working = alive().filter(({ held }) => held > 0)
        expect(world.covered).toBe(true)
        const shares = alive().flatMap(({ shards, held }) => (shards === working[0].shards ? held : []))
        expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1)
        expect(alive().flatMap(({ election }) => election.problems())).toEqual([])
        expect(world.leases.size).toBe(working[0].shards ? 1 + working[0].shards + shares.length : 1)
        for (const { fatal } of world.replicas) if (fatal) expect(fatal.name).toBe('ConfigError')
      }),
      { seed: Number(process.env.SEED ?? 36), numRuns: Number(process.env.RUNS ?? 15), endOnFailure: true },
    )
  },
)
