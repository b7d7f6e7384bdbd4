import fc from 'fast-check'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { deepFreeze } from '../resource/json.ts'
import { freezeSharing } from './sharing.ts'

const key = fc.constantFrom('a', 'b', 'c', '1', 'length', 'constructor', '__proto__')
const { text } = fc.letrec((tie) => ({
  text: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom('null', 'true', '0', '-0', '1', '""', '"1"', '{}', '[]'),
    fc.array(tie('text'), { maxLength: 2 }).map((items) => `[${items.join()}]`),
    fc
      .array(fc.tuple(key, tie('text')), { maxLength: 3 })
      .map((fields) => `{${fields.map(([k, v]) => `"${k}":${String(v)}`).join()}}`),
  ),
}))
const isDeepFrozen = (value) =>
  Object.isFrozen(value) && (!value || typeof value !== 'object' || Object.values(value).every(isDeepFrozen))

test('gives the same frozen value, with the same order of keys, whatever it is compared with', () => {
  const property = fc.property(text, text, (own, other) => {
    const shared = freezeSharing(JSON.parse(`[${own}]`), deepFreeze(JSON.parse(`[${other}]`)))[0]
    expect(JSON.stringify(shared)).toBe(JSON.stringify(JSON.parse(own)))
    expect(isDeepFrozen(shared)).toBe(true)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})

test('shares no object or list, which a YAML library would write as an alias', () => {
  const make = () => ({ template: { ports: [{ port: 80 }] } })
  const like = deepFreeze(make())
  expect(stringify([like, freezeSharing(make(), like)])).toBe(stringify([make(), make()]))
})
