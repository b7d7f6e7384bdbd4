import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { crdOf } from '../crd.ts'
import type { Crd } from '../crd.ts'
import { arbitrarySchema } from '../fixtures/arbitrary-schema.ts'
import { constructs } from '../fixtures/constructs.ts'
import { crdWith, kindOf } from '../fixtures/kinds.ts'
import { atomic, immutable, intOrString, listMap, listSet, withRule } from '../index.ts'
import { breakingChanges } from './crds.ts'

const between = (old: Crd, next: Crd) =>
  breakingChanges([old], [next]).map(({ version, path, change }) =>
    [path || version, change].filter(Boolean).join(': '),
  )
const changes = (old: z.ZodType, next: z.ZodType) => between(crdWith(old), crdWith(next))

const [int, text, empty] = [z.int(), z.string(), z.object({})]
const item = z.object({ b: int, c: int })
const variant = (t: string, shape: z.ZodRawShape) => z.object({ t: z.literal(t), ...shape })
const union = (...variants) => z.discriminatedUnion('t', variants)
const [x, y] = [variant('x', { b: int, c: int }), variant('y', { c: int })]

test.each<[z.ZodType, z.ZodType, string]>([
  [z.object({ b: int }), empty, 'spec.a.b: was removed'],
  [empty, z.object({ b: int }), 'spec.a.b: is now required'],
  [z.number(), int, 'spec.a: type changed from number to integer'],
  [intOrString(), text, 'spec.a: type changed from integer or string to string'],
  [z.unknown(), text, 'spec.a: type changed from any to string'],
  [z.array(z.enum(['b', 'c'])), z.array(z.enum(['b', 'd'])), 'spec.a[*]: no longer allows "c"'],
  [z.enum(['b', 'c']).nullable(), z.enum(['b']).nullable(), 'spec.a: no longer allows "c"'],
  [text, z.enum(['b']), 'spec.a: is now limited to "b"'],
  [int.min(0), int.min(1), 'spec.a: minimum changed from 0 to 1'],
  [int, int.max(0), 'spec.a: maximum changed from none to 0'],
  [z.number().lte(1), z.number().lt(1), 'spec.a: maximum 1 became exclusive'],
  [int.multipleOf(2), int.multipleOf(4), 'spec.a: multipleOf changed from 2 to 4'],
  [z.array(int), z.array(int).max(5), 'spec.a: maxItems changed from none to 5'],
  [z.record(text, text), z.record(text, text.min(1)), 'spec.a[*]: minLength changed from none to 1'],
  [text, text.regex(/b/), 'spec.a: pattern changed from none to "b"'],
  [text, z.iso.date(), 'spec.a: format changed from none to "date"'],
  [text.nullable(), text, 'spec.a: may no longer be null'],
  [int.default(1), int.default(2), 'spec.a: default changed from 1 to 2'],
  [int.optional(), int.default(0), 'spec.a: default changed from none to 0'],
  [z.array(int), listSet(z.array(int)), 'spec.a: list type changed from "atomic" to "set"'],
  [listMap(z.array(item), 'b'), listMap(z.array(item), 'c'), 'spec.a: list keys changed from ["b"] to ["c"]'],
  [item, atomic(item), 'spec.a: map type changed from "granular" to "atomic"'],
  [z.looseObject({}), empty, 'spec.a: no longer keeps fields that it does not name'],
  [z.looseObject({}), z.looseObject({ b: int.optional() }), 'spec.a.b: type changed from any to integer'],
  [int, immutable(int), 'spec.a: has a new or changed rule: self == oldSelf'],
  [union(x, y), union(x, variant('y', { b: int, c: int })), 'spec.a.b: is now required'],
  [
    union(x, variant('y', { b: int.optional(), c: int })),
    union(x, y),
    'spec.a: has a new or changed rule: !has(self.b) || self.t == "x"',
  ],
  [z.union([z.email(), z.uuid(), z.literal('')]), z.union([z.email(), z.uuid()]), 'spec.a: anyOf is new or stricter'],
])('%#: finds $2', (old, next, expected) => {
  expect(changes(old, next)).toEqual([expected])
})

test.each<[string, z.ZodType, z.ZodType]>([
  ['a new optional field', empty, z.object({ b: int.optional() })],
  ['a new field with a default', empty.prefault({}), z.object({ b: int.default(1) }).prefault({})],
  ['a new object with required fields', empty, z.object({ b: item.optional() })],
  ['a new immutable field', empty, z.object({ b: immutable(int).optional() })],
  ['a field made optional', int, int.optional()],
  [
    'a wider type',
    z.object({ b: int, c: text, d: item }),
    z.object({ b: z.number(), c: intOrString(), d: z.unknown() }),
  ],
  ['a wider integer', z.int32(), int],
  ['a wider enum that may be null', z.enum(['b']), z.enum(['c', 'b']).nullable()],
  ['wider bounds', text.min(2).max(3).regex(/b/), text.min(1)],
  ['the same bound spelt another way', int.gt(0), int.min(1)],
  ['a description', int, int.describe('d')],
  [
    "a rule's message and spacing",
    withRule(int, { rule: 'self>0', message: 'b' }),
    withRule(int, { rule: 'self > 0', message: 'c' }),
  ],
  ['an object made a record', item, z.record(text, int)],
  ['a new variant with fields of its own', union(x, y), union(x, y, variant('z', { d: int }))],
  ['a new variant that shares a field', union(x, y), union(variant('z', { b: int }), x, y)],
  [
    'a new alternative',
    z.union([item, z.object({ d: int })]),
    z.union([item, z.object({ d: int }), z.object({ e: int })]),
  ],
])('allows %s', (_, old, next) => {
  expect(changes(old, next)).toEqual([])
})

test('finds changes to the kind and its versions', () => {
  const crd = (...versions: object[]) => crdOf(versions.map((more) => kindOf(z.object({ a: int }), more)))
  const scale = { specReplicas: '.spec.a', statusReplicas: '.status.observedGeneration' }
  const unserved = crd({}, { version: 'v2' })
  unserved.spec.versions[1].served = false
  expect(between(crd({}), crd({ scope: 'Cluster' }))).toEqual(['scope changed from Namespaced to Cluster'])
  expect(between(crd({}), crd({ plural: 'others' }))).toEqual(['the CRD was removed'])
  expect(between(crd({}), crd({ version: 'v2' }))).toEqual(['v1: the version was removed'])
  expect(between(crd({}, { version: 'v2' }), unserved)).toEqual(['v2: the version is no longer served'])
  expect(between(crd({ scale, shortNames: ['p'] }), crd({}))).toEqual([
    'the short name p was removed',
    'v1: the scale subresource was removed',
  ])
  expect(between(crd({}), crd({ name: { maxLength: 9 } }))).toEqual(['metadata.name: maxLength changed from none to 9'])
  expect(between(crd({}), crd({ version: 'v2' }, {}))).toEqual([])
})

test('a new storage version that drops a field needs a conversion', () => {
  const [v1, v2] = [kindOf(z.object({ a: int })), kindOf(empty, { version: 'v2' })]
  expect(between(crdOf([v1]), crdOf([v2, v1]))).toEqual([
    expect.stringMatching(/^spec\.a: was removed, .*no conversion/),
  ])
  expect(between(crdOf([v1]), crdOf([v2, v1], { conversion: { strategy: 'Webhook' } }))).toEqual([])
})

test('no schema breaks itself', () => {
  for (const [name, schema] of constructs) expect(changes(schema, schema), name).toEqual([])
  fc.assert(
    fc.property(arbitrarySchema, ({ schema }) => changes(schema, schema).length === 0),
    { seed: 4 },
  )
})

test('a change is reported whenever the new schema refuses a value that the old one accepts', () => {
  const crds = constructs.map(([, schema]) => crdWith(schema))
  const key = (value: unknown) => JSON.stringify(value)
  for (const [from, [oldName, , accepted]] of constructs.entries()) {
    for (const [to, [newName, schema, , refused]] of constructs.entries()) {
      const breaks = accepted.some((value) => !schema.safeParse(value).success || refused.map(key).includes(key(value)))
      if (breaks && from !== to) expect(between(crds[from], crds[to]), `${oldName} to ${newName}`).not.toEqual([])
    }
  }
})
