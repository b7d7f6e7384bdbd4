import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { Deployment } from '../kinds/index.ts'
import { ConfigError } from '../resource/errors.ts'
import { crdOf } from './crd.ts'
import { arbitrarySchema } from './fixtures/arbitrary-schema.ts'
import { crdWith, kindOf } from './fixtures/kinds.ts'
import { immutable, listMap, listSet } from './index.ts'

const schemaOf = (a: z.ZodType) => crdWith(a).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.a
const tree = z.object({
  get children() {
    return z.array(tree)
  },
})
const endless = () => z.object({ next: z.lazy(endless) })
const variants = (a: z.ZodType, b: z.ZodType) =>
  z.discriminatedUnion('t', [z.object({ t: z.literal(1), f: a }), z.object({ t: z.literal(2), f: b })])
const manyVariants = z.discriminatedUnion(
  'type',
  Array.from({ length: 80 }, (_, n) => z.object({ type: z.literal(`t${n}`), [`f${n}`]: z.int() })),
)

test.each<[string, z.ZodType, RegExp]>([
  ['refine', z.object({ b: z.string().refine(Boolean) }), /spec\.a\.b uses \.refine.*withRule/],
  [
    'superRefine on a wrapper',
    z
      .int()
      .optional()
      .superRefine(() => {}),
    /spec\.a uses \.refine/,
  ],
  ['transform', z.array(z.string().transform(Number)), /spec\.a\[\*\] uses \.transform.*mutator/],
  ['preprocess', z.preprocess(String, z.string()), /spec\.a uses \.transform/],
  ['trim', z.string().trim(), /spec\.a rewrites.*\.regex/],
  ['coerce', z.coerce.number(), /spec\.a uses z\.coerce/],
  ['catch', z.int().catch(1), /spec\.a uses \.catch/],
  ['a tuple', z.tuple([z.int()]), /spec\.a is a tuple.*z\.object/],
  ['a Date', z.date(), /spec\.a is a Date.*z\.iso\.datetime/],
  ['a bigint', z.int64(), /spec\.a is a bigint.*z\.int/],
  ['a Set', z.set(z.int()), /spec\.a is a Set.*listSet/],
  ['a Map', z.map(z.string(), z.int()), /spec\.a is a Map.*z\.record/],
  ['custom', z.custom(), /spec\.a is checked by code.*opaque/],
  ['null', z.null(), /spec\.a can only be null/],
  ['recursion', tree, /spec\.a\.children\[\*\] is recursive.*z\.unknown/],
  ['endless laziness', endless(), /spec\.a\.next.* is recursive/],
  ['z.json', z.json(), /is recursive.*z\.unknown/],
  ['a lookahead', z.string().regex(/^(?!a)/), /spec\.a .*lookahead.*withRule/],
  ['a backreference', z.string().regex(/(a)\1/), /spec\.a .*backreference/],
  ['a large count', z.string().regex(/a{1,1001}/), /spec\.a .*above 1000/],
  ['nested counts', z.string().regex(/(a{1,63}\.){1,127}/), /spec\.a .*above 1000/],
  ['a sticky regex', z.string().regex(/a/y), /spec\.a .*flag "y"/],
  ['a format in code', z.jwt(), /spec\.a has the format "jwt"/],
  ['a mixed union', z.union([z.string(), z.boolean()]), /spec\.a is a union of boolean and string/],
  ['variants with two types', variants(z.int(), z.string()), /spec\.a\.f differs/],
  ['variants with two defaults', variants(z.int().default(1), z.int()), /spec\.a\.f differs/],
  ['an intersection of strings', z.string().and(z.email()), /spec\.a is an intersection/],
  ['fields beside a catchall', z.object({ b: z.int() }).catchall(z.int()), /spec\.a has both/],
  ['number keys', z.record(z.int(), z.int()), /spec\.a has keys/],
  ['checked keys in a list of any size', z.array(z.record(z.hostname(), z.int())), /spec\.a\[\*\] .*cost.*\.max/],
  ['very many variants in a list of any size', z.array(manyVariants), /spec\.a\[\*\] .*cost.*\.max/],
  ['an invalid default', z.int().min(1).default(0), /spec\.a has a default that its own schema refuses/],
  ['a changing default', z.number().default(Math.random), /spec\.a has a default that changes/],
  ['a default of now', z.string().default(() => new Date().toISOString()), /spec\.a has a default that changes/],
  ['a null default', z.int().nullable().default(null), /spec\.a has the default null/],
  ['a bound in meta', z.int().meta({ minimum: 1 }), /spec\.a sets "minimum"/],
  ['an optional list key', listMap(z.array(z.object({ b: z.int().optional() })), 'b'), /spec\.a\[\*\]\.b is a key/],
  ['a set of objects', listSet(z.array(z.object({}))), /spec\.a is a set of objects.*listMap/],
  ['a fractional step', z.number().multipleOf(0.5), /spec\.a is a multiple of a fraction/],
  ['immutability in a plain list', z.array(immutable(z.int())), /spec\.a\[\*\] .*listMap/],
  ['immutability of unknown', immutable(z.unknown()), /spec\.a .*CEL cannot see/],
])('refuses %s with the path and the alternative', (_, schema, message) => {
  expect(() => crdWith(schema)).toThrow(ConfigError)
  expect(() => crdWith(schema)).toThrow(message)
})

test.each<[object, RegExp]>([
  [{ status: z.object({ conditions: z.int() }) }, /status\.conditions is a standard field/],
  [{ status: z.string() }, /status must be a z\.object/],
  [{ status: variants(z.int(), z.int()).optional() }, /status must be a z\.object/],
  [{ status: z.object({ at: z.date() }) }, /status\.at is a Date/],
  [{ columns: [{ name: 'A', jsonPath: '.spec.b' }] }, /column "A" .*no field "b"/],
  [{ scale: { specReplicas: '.spec.a', statusReplicas: '.status.a' } }, /scale\.specReplicas must name .*integer/],
  [{ shortNames: ['A'] }, /"A" in shortNames/],
  [{ name: { pattern: /(?=a)/ } }, /name\.pattern .*lookahead/],
])('refuses the definition %#', (definition, message) => {
  expect(() => crdOf([kindOf(z.object({ a: z.string() }), definition)])).toThrow(message)
})

test('refuses versions that do not make one kind', () => {
  const kind = kindOf(z.object({}))
  expect(() => crdOf([kind, kind])).toThrow('declared twice')
  expect(() => crdOf([kind, { ...kind, version: 'v2', scope: 'Cluster' }])).toThrow('scope must be')
  expect(() => crdOf([Deployment])).toThrow('someone else defines it')
})

test('markers and descriptions survive in any order, and leave the schema they wrap alone', () => {
  const plain = z.string()
  const expected = { description: 'd', default: 'x', 'x-kubernetes-validations': [{ rule: 'self == oldSelf' }] }
  expect(schemaOf(immutable(plain).min(1).describe('d').default('x'))).toMatchObject(expected)
  expect(schemaOf(immutable(plain.describe('d').optional().default('x')))).toMatchObject(expected)
  expect(schemaOf(plain)).toEqual({ type: 'string' })
})

test("columns take their field's type, and one named Ready replaces the standard one", () => {
  const columns = [
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Up")].status' },
    { name: 'At', jsonPath: '.status.conditions[0].lastTransitionTime' },
    { name: 'App', jsonPath: '.metadata.labels.app' },
  ]
  const [{ additionalPrinterColumns }] = crdOf([kindOf(z.object({}), { columns })]).spec.versions
  expect(additionalPrinterColumns.map(({ name, type }) => `${name} ${type}`).join()).toBe(
    'Ready string,At date,App string,Age date',
  )
})

test('a kind that nothing reconciles gets no status by default', () => {
  const [{ schema }] = crdOf([kindOf(z.object({}))], { reconciled: false }).spec.versions
  expect(schema.openAPIV3Schema.properties.status).not.toHaveProperty('default')
})

test('every generated schema is structural, and the same each time', () => {
  function expectStructural(schema) {
    expect(
      schema.type ?? schema['x-kubernetes-int-or-string'] ?? schema['x-kubernetes-preserve-unknown-fields'],
    ).toBeTruthy()
    expect(schema.properties && schema.additionalProperties).toBeUndefined()
    for (const name of schema.required ?? []) expect(schema.properties[name]).not.toHaveProperty('default')
    const inner = [...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties]
    inner.filter(Boolean).forEach(expectStructural)
  }
  fc.assert(
    fc.property(arbitrarySchema, ({ schema }) => {
      expectStructural(schemaOf(schema))
      expect(JSON.stringify(crdWith(schema))).toBe(JSON.stringify(crdWith(schema)))
    }),
    { seed: 3, numRuns: 200 },
  )
})
