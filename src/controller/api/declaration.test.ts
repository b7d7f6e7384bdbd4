import { expect, test } from 'vitest'
import { defineController, defineValidator, reading, watching } from '../../index.ts'
import { Node, Pod, Secret } from '../../kinds/index.ts'

const controller = (options, kind = Pod) => defineController(kind, { ...options, reconcile() {} })
const filters = {
  'a controller': (options) => controller(options),
  'a watch': (options) => controller({ watches: [watching(Secret, options)] }),
  'a webhook': (options) => defineValidator(Pod, { ...options, validate() {} }),
}
const limits = {
  'a read': (options) => controller({ reads: [reading(Secret, options)] }),
  'a write': (options) => controller({ writes: [{ kind: Secret, verbs: ['patch'], ...options }] }),
}

test.each(Object.entries(filters))('%s refuses a label with no value', (_, declare) => {
  expect(() => declare({ labels: { app: undefined } })).toThrow('the value of "app" is undefined')
})

test.each(Object.entries({ ...filters, ...limits }))('%s refuses namespaces that name none', (_, declare) => {
  for (const namespaces of [[], [undefined], ['a', ''], ['A'], 'a', null])
    expect(() => declare({ namespaces })).toThrow(/namespaces (must not be empty|holds|is)/)
})

test.each(Object.entries(limits))('%s refuses names that RBAC would take for all', (_, declare) => {
  for (const names of [[], [undefined], [''], 'a', null]) expect(() => declare({ names })).toThrow('names must list')
})

test('a limit that would have no effect is refused', () => {
  expect(() => controller({ namespaces: ['a'] }, Node)).toThrow('Node, which is cluster-scoped')
  expect(() => controller({ watches: [reading(Secret, { names: ['a'] })] })).toThrow('only an entry of "reads"')
  expect(() => reading(Secret, { names: ['a'], verbs: ['get', 'list'] })).toThrow('verbs must be')
  expect(() => reading(Secret, { verbs: ['delete'] })).toThrow('verbs must be')
  for (const subresource of ['', '*', undefined])
    expect(() => limits['a write']({ subresources: [subresource] })).toThrow('each subresource must be')
})

test.each(Object.entries({ 'a watch': filters['a watch'], ...limits }))(
  '%s refuses an option that it does not know',
  (_, declare) => {
    for (const option of ['namespace', 'name', 'subresource'])
      expect(() => declare({ [option]: 'a' })).toThrow(`there is no option "${option}". The options are`)
  },
)

test('a declaration that would grant more than it says is refused', () => {
  expect(() => watching(Secret, { names: ['a'] })).toThrow('there is no option "names"')
  expect(() => controller({ namespace: 'a' })).toThrow('there is no option "namespace"')
  for (const subresources of [[], 'eviction', null])
    expect(() => limits['a write']({ subresources })).toThrow('subresources must list one')
  for (const verbs of [['*'], 'patch', undefined]) expect(() => limits['a write']({ verbs })).toThrow('verbs must be')
  expect(() => limits['a write']({ read: 'false' })).toThrow('read must be true or false')
  expect(() => limits['a write']({ verbs: ['update'], read: false })).toThrow('an update reads the object first')
})
