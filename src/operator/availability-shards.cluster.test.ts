import { describe, expect, test, vi } from 'vitest'
import { Lease } from '../kinds/core.ts'
import { slotOf } from '../lease/format.ts'
import type { Replica } from './fixtures/availability/replica.ts'
import { scenes, SHORT_LEASE, soon } from './fixtures/availability/scene.ts'

vi.setConfig({ testTimeout: 240_000 })
const scene = scenes('shards.availability.test')
const SIX = ['--leader-elect', '--shards=6']
const NAMES = Array.from({ length: 24 }, (_, index) => `item-${index}`)

const metrics = (replicas: Replica[], name: string) => Promise.all(replicas.map((replica) => replica.metric(name)))

/** Waits until the replicas hold these shares, and between them count each object once. */
function settle(replicas: Replica[], shares: number[], objects: number) {
  return soon(async () => {
    expect(await metrics(replicas, 'setpoint_shard_slots_held')).toEqual(shares)
    expect((await metrics(replicas, 'items')).reduce((a, b) => a + b)).toBe(objects)
  })
}

describe.concurrent('shards', () => {
  test('replicas join, leave and die, and every object always comes back to exactly one', async (context) => {
    const { start, put, doneBy, lease, overlaps, client, namespace } = await scene(context)
    const holders = () =>
      Promise.all([0, 1, 2, 3, 4, 5].map(async (slot) => (await lease(`items-shard-${slot}-of-6`)).holderIdentity))
    const editAll = (value: number) => Promise.all(NAMES.map((name) => put(name, { value, takes: 300 })))
    const workers = async () => new Set(await Promise.all(NAMES.map(doneBy)))

    const [a, b] = await Promise.all([start('a', SIX), start('b', [...SIX, ...SHORT_LEASE]), editAll(1)])
    await settle([a, b], [3, 3], NAMES.length)
    const before = await holders()

    const [c] = await Promise.all([start('c', SIX), editAll(2)])
    await settle([a, b, c], [2, 2, 2], NAMES.length)
    expect((await holders()).filter((holder, slot) => holder !== before[slot])).toHaveLength(2)

    await editAll(3)
    expect(await a.terminate()).toBe(0)
    await settle([b, c], [3, 3], NAMES.length)
    await editAll(4)
    expect(await workers()).toEqual(new Set(['b', 'c']))

    await b.kill()
    await editAll(5)
    expect(await workers()).toEqual(new Set(['c']))
    await settle([c], [6], NAMES.length)
    const members = { namespace, labels: { 'setpoint.dev/lease-role': 'member' } }
    await soon(async () => expect(await client.list(Lease, members)).toHaveLength(1))
    expect(overlaps()).toEqual([])
  })

  test('a watcher loses no add, update or delete when its slot moves, and repeats no add', async (context) => {
    const { start, put, entries, client, Item, namespace, overlaps } = await scene(context)
    const inSecondSlot = Array.from({ length: 64 }, (_, index) => `item-${index}`).filter(
      (name) => slotOf(`${namespace}/${name}`, 2) === 1,
    )
    const [settled, added, updated, deleted] = inSecondSlot
    const handled = (replica: string, name: string) =>
      entries({ replica, name, ok: true }).map(({ handler }) => handler)
    const a = await start('a', ['--shards=2'])
    for (const name of [settled, updated, deleted]) await put(name, { value: 1 })
    for (const name of [settled, updated, deleted]) await soon(() => expect(handled('a', name)).toContain('add'))

    for (const name of [added, updated, deleted]) await put(name, { value: 2, failsOn: 'a' })
    await client.delete(Item, { namespace, name: deleted })
    for (const [name, handler] of [
      [added, 'add'],
      [updated, 'update'],
      [deleted, 'delete'],
    ] as const)
      await soon(() => expect(entries({ name, handler, ok: false })).not.toEqual([]))

    const b = await start('b', ['--shards=2'])
    await soon(async () => {
      expect(handled('b', settled)).toContain('sync')
      expect(handled('b', added)).toContain('add')
      expect(entries({ replica: 'b', name: updated, handler: 'sync', value: 2, ok: true })).not.toEqual([])
      expect(handled('b', deleted)).toContain('delete')
      expect(await client.find(Item, { namespace, name: deleted })).toBeUndefined()
    })
    expect(entries({ name: settled, handler: 'add', event: 'start' })).toHaveLength(1)

    // What the first replica remembers of the object is out of date when the slot comes back.
    await put(settled, { value: 2 })
    await soon(() => expect(handled('b', settled)).toContain('update'))
    await b.terminate()
    await soon(() => expect(handled('a', settled)).toContain('sync'))
    expect([handled('a', settled).includes('update'), a.running, overlaps()]).toEqual([false, true, []])
  })

  test('another number is refused with the way to change it, and that way works', async (context) => {
    const { start, launch, put, doneBy, entries, client, namespace } = await scene(context)
    const a = await start('a', SIX)
    await put('one', { value: 1 })
    const refused = await launch('b', ['--shards=2'])
    expect(await refused.exited).toBe(1)
    expect(refused.output).toMatch(/Cannot start with --shards 2.*--shards 6.*scale the Deployment to 0/)
    expect([await doneBy('one'), entries({ replica: 'b' })]).toEqual(['a', []])

    await a.terminate()
    await start('c', ['--shards=2'])
    await put('one', { value: 2 })
    expect(await doneBy('one')).toBe('c')
    const old = { namespace, labels: { 'setpoint.dev/shards': '6' } }
    await soon(async () => expect(await client.list(Lease, old)).toEqual([]))
  })

  test('rolling updates turn shards on and off, and never have two replicas on one object', async (context) => {
    const { start, put, doneBy, entries, overlaps } = await scene(context)
    const names = NAMES.slice(0, 6)
    let value = 0
    const editAll = () => Promise.all(names.map((name) => put(name, { value: ++value, takes: 500 })))
    const workers = async () => [...new Set(await Promise.all(names.map(doneBy)))]

    let old = await start('leader', ['--leader-elect'])
    for (const [name, args] of [
      ['sharded', SIX],
      ['leader-again', ['--leader-elect']],
    ]) {
      const next = await start(name, args)
      await editAll()
      expect([await workers(), entries({ replica: name })]).toEqual([[old.name], []])
      await editAll()
      expect(await old.terminate()).toBe(0)
      await editAll()
      expect(await workers()).toEqual([name])
      old = next
    }
    expect(overlaps()).toEqual([])
  })

  test.for(['0', '2.5', '257'])('--shards %s is refused', async (shards, context) => {
    const replica = await (await scene(context)).launch('a', [`--shards=${shards}`])
    expect(await replica.exited).not.toBe(0)
    expect(replica.output).toMatch(/--shards.*whole number/)
  })
})
