import { expect, test } from 'vitest'
import { movedManagedFields } from './managed-fields.ts'

const schemaWith = (own) => ({ properties: { spec: { properties: { image: {}, note: {}, mutated: {}, ...own } } } })
const schemas = { old: schemaWith({ domain: {} }), new: schemaWith({ host: {}, zone: {}, replicas: { default: 1 } }) }
const entry = (manager, operation, apiVersion, spec) => ({
  manager,
  operation,
  apiVersion,
  fieldsV1: { 'f:spec': spec },
})

test('managers keep common fields, gain renamed ones but no default or field of another, and get one entry each', () => {
  const managedFields = [
    entry('gitops', 'Apply', 'old', { 'f:domain': {}, 'f:image': {} }),
    entry('editor', 'Update', 'old', { '.': {}, 'f:note': {} }),
    entry('editor', 'Update', 'new', { 'f:zone': {} }),
  ]
  const common = { image: 'i', note: 'n', mutated: 'm' }
  const object = {
    apiVersion: 'new',
    metadata: { managedFields },
    spec: { ...common, host: 'h', zone: 'z', replicas: 1 },
  }
  expect(
    movedManagedFields(
      object,
      (version) => version === 'old',
      (version) => schemas[version],
    ),
  ).toEqual([
    entry('gitops', 'Apply', 'new', { 'f:host': {}, 'f:image': {} }),
    entry('editor', 'Update', 'new', { '.': {}, 'f:note': {}, 'f:zone': {} }),
  ])
})
