import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineKind, immutable, quantity } from '../../index.ts'
import { specFields, withField } from './spec-fields.ts'
import { valuesFor } from './values.ts'

const spec = z.object({
  zone: immutable(z.string().optional()),
  replicas: z.int().min(5).max(6).default(6),
  ratio: z.number().gt(0).lt(1).optional(),
  debug: z.boolean().default(true),
  mode: z.enum(['a', 'b']).default('a'),
  size: quantity().optional(),
  tag: z
    .string()
    .regex(/^v\d+\.\d+\.\d+$/)
    .optional(),
  code: z.string().min(10).max(10).optional(),
  contact: z.email().optional(),
  labels: z.record(z.string(), z.string()).optional(),
  ports: z
    .array(z.object({ port: z.int().min(1), name: z.string().optional() }))
    .min(2)
    .optional(),
  tls: z.object({ secret: z.string(), redirect: z.boolean().optional() }).optional(),
})
const Site = defineKind({ group: 'example.com', version: 'v1', kind: 'Site', spec })
const fields = specFields({ verification: {} }, Site)

test('immutable fields are skipped, and objects are walked', () => {
  expect(fields.map(({ name }) => name)).not.toContain('Site.spec.zone')
  expect(fields.map(({ name }) => name)).toContain('Site.spec.tls.redirect')
})

test.each(fields)('the first value for $name fits the schema and is not the default', (field) => {
  const [value] = valuesFor(field.schemas.at(-1), field.keys.at(-1))
  const object = withField({ apiVersion: Site.apiVersion, kind: 'Site' }, field, value)
  expect(spec.parse(object.spec)).not.toEqual(spec.parse({}))
})

test.each([
  ['ipv4', z.ipv4()],
  ['ipv6', z.ipv6()],
  ['cidr', z.cidrv4()],
])('has a second %s, for a sample that holds the first', (format, schema) => {
  const valid = valuesFor({ type: 'string', format }, 'target').filter((value) => schema.safeParse(value).success)
  expect(valid.length).toBeGreaterThan(1)
})
