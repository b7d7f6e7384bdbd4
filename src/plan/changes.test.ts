import { expect, test } from 'vitest'
import { ConfigMap } from '../kinds/index.ts'
import { changesOf } from './changes.ts'

test('a plan leaves out the fields that a conversion keeps in annotations', () => {
  const annotations = { 'v1.0a.conversion.setpoint.dev/kept': '{"value":"old"}', team: 'x' }
  const after = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', annotations } }
  const write = { verb: 'create', kind: ConfigMap, name: 'a', after }
  const [change] = changesOf([write], { orphaning: new Set() }, (text) => text)
  expect(change.after.metadata.annotations).toEqual({ team: 'x' })
})
