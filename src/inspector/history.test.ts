import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Deployment } from '../kinds/index.ts'
import { id, newHistory, plain, report, subject, write } from './fixtures/reports.ts'

const writing = (name, text) => report({ name, writes: [write({ data: {} }, { data: { text } })] })
const runsOf = (history, name?) => history.timeline(subject(name)).map(({ run }) => run)

test('keeps the latest 50 runs of an object', () => {
  const history = newHistory()
  for (let i = 1; i <= 200; i++) history.record(writing('a', `v${i}`), plain)
  expect(runsOf(history)).toEqual(Array.from({ length: 50 }, (_, i) => 200 - i))
})

test('folds repeats that wrote nothing, so that polling does not push out the last write', () => {
  const history = newHistory()
  history.record(writing('a', 'x'), plain)
  for (let i = 1; i <= 500; i++) history.record(report({ triggers: [{ cause: 'requeue' }], startedAt: i }), plain)
  expect(history.timeline(subject())).toMatchObject([
    { run: 501, times: 500, startedAt: 500 },
    { run: 1, times: 1, writes: [{ changes: [{ path: 'data.text', after: 'x' }] }] },
  ])
})

test('lets quiet runs go before one that wrote', () => {
  const history = newHistory()
  history.record(writing('a', 'x'), plain)
  for (let i = 2; i <= 200; i++) history.record(report({ triggers: [{ cause: 'changed', fields: [`f${i}`] }] }), plain)
  expect(runsOf(history)).toEqual([...Array.from({ length: 49 }, (_, i) => 200 - i), 1])
})

test('lets the steps of a long rollout go before the run that began it', () => {
  const history = newHistory()
  history.record(writing('a', 'x'), plain)
  const triggers = [{ cause: 'changed', object: id(Deployment, 'd'), fields: ['status.replicas'] }]
  for (let i = 2; i <= 200; i++) history.record({ ...writing('a', `v${i}`), triggers }, plain)
  expect(runsOf(history).at(-1)).toBe(1)
})

test('keeps the remedy at the end of a long message', () => {
  const history = newHistory()
  const { last } = history.record(
    report({ result: 'error', message: `It failed: ${'e'.repeat(9000)}. Mend it.` }),
    plain,
  )
  for (const { message } of [last, ...history.timeline(subject())])
    expect(message).toMatch(/^It failed: e+ … e+\. Mend it\.$/)
})

test('stays within every limit, and accounts for every run', () => {
  const limits = { entriesAnObject: 4, entries: 9, bytes: 3000 }
  const names = ['a', 'b', 'c', 'd']
  const reconciles = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(900)), { maxLength: 60, size: 'max' })
  fc.assert(
    fc.property(reconciles, (all) => {
      const history = newHistory(limits)
      for (const [name, size] of all) {
        history.record(size % 3 ? writing(name, 'x'.repeat(size)) : report({ name }), plain)
        const kept = names.map((each) => history.get(subject(each))?.kept ?? [])
        expect(Math.max(...kept.map(({ length }) => length))).toBeLessThanOrEqual(limits.entriesAnObject)
        expect(kept.flat().length).toBeLessThanOrEqual(limits.entries)
        expect(kept.flat().reduce((sum, { story }) => sum + story.length, 0)).toBeLessThanOrEqual(limits.bytes)
        expect(runsOf(history, name)[0]).toBe(history.get(subject(name)).runs)
      }
    }),
    { seed: 9, numRuns: 40 },
  )
})

test('cuts a huge reconcile down, and says how much it left out', () => {
  const history = newHistory()
  const data = Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`k${i}`, 'x'.repeat(5000)]))
  history.record(report({ writes: Array(100).fill(write(undefined, { data })), message: 'e'.repeat(1e6) }), plain)
  const [entry] = history.timeline(subject())
  expect(JSON.stringify(entry).length).toBeLessThan(120_000)
  expect(entry.writes.length + entry.moreWrites).toBe(100)
  expect(new Set(entry.writes.map(({ changes, more }) => changes.length + more))).toEqual(new Set([200]))
})

test("keeps a live object's last result after its entries, and nothing of a deleted one", () => {
  const live = new Set(['ns/a', 'ns/c'])
  const history = newHistory({ entriesAnObject: 5, entries: 1, bytes: 1e6 }, ({ key }) => live.has(key))
  for (const name of ['a', 'b', 'c']) history.record(report({ name, result: 'error', message: 'no' }), plain)
  expect(history.get(subject('a'))).toMatchObject({ kept: [], last: { result: 'error', message: 'no' } })
  expect(history.get(subject('b'))).toBeUndefined()
  live.clear()
  for (const name of ['a', 'c']) history.tidy(subject(name))
  expect(history.get(subject('a'))).toBeUndefined()
  expect(runsOf(history, 'c')).toEqual([1])
})

test('starts afresh for a new object of the same name', () => {
  const history = newHistory()
  for (const uid of ['old', 'old', 'new']) history.record({ ...writing('a', 'x'), uid }, plain)
  expect(runsOf(history)).toEqual([1])
})
