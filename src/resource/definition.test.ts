import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator, labelSelector, watching, withRule } from '../index.ts'
import { Pod } from '../kinds/index.ts'
import { crdsOf } from '../manifests/crds.ts'
import { ConfigError } from './errors.ts'

const spec = z.object({
  node: z.string().optional(),
  size: z.number().int().default(1),
  ratio: z.number(),
  mode: z.enum(['a', 'b']),
  tags: z.record(z.string(), z.string()),
  ports: z.array(z.object({ name: z.string() })),
  extra: z.looseObject({}),
  selector: labelSelector(),
  source: z.discriminatedUnion('type', [
    z.object({ type: z.literal('git'), url: z.url() }),
    z.object({ type: z.literal('none') }),
  ]),
})
const kindWith = (more = {}) => defineKind({ group: 'example.com', version: 'v1', kind: 'Site', spec, ...more })
const column = (more) => ({ columns: [{ name: 'A', jsonPath: '.spec.node', ...more }] })
const rule = (more) => ({ rules: [{ rule: 'true', ...more }] })
const crdFor = (...kinds) => crdsOf(defineOperator({ name: 'sites', kinds }))[0]

test.each<[object, string]>([
  [{ group: 'x.k8s.io' }, 'api-approved.kubernetes.io'],
  [{ group: 'kubernetes.io', annotations: { 'api-approved.kubernetes.io': 'yes' } }, 'api-approved.kubernetes.io'],
  [{ group: `${'a.'.repeat(123)}com` }, 'under 253'],
  [{ scope: 'cluster' }, 'scope must be'],
  [{ spec: {} }, 'spec must be a Zod schema'],
  [{ shortNames: 'st' }, 'shortNames must be a list'],
  [{ categories: ['1'] }, '"1" in categories'],
  [{ deprecated: 'a\nb' }, 'one line'],
  [{ deprecated: 'é'.repeat(129) }, '256 bytes'],
  [{ name: { maxLength: 0 } }, 'name.maxLength'],
  [{ labels: { 'a/b/c': '' } }, '"a/b/c" in labels'],
  [{ labels: { a: 'b c' } }, 'the label "a"'],
  [{ annotations: { 'a b': '' } }, '"a b" in annotations'],
  [{ annotations: { a: 'x'.repeat(2 ** 18) } }, '256 KiB'],
  [{ selectableFields: ['spec.node'] }, 'such as ".spec.node"'],
  [{ selectableFields: ['.metadata.name'] }, 'in spec or status'],
  [{ selectableFields: ['.spec.ports[0].name'] }, 'enters no list'],
  [{ selectableFields: ['.spec.nod'] }, 'names no field'],
  [{ selectableFields: ['.spec.ratio'] }, 'a string, an integer or a boolean'],
  [{ selectableFields: ['.spec.extra.a'] }, 'a string, an integer or a boolean'],
  [{ selectableFields: ['.spec.node', '.spec.node'] }, 'twice'],
  [{ selectableFields: 'abcdefghi'.split('').map((key) => `.spec.tags.${key}`) }, 'at most 8'],
  [column({ name: '' }), 'needs a name'],
  [column({ type: 'text' }), 'one of the types'],
  [column({ priority: 0.5 }), 'priority'],
  [column({ jsonPath: 'spec.node' }), 'Start it with a dot'],
  [column({ jsonPath: '.spec.ports[0' }), 'not valid JSONPath'],
  [column({ jsonPath: '.spec.ports[0].nam' }), 'no field "nam"'],
  [column({ jsonPath: '.status.url' }), 'no field "url"'],
  [{ scale: { specReplicas: '.spec.size', statusReplicas: '.spec.size' } }, 'scale.statusReplicas'],
  [rule({ rule: ' ' }), 'needs a CEL expression'],
  [rule({ message: 'a\nb' }), 'one line'],
  [rule({ rule: 'true &&\ntrue' }), 'needs a message'],
  [rule({ messageExpression: ' ' }), 'blank messageExpression'],
  [rule({ fieldPath: '.spec.ports[0]' }), 'needs a fieldPath such as'],
  [rule({ fieldPath: '.node' }), 'names no field'],
])('defineKind refuses %#', (options, message) => {
  expect(() => kindWith(options)).toThrow(ConfigError)
  expect(() => kindWith(options)).toThrow(message)
})

test('paths may lead through defaults, maps, variants, lists and untyped data', () => {
  const selectableFields = ['node', 'size', 'mode', 'tags.a', 'source.type', 'source.url'].map(
    (name) => `.spec.${name}`,
  )
  const columns = [
    '.spec.ports[*].name',
    '.spec.extra.a[0]',
    '.spec.tags.a\\.b',
    '.spec.selector.matchLabels.a',
    '.spec..name',
  ]
  const Site = kindWith({ selectableFields, columns: columns.map((jsonPath) => ({ name: jsonPath, jsonPath })) })
  expect(crdFor(Site).spec.versions[0].selectableFields).toHaveLength(6)
})

test("a field's rule is checked too", () => {
  expect(() => withRule(spec, { rule: 'true', message: ' ' })).toThrow('not blank')
  expect(() => crdFor(kindWith({ spec: withRule(spec, { rule: 'true', fieldPath: '.nod' }) }))).toThrow('no such field')
})

test('a field selector may name only what its kind can be selected by', () => {
  const Site = kindWith({ selectableFields: ['.spec.node'] })
  const select = (kind, fields) => () => defineController(kind, { fields, reconcile() {} })
  expect(select(Site, 'spec.node!=a\\,b,metadata.namespace==,metadata.name=c')).not.toThrow()
  expect(select(Pod, 'spec.nodeName=a')).not.toThrow()
  expect(select(Site, 'spec.node=a,spec.mode=b')).toThrow('Add ".spec.mode" to the selectableFields')
  expect(select(kindWith({ scope: 'Cluster' }), 'metadata.namespace=a')).toThrow('only by metadata.name,')
  expect(select(Pod, 'spec.nodeName in (a)')).toThrow('must look like')
  expect(() => defineController(Pod, { watches: [watching(Site, { fields: 'spec.mode=a' })], reconcile() {} })).toThrow(
    'watch of Site',
  )
})

test('two kinds of a group cannot share a name', () => {
  const other = (more) => () =>
    defineOperator({ name: 'sites', kinds: [kindWith({ shortNames: ['s'] }), kindWith(more)] })
  expect(other({ kind: 'Shop', shortNames: ['s'] })).toThrow('as "s"')
  expect(other({ plural: 'places' })).toThrow('as "Site"')
  expect(other({ group: 'other.com', shortNames: ['s'] })).not.toThrow()
})

test('versions with one schema are stored in the preferred or the chosen one, and others need a conversion', () => {
  const stored = (...kinds) => crdFor(...kinds).spec.versions.find(({ storage }) => storage).name
  const [v1, v2, v10beta1, v10alpha2] = ['v1', 'v2', 'v10beta1', 'v10alpha2'].map((version) => kindWith({ version }))
  expect([stored(v1, v10beta1, v2), stored(v10alpha2, v10beta1)]).toEqual(['v2', 'v10beta1'])
  const chosen = kindWith({ storage: true })
  expect(stored(v2, chosen)).toBe('v1')
  expect(() => stored(chosen, kindWith({ version: 'v2', storage: true }))).toThrow('as both v1 and v2')
  expect(() => stored(v2, kindWith({ spec: spec.extend({ description: z.string().optional() }) }))).toThrow(
    'differ at spec.description',
  )
})
