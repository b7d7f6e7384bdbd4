import { expect, test } from 'vitest'
import { hasRegained, transform } from './transform.ts'

function owning(fields) {
  const fieldsV1 = { 'f:metadata': { 'f:labels': { 'f:a': {} }, ...fields } }
  const managedFields = [{ manager: 'test', operation: 'Apply', apiVersion: 'v1', fieldsV1 }]
  return transform({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', managedFields } }, 'test')
}

test.each([{ 'f:ownerReferences': { 'k:{"uid":"1"}': {} } }, { 'f:annotations': { 'f:b': {} } }])(
  'putting back %j counts as regaining a field',
  (fields) => {
    expect([hasRegained(owning({}), owning(fields)), hasRegained(owning(fields), owning(fields))]).toEqual([
      true,
      false,
    ])
  },
)
