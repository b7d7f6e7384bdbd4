import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, defineWatcher, requeueAfter } from '../../index.ts'
import { ConfigMap } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { Widget } from '../fixtures/widget.ts'

function run(declarations, watchers = []) {
  const controllers = Object.entries(declarations).map(([name, each]) => defineController(Widget, { name, ...each }))
  return testOperator(defineOperator({ name: 'widgets', controllers, watchers }))
}

/** Writes a value that no run has written before. */
function counting(field, result?) {
  let runs = 0
  return { reconcile: (_, { setStatus }) => setStatus({ [field]: String(++runs) }).then(() => result) }
}

const runsOf = (t, name) => t.reconciles.filter(({ controller }) => controller === name)
const loopWarnings = (t) => t.logs.filter(({ message }) => message.includes('keep waking each other'))

describe.concurrent("another controller's status write", () => {
  test('lets two controllers take an object through a workflow by turns', async () => {
    const turn = (steps) => ({
      reconcile: ({ status }, { setStatus }) => setStatus(status?.note in steps ? { note: steps[status?.note] } : {}),
    })
    await using t = await run({
      first: turn({ undefined: 'asked', granted: 'used' }),
      second: turn({ asked: 'granted', used: 'done' }),
    })
    await t.apply(Widget, 'w', {})
    await t.waitFor(Widget, 'w', ({ status }) => status?.note === 'done')
    await t.settled()
    expect(runsOf(t, 'first').at(-1).triggers).toMatchObject([{ by: 'second', fields: ['status.note'] }])
    expect(loopWarnings(t)).toEqual([])
  })

  test('runs neither the writer, nor a watcher, nor a controller whose triggerOn passes over it', async () => {
    const calls = []
    const note = (name) => () => void calls.push(name)
    const watcher = defineWatcher(Widget, { name: 'any', updateOn: 'any', update: note('update'), sync: note('sync') })
    const picky = { triggerOn: () => false, reconcile: note('picky') }
    await using t = await run({ writer: counting('note', requeueAfter('1h')), picky }, [watcher])
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.settled()
    calls.length = 0
    await t.clock.advance('61m')
    expect([(await t.get(Widget, 'w')).status.note, calls]).toEqual(['2', []])
  })

  test('is followed without delay for as long as it is news', async () => {
    const mirror = { reconcile: ({ status }, { setStatus }) => setStatus({ echo: status?.note }) }
    let step = 0
    const poller = {
      async reconcile(_, { setStatus, now }) {
        await setStatus({ note: String((step = Math.floor(+now() / 60_000))) })
        return requeueAfter('1m')
      },
    }
    await using t = await run({ poller, mirror })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.clock.advance('22m')
    await t.waitFor(Widget, 'w', ({ status }) => status.echo === String(step))
    expect(loopWarnings(t)).toEqual([])
  })

  test('that never ends is slowed down and named, and holds up neither a planned run nor an edit', async () => {
    await using t = await run({ first: counting('note', requeueAfter('100s')), second: counting('echo') })
    await t.apply(Widget, 'w', {})
    await eventually(() => t.reconciles.length >= 20)
    await t.settled()
    await t.clock.advance('20m')
    expect(loopWarnings(t)[0].message).toMatch(/"(first|second)" and "\w+" keep waking each other through status\.\w+/)
    expect((await t.events(Widget, 'w')).map(({ reason }) => reason)).toContain('NoProgress')

    t.clear()
    await t.clock.advance('10m')
    const gaps = runsOf(t, 'first').map(({ startedAt }, i, all) => startedAt - (all[i - 1]?.startedAt ?? startedAt))
    expect(gaps.length).toBeGreaterThan(4)
    expect(Math.max(...gaps)).toBeLessThan(130_000)
    expect(t.reconciles.length).toBeLessThan(40)

    await t.patch(Widget, 'w', { spec: { size: 1 } })
    await t.ready(Widget, 'w')
  })

  test('that never ends is slowed down even if each run also writes a child', async () => {
    let runs = 0
    const writing = (name) => ({
      owns: [ConfigMap],
      async reconcile(_, { setStatus, apply }) {
        await setStatus({ [name]: String(++runs) })
        await apply(ConfigMap, name, { data: { runs: String(runs) } })
      },
    })
    await using t = await run({ first: writing('note'), second: writing('echo') })
    await t.apply(Widget, 'w', {})
    await eventually(() => t.reconciles.length >= 20)
    await t.settled()
    await t.clock.advance('20m')
    t.clear()
    await t.clock.advance('10m')
    // Each child's pause ends about twice in that time, and begins a new chain.
    expect(t.reconciles.length).toBeLessThan(400)
  })

  test("also counts when it is made through the store, by another object's reconcile", async () => {
    await using t = await run({
      only: {
        writes: [{ kind: Widget, verbs: ['update'], subresources: ['status'] }],
        async reconcile({ spec, status }, { store, setStatus }) {
          await setStatus({ echo: status?.note })
          if (spec.target)
            await store(Widget).updateSubresource(spec.target, 'status', (other) => void (other.status.note = 'poked'))
        },
      },
    })
    await t.apply(Widget, 'poked', {})
    await t.ready(Widget, 'poked')
    await t.settled()
    await t.apply(Widget, 'poker', { spec: { target: 'poked' } })
    expect((await t.waitFor(Widget, 'poked', ({ status }) => status.echo)).status.echo).toBe('poked')
  })
})
