import { expect, test } from 'vitest'
import { ConfigMap } from '../../kinds/index.ts'
import { mergeAndCountTriggers, mergeTriggers } from './event-handlers.ts'

const about = (name, more?) => ({ cause: 'created', object: { kind: ConfigMap, namespace: 'ns', name }, ...more })

test('counts the triggers that find the list full, and keeps the same ones as without counting', () => {
  const events = [...'abcdefghijkaa'.split('').map((name) => about(name)), { cause: 'retry' }, about('l')]
  const counted = events.reduce(mergeAndCountTriggers, [])
  expect(counted.map(({ omitted: _, ...each }) => each)).toEqual(events.reduce(mergeTriggers, []))
  expect(counted.reduce((sum, { omitted = 0 }) => sum + omitted, 0)).toBe(4)
})

test('says when more fields changed than it lists', () => {
  const changes = (count) =>
    Array.from({ length: count }, (_, i) => about('a', { cause: 'changed', fields: [`f${i}`] }))
  expect(changes(16).reduce(mergeTriggers, [])[0].hasMoreFields).toBeUndefined()
  expect([...changes(17), ...changes(1)].reduce(mergeTriggers, [])).toMatchObject([{ hasMoreFields: true }])
})
