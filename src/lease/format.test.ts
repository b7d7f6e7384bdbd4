import { describe, expect, test } from 'vitest'
import { isDnsSubdomain, isLabelValue } from '../resource/names.ts'
import { groupHolder, LeaseNames, microTime, shardsOfHolder, slotOf } from './format.ts'

describe('the stored format, which releases must share', () => {
  test('names, labels and the holder of the shards', () => {
    const names = new LeaseNames('sites')
    expect(names.slot(3, 16)).toBe('sites-shard-3-of-16')
    expect(names.member('pod_1')).toBe('sites-member-f3f1b69520')
    expect(names.labels('slot', 16)).toEqual({
      'setpoint.dev/election': 'sites',
      'setpoint.dev/lease-role': 'slot',
      'setpoint.dev/shards': '16',
    })
    expect(groupHolder(16)).toBe('setpoint.dev/shards=16')
    expect(shardsOfHolder(groupHolder(16))).toBe(16)
    expect(shardsOfHolder('pod_1')).toBeUndefined()
    expect(new LeaseNames('a'.repeat(64)).slot(0, 1)).toBe(`${'a'.repeat(52)}-ffe054fe7a-shard-0-of-1`)
  })

  test('the slot of a key', () => {
    const keys = ['default/web', 'team-a/web', 'node-1', 'system:é😀']
    expect(keys.map((key) => slotOf(key, 256))).toEqual([100, 238, 36, 248])
    expect(keys.map((key) => slotOf(key, 7))).toEqual([1, 5, 0, 2])
  })

  test('times have six fractional digits', () => {
    expect(microTime(Date.UTC(2030, 0, 2, 3, 4, 5))).toBe('2030-01-02T03:04:05.000000Z')
  })
})

test('the longest ids still give valid and distinct names', () => {
  const [one, other] = ['x', 'y'].map((end) => new LeaseNames(`${'a'.repeat(51)}.${'b'.repeat(200)}${end}`))
  expect(one.slot(255, 256)).toSatisfy(isDnsSubdomain)
  expect(one.labels('slot', 256)['setpoint.dev/election']).toSatisfy(isLabelValue)
  expect(one.slot(0, 2)).not.toBe(other.slot(0, 2))
})

test.each([2, 3, 16, 64])('similar names spread evenly over %i slots', (shards) => {
  const counts = Array(shards).fill(0)
  for (let index = 0; index < shards * 1000; index++) counts[slotOf(`team/site-${index * 2}`, shards)]++
  expect(Math.min(...counts)).toBeGreaterThan(850)
  expect(Math.max(...counts)).toBeLessThan(1150)
})
