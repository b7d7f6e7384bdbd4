import { expect, test } from 'vitest'
import { digest } from './digest.ts'
import { foldStringData, maskSecret, redact } from './secrets.ts'

const value = 'p@ss "word"'
const encoded = Buffer.from(value).toString('base64')
const secret = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { uid: 'a', annotations: { last: value } },
  data: { KEY: encoded },
}

test('removes a value from text in each form that it travels in', () => {
  const text = [value, encoded, JSON.stringify(value), encodeURIComponent(value)].join(' ')
  expect(redact(text, [secret])).toBe('(masked) (masked) "(masked)" (masked)')
})

test('masks a Secret so that a change shows and the value does not', () => {
  const masked = maskSecret(secret)
  expect(JSON.stringify(masked)).not.toMatch(/p@ss|cEBzcy/)
  expect(maskSecret({ ...secret, data: { KEY: 'b3RoZXI=' } }).data.KEY).not.toBe(masked.data.KEY)
})

test("a digest follows data and not metadata, and a Secret's cannot be matched by a guess", () => {
  expect(digest({ ...secret, metadata: { uid: 'a', labels: { x: 'y' }, resourceVersion: '9' } })).toBe(digest(secret))
  expect(digest({ ...secret, data: { KEY: 'b3RoZXI=' } })).not.toBe(digest(secret))
  expect(digest({ ...secret, metadata: { uid: 'guess' } })).not.toBe(digest(secret))
  const config = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { uid: 'a' }, data: { b: '2', a: '1' } }
  expect(digest({ ...config, metadata: { uid: 'b' }, data: { a: '1', b: '2' } })).toBe(digest(config))
  // Pods carry digests, so a new algorithm would restart them all.
  expect([digest(config), digest(secret)]).toMatchInlineSnapshot(`
    [
      "700b03455a6f90e504931b1fdb13672f",
      "c65bdad738c2452830d9795a9af04833",
    ]
  `)
})

test('leaves out an unset value, as JSON would', () => {
  expect(foldStringData({ stringData: { A: 'a', UNSET: undefined } })).toEqual({ data: { A: 'YQ==' } })
})
