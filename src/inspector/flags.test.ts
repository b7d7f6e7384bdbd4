import { describe, expect, test } from 'vitest'
import { ConfigMap, Deployment, Job, Pod } from '../kinds/index.ts'
import { fightFlags } from './fight.ts'
import { id, newHistory, plain, report, self, write } from './fixtures/reports.ts'
import { hotLoopFlags } from './hot-loop.ts'

const change = (i, more?) => write({ data: { at: `${i}` } }, { data: { at: `${i + 1}` } }, more)
const status = (i) => write({ status: i }, { status: i + 1 }, { ...self, subresource: 'status' })
const echo = { cause: 'changed', object: id(ConfigMap, 'c'), fields: ['data.at'] }
const selfWoken = (i) => ({ triggers: [echo], writes: [change(i)] })

/** The texts of the flags after `count` reconciles, `gap` milliseconds apart. */
function flagsAfter(count, reconcile, { gap = 50, later = 0 } = {}) {
  const history = newHistory()
  let track
  for (let i = 0; i < count; i++) track = history.record(report({ startedAt: i * gap, ...reconcile(i) }), plain)
  const now = (count - 1) * gap + later
  return [...hotLoopFlags(track.streak, now), ...fightFlags(track.fights, now)].map(
    ({ name, text }) => `${name}: ${text}`,
  )
}

describe('a hot loop', () => {
  test('names the object and the field that a controller keeps waking itself with', () => {
    expect(flagsAfter(10, selfWoken)).toEqual([])
    expect(flagsAfter(11, selfWoken)).toEqual([
      "hot loop: 10 runs in a row were woken by this controller's own write to ConfigMap ns/c (data.at).",
    ])
  })

  test('is found where a child is deleted and made again for ever', () => {
    const job = id(Job, 'j')
    const reconciles = [
      { triggers: [{ cause: 'created', object: job }], writes: [{ ...job, verb: 'delete' }], result: 'waiting' },
      { triggers: [{ cause: 'changed', object: job, fields: ['metadata.deletionTimestamp'] }], result: 'waiting' },
      { triggers: [{ cause: 'deleted', object: job }], writes: [write(undefined, {}, { ...job, verb: 'create' })] },
    ]
    expect(flagsAfter(30, (i) => reconciles[i % 3])).toEqual([expect.stringContaining('own write to Job ns/j')])
  })

  test('is found where another controller answers each write', () => {
    const reconcile = (i) => ({ triggers: [{ cause: 'changed', fields: ['status.theirs'] }], writes: [status(i)] })
    expect(flagsAfter(30, reconcile)).toEqual([expect.stringContaining('a change to Site ns/a (status.theirs)')])
  })

  test("is not hidden by the status that another of the operator's controllers writes meanwhile", () => {
    const beside = (trigger) => (i) => ({ triggers: [echo, trigger], writes: [change(i)] })
    expect(flagsAfter(11, beside({ cause: 'changed', by: 'audit', fields: ['status.audited'] }))).toHaveLength(1)
    expect(flagsAfter(11, beside({ cause: 'changed', fields: ['spec.text'] }))).toEqual([])
  })

  test('ends with a quiet reconcile, or some time after the last', () => {
    expect(flagsAfter(21, (i) => (i < 20 ? selfWoken(i) : { triggers: [echo] }))).toEqual([])
    expect(flagsAfter(20, selfWoken, { later: 20_000 })).toEqual([])
  })

  const progress = { cause: 'changed', object: id(Deployment, 'd'), fields: ['status.readyReplicas'] }
  const ordinary = {
    'a rollout': (i) => ({ triggers: [progress], writes: [status(i)] }),
    'a rollout that the controller steps': (i) => ({ triggers: [progress], writes: [change(i, id(Deployment, 'd'))] }),
    'many Pods that appear': (i) => ({
      triggers: [{ cause: 'created', object: id(Pod, `p${i}`) }],
      writes: [status(i)],
    }),
    polling: (i) => ({ triggers: [{ cause: 'requeue' }], writes: [status(i)], result: 'requeue' }),
    'polling that updates a child': (i) =>
      i % 2 ? { triggers: [echo] } : { triggers: [{ cause: 'requeue' }], writes: [change(i)] },
    backoff: (i) => ({ triggers: [{ cause: 'retry' }], writes: [status(i)], result: 'error' }),
    'writes that fail': (i) => ({ triggers: [echo], writes: [change(i, { error: 'no' })], result: 'error' }),
  }
  test.each(Object.keys(ordinary))('is not %s', (name) => {
    expect(flagsAfter(200, ordinary[name])).toEqual([])
  })

  test('is not a burst of edits', () => {
    const edit = { cause: 'changed', fields: ['spec.text'] }
    expect(flagsAfter(20, (i) => ({ triggers: [echo, edit], writes: [change(i)] }))).toEqual([])
  })
})

describe('a fight', () => {
  const fight = (rounds, more?) => ({
    child: id(ConfigMap, 'c'),
    cause: 'changed',
    fields: ['a'],
    rounds,
    message: 'It goes on.',
    remedy: 'End it.',
    ...more,
  })
  const undoing = (i) => ({ triggers: [echo], writes: [change(i, { reverted: 'argo' })], fights: [fight(i + 3)] })

  test('is shown once for each child, and is no hot loop however quick', () => {
    expect(flagsAfter(100, undoing)).toEqual(['fight: It goes on. It was written 102 times.'])
  })

  test('over one field is not replaced by one over another, and ends when a person asks for a run', () => {
    const over = (...fields) => ({ fights: [fight(1, { fields, message: fields.join() })] })
    const runs = [over('a'), over('b'), over('a', 'b'), { triggers: [{ cause: 'requested' }] }]
    expect([2, 3, 4].map((count) => flagsAfter(count, (i) => runs[i]))).toEqual([
      ['fight: b', 'fight: a'],
      ['fight: a,b'],
      [],
    ])
  })

  test('says how many more there are than it has room for', () => {
    const fights = Array.from({ length: 11 }, (_, i) => fight(1, { child: id(ConfigMap, `c${i}`) }))
    expect(flagsAfter(1, () => ({ fights })).slice(7)).toEqual(['fight: It goes on. The log names 3 more.'])
  })

  test('is shown for ten minutes after its last round', () => {
    expect(flagsAfter(9, undoing, { later: 599_000 })).toHaveLength(1)
    expect(flagsAfter(9, undoing, { later: 601_000 })).toEqual([])
  })
})
