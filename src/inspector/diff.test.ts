import { expect, test } from 'vitest'
import { Deployment } from '../kinds/index.ts'
import { redact } from '../resource/secrets.ts'
import { differencesOf, showDifference } from './diff.ts'
import { plain, write } from './fixtures/reports.ts'

const diff = (before, after, more?, mask = plain) =>
  differencesOf(write(before, after, more)).map((each) => showDifference(each, mask))

test('names list items, so that an insertion is one change', () => {
  const [a, b] = ['A', 'B'].map((name) => ({ name, value: '1' }))
  expect(diff({ env: [b] }, { env: [a, { ...b, value: '2' }] })).toEqual([
    { path: 'env[B].value', before: '1', after: '2' },
    { path: 'env[A].name', after: 'A' },
    { path: 'env[A].value', after: '1' },
  ])
  expect(diff({ env: [a, b] }, { env: [b, a] })).toEqual([
    { path: 'env (order)', before: '["A","B"]', after: '["B","A"]' },
  ])
})

test('shows empty values, and a change of type', () => {
  expect(diff({ port: '80', gone: false }, { port: 80, dir: {}, text: '' })).toEqual([
    { path: 'port', before: '"80"', after: '80' },
    { path: 'gone', before: 'false' },
    { path: 'dir', after: '{}' },
    { path: 'text', after: '""' },
  ])
})

test("leaves out bookkeeping, and the half of an object that the write can't have changed", () => {
  const state = (n) => ({
    metadata: { generation: n, annotations: { 'x.setpoint.dev/hash': `${n}` } },
    spec: n,
    status: n,
  })
  const paths = (more) => diff(state(1), state(2), { kind: Deployment, ...more }).map(({ path }) => path)
  expect(paths()).toEqual(['spec'])
  expect(paths({ subresource: 'status' })).toEqual(['status'])
})

test("shows a condition's time only when nothing else changed", () => {
  const state = (status, lastTransitionTime) => ({
    status: { conditions: [{ type: 'Ready', status, lastTransitionTime }] },
  })
  const paths = (after) => diff(state('True', '1'), after).map(({ path }) => path)
  expect(paths(state('False', '2'))).toEqual(['status.conditions[Ready].status'])
  expect(paths(state('True', '2'))).toEqual(['status.conditions[Ready].lastTransitionTime'])
})

test('finds the change in a long text', () => {
  const file = (value) => `${'same\n'.repeat(500)}above\nport=${value}\nbelow${'\nsame'.repeat(500)}`
  expect(diff({ file: file(1) }, { file: file(2) })[0].after).toBe('…\nabove\nport=2\nbelow\n…')
  expect(diff({ line: `${'x'.repeat(5000)}1` }, { line: `${'x'.repeat(5000)}2` })[0].after).toMatch(/^…x{40}2$/)
})

test("masks a Secret's value wherever it was copied to", () => {
  const mask = (text) => redact(text, [{ stringData: { password: 'new-password' } }])
  expect(diff({ url: 'db://new-password@a' }, { url: 'db://new-password@b' }, {}, mask)).toEqual([
    { path: 'url', before: 'db://(masked)@a', after: 'db://(masked)@b' },
  ])
  expect(diff({}, { cut: `${'x'.repeat(594)}new-password` }, {}, mask)[0].after).not.toContain('new')
})

test('leaves out the fields that a conversion keeps in annotations', () => {
  const annotations = { 'v1.0a.conversion.setpoint.dev/kept': '{"value":"old"}', team: 'x' }
  expect(diff({ metadata: {} }, { metadata: { annotations } })).toEqual([
    { path: 'metadata.annotations.team', after: 'x' },
  ])
})
