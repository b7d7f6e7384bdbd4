import { expect, test } from 'vitest'
import { followClaim } from '../src/claim-record.ts'

test('a new claim on a volume of the old name is doubted once, and not taken for lost', () => {
  const claim = { metadata: { name: 'data', uid: 'new' }, spec: { volumeName: 'disk' }, status: { phase: 'Bound' } }
  const { record, loss, doubt } = followClaim({ uid: 'old', volume: 'disk', replacements: 0 }, claim as never)
  expect([loss, doubt]).toEqual([undefined, expect.stringContaining('still holds the index')])
  expect(followClaim(record, claim as never)).toEqual({ record: { uid: 'new', volume: 'disk', replacements: 1 } })
})
