import fc from 'fast-check'
import { expect, test } from 'vitest'
import { maskFormerValues } from './former-values.ts'
import { redact } from './secrets.ts'

const mask = (text) => redact(text, [{ stringData: { password: 'new-password', other: 'same-password' } }])
const object = (content, apiVersion = 'v1') =>
  content && { apiVersion, kind: 'Any', metadata: { name: 'a' }, ...content }
const former = (before, after, { isKnown = false, apiVersion } = {}) =>
  maskFormerValues(object(before, apiVersion), { successor: object(after, apiVersion), mask, isKnown })
const pod = (container) => ({ spec: { containers: [{ name: 'web', ...container }] } })

test.each([
  ['db://old-password@h', 'db://new-password@h', '(masked)'],
  ['same-password old-password', 'same-password', '(masked) (masked)'],
  ['old-password', undefined, '(masked)'],
  ['correct horse battery', 'none', '(masked)'],
  ['a = 1\npassword = hunter\nb = 2', 'a = 1\npassword = $FILE\nb = 3', 'a = 1\npassword = (masked)\nb = 2'],
  ['db://me:hunter@h', 'db://me@h', 'db://me:(masked)@h'],
  ['starfish', undefined, '(masked)'],
  ['level=info port=8080', 'level=debug port=80', 'level=info port=8080'],
])('shows %j, which became %j, as %j', (before, after, shown) => {
  expect(former({ data: { text: before } }, { data: { text: after } }).data.text).toBe(shown)
})

test('masks variables and arguments wherever they have moved, and leaves the rest of a pod', () => {
  const env = [
    { name: 'DB_PASSWORD', value: 'hunter' },
    { name: 'MODE', value: 'fast' },
  ]
  const before = pod({ image: 'web:1.2.3', env, args: ['--token', 'abc', '--verbose'] })
  const after = pod({
    image: 'web:2',
    env: [env[1], { name: 'DB_PASSWORD', valueFrom: {} }],
    args: ['--verbose', '--token'],
  })
  expect(former(before, after).spec).toEqual(
    pod({
      image: 'web:1.2.3',
      env: [{ ...env[0], value: '(masked)' }, env[1]],
      args: ['--token', '(masked)', '--verbose'],
    }).spec,
  )
})

test('shows the old text of a known object, unless a Secret has taken its place', () => {
  const [before, after] = [{ data: { a: 'Some old text', b: 'admin' } }, { data: { b: 'new-password' } }]
  expect(former(before, after, { isKnown: true }).data).toEqual({ a: 'Some old text', b: '(masked)' })
})

test('a value that goes is never shown, wherever it was and whatever follows it', () => {
  const places = [
    (text) => [{ data: { name: text } }],
    (text) => [{ metadata: { name: 'a', annotations: { note: text } } }],
    (text) => [pod({ env: [{ name: 'A', value: text }] })],
    (text) => [pod({ command: ['run', text] })],
    (text) => [{ spec: { users: [{ name: 'me', login: text, more: [text] }] } }, { apiVersion: 'example.com/v1' }],
  ]
  const around = fc.constantFrom('', 'url=', 'x\n', '{"a":"', 'same-password ', '"}')
  const value = fc.stringMatching(/^([A-Z][\w./+-]{7,20}|q[a-z]{4,7}|\d{5})$/)
  const next = fc.constantFrom(undefined, '', 'new-password', 'same-password', 'plain text')
  const property = fc.property(
    fc.constantFrom(...places),
    around,
    value,
    around,
    next,
    (place, head, old, tail, text) => {
      const [before, options] = place(head + old + tail)
      const [after] = text === undefined ? [] : place(head + text + tail)
      expect(JSON.stringify(former(before, after, options))).not.toContain(old)
    },
  )
  fc.assert(property, { seed: 1, numRuns: 300 })
})
