import { expect, test } from 'vitest'
import { z } from 'zod'
import { Deployment } from '../kinds/index.ts'
import { kindOf } from './fixtures/kinds.ts'
import { validateSpec } from './validate.ts'

const check = (a: z.ZodType, value: unknown) => validateSpec(kindOf(z.object({ a })), { spec: { a: value } })

test.each<[z.ZodType, unknown, RegExp]>([
  [z.int(), 'hunter2', /^spec\.a: .*expected number/],
  [z.array(z.object({ b: z.enum(['x']) })), [{ b: 'hunter2' }], /^spec\.a\[0\]\.b: /],
  [z.string().regex(/^x/), 'hunter2', /^spec\.a: .*pattern/],
  [z.discriminatedUnion('t', [z.object({ t: z.literal('x') })]), { t: 'hunter2' }, /^spec\.a\.t: /],
  [z.array(z.int()), Array(9).fill('hunter2'), /; and 4 more$/],
  [z.array(z.object({ b: z.int().default(1) })), [{}], /^spec\.a\[0\]\.b: the installed CRD lacks/],
])('names the field and not its value (%#)', (schema, value, message) => {
  expect(check(schema, value)).toMatch(message)
  expect(check(schema, value)).not.toContain('hunter2')
})

test.each<[string, z.ZodType, unknown]>([
  ['one character outside the BMP', z.string().regex(/^.$/), '😀'],
  ['a URL that only Go accepts', z.url(), 'http://a:99999'],
  ['a default of another variant', z.strictObject({}), { b: 1 }],
  ['a format inside a union', z.union([z.literal(''), z.url()]), 'http://a:99999'],
])('is no stricter than the API server about %s', (_, schema, value) => {
  expect(schema.safeParse(value).success).toBe(false)
  expect(check(schema, value)).toBeUndefined()
})

test('a missing spec passes only if it is optional, and kinds that others define always pass', () => {
  expect(validateSpec(kindOf(z.object({})), {})).toMatch(/^spec: /)
  expect(validateSpec(kindOf(z.object({}).optional()), {})).toBeUndefined()
  expect(validateSpec(Deployment, {})).toBeUndefined()
})
