import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { Masker } from './secrets.ts'

const secret = (stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData })

function knowing(values, subject = {}, operator = new Masker()) {
  const masker = operator.about(subject)
  masker.add(secret(values))
  return masker
}

function thrownBy(work) {
  try {
    work()
  } catch (error) {
    return error.message
  }
  throw new Error('Nothing was thrown.')
}

const json = (text) => JSON.stringify(text).slice(1, -1)
const escapes = {
  plain: (text) => text,
  json,
  goJson: (text) => json(text).replace(/[&<>\u2028]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`),
  asciiJson: (text) => json(text).replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`),
  component: encodeURIComponent,
  uri: encodeURI,
}
const encodings = {
  ...escapes,
  userinfo: (password) => Object.assign(new URL('http://host/'), { password }).password,
  form: (text) => new URLSearchParams({ p: text }).toString().slice(2),
  base64: (text) => Buffer.from(text).toString('base64'),
  base64url: (text) => Buffer.from(text).toString('base64url'),
  basic: (text) => Buffer.from(`someone:${text}`).toString('base64'),
}

describe('any value', () => {
  const inner = fc.string({
    unit: fc.constantFrom(...Array.from('aZ09 &<>"\'\\/%+@:$#=\n\té€😀'), '%40', '\\n'),
    minLength: 2,
  })
  const value = inner.map((text) => `Qx${text}Qy`)
  const oneOf = (table) => fc.constantFrom(...Object.keys(table))

  test('is masked whole in any encoding, escaped once more, and the text around it is kept', () => {
    fc.assert(
      fc.property(value, oneOf(encodings), oneOf(escapes), (password, first, second) => {
        const text = `cannot use (${escapes[second](encodings[first](password))}) here`
        expect(knowing({ password }).mask(text)).toMatch(/^cannot use \(\(masked\)(%3D)*\) here$/)
      }),
      { seed: 1, numRuns: 600 },
    )
  })

  test('leaves alone a text that does not hold it', () => {
    const other = fc.string({
      unit: fc.constantFrom(...Array.from('abu09 "\\%.^\n'), '\\u0026', '%zz', '%c3', ' is not valid JSON'),
    })
    fc.assert(
      fc.property(value, other, (password, text) => knowing({ password }).mask(text) === text),
      { seed: 2, numRuns: 500 },
    )
  })
})

test.each([
  ['JSON.parse, in the middle', '{"user":"app","password":swordfish,"more":"text after it"}', JSON.parse, 'swordfis'],
  ['JSON.parse, at the start', 'correcthorsebatterystaple and forty more characters', JSON.parse, 'correcth'],
  ['a YAML parser', 'user: app\nphrase: open: sesame\nport: 1\n', parse, 'sesame'],
  ['a YAML parser, in a long line', `a: 1\nb: ${'sesame '.repeat(30)}: x: ${'sesame '.repeat(30)}\n`, parse, 'sesame'],
  ['a message about one part of a URL', 'postgres://app:swordfish@db/x', (it) => BigInt(new URL(it).password), 'sword'],
  ['a message that cuts it short', 'Zk3vQ9xL2mPa7Rt5Yw8B', (it) => BigInt(`${it.slice(0, 10)}...`), 'Zk3v'],
])('masks the fragment quoted by %s', (_, value, fail, telltale) => {
  const message = thrownBy(() => fail(value))
  expect(message).toContain(telltale)
  expect(knowing({ value }).mask(message)).not.toContain(telltale)
})

test('masks no part of a word, but a password wherever it is', () => {
  const masker = knowing({ sslmode: 'require', password: 'hunter2hunter2' })
  expect(masker.mask('TLS is required: sslmode=require, -phunter2hunter2')).toBe(
    'TLS is required: sslmode=(masked), -p(masked)',
  )
})

test('leaves what the object shows, except in its status and annotations', () => {
  const values = { name: 'orders', user: 'postgres', a: 'in-status', b: 'in-annotation' }
  const subject = {
    metadata: { name: 'orders', annotations: { a: 'in-annotation' } },
    spec: { image: 'postgres:17' },
    status: { message: 'in-status' },
  }
  expect(knowing(values, subject).mask('orders-1 postgres:17 in-status in-annotation')).toBe(
    'orders-1 postgres:17 (masked) (masked)',
  )
})

test("a Secret's own values are not what it shows", () => {
  expect(new Masker().about(secret({ a: 'hunter2' })).mask('hunter2')).toBe('(masked)')
})

test('leaves the values of public keys', () => {
  const masker = knowing({ username: 'app-user', password: 'hunter2' }, {}, new Masker(['username']))
  expect(masker.mask('app-user:hunter2')).toBe('app-user:(masked)')
})

test('an operator remembers values for later work, but not plain words', () => {
  const operator = new Masker()
  knowing({ password: 'hunter2', enabled: 'false' }, {}, operator)
  for (const masker of [operator, operator.about({})]) expect(masker.mask('hunter2 false')).toBe('(masked) false')
})

test('an operator remembers even a plain word that is stored as a password', () => {
  const operator = new Masker()
  knowing({ user: 'hunter', bypass: 'strict', useToken: 'false' }, {}, operator)
  expect(operator.mask('hunter 90210')).toBe('hunter 90210')
  knowing({ DB_PASSWORD: 'hunter', user_pin: '90210', dbPass: 'letmein' }, {}, operator)
  expect(operator.mask('hunter 90210 letmein strict false')).toBe('(masked) (masked) (masked) strict false')
})

test('masks a credential of four characters, and no other value that short', () => {
  const masker = knowing({ pin: '4711', port: '5432', useToken: 'true', password: 'a' })
  expect(masker.mask('4711 is a PIN, true, and 5432 a port')).toBe('(masked) is a PIN, true, and 5432 a port')
})

test("an operator's memory is bounded, and a reconcile forgets nothing", () => {
  const operator = new Masker()
  const reconcile = knowing({ password: 'first-1st' }, {}, operator)
  for (let i = 0; i < 3000; i++) reconcile.add(secret({ key: `value-${i}-`.repeat(100) }))
  reconcile.add(secret({ password: 'last-9th' }))
  expect(operator.size).toBeLessThan(600_000)
  expect(operator.mask('first-1st last-9th')).toBe('first-1st (masked)')
  expect(reconcile.mask('first-1st last-9th')).toBe('(masked) (masked)')
})
