import fc from 'fast-check'
import { expect, test } from 'vitest'
import { balance } from './balance.ts'

const names = 'abcdefg'.split('')
const holders = fc.array(fc.option(fc.constantFrom(...names), { nil: undefined }), { minLength: 1, maxLength: 40 })
const members = fc.shuffledSubarray(names, { minLength: 1 })
const seeded = { seed: 5, numRuns: 500 }
const count = (list: (string | undefined)[], member: string) => list.filter((each) => each === member).length

test('every slot goes to a member, and shares differ by at most one', () => {
  fc.assert(
    fc.property(holders, members, (holders, members) => {
      const plan = balance(holders, members)
      const shares = members.map((member) => count(plan, member))
      expect(shares.reduce((a, b) => a + b)).toBe(holders.length)
      expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1)
    }),
    seeded,
  )
})

test('no even assignment leaves more slots where they are', () => {
  fc.assert(
    fc.property(holders, members, (holders, members) => {
      const share = Math.floor(holders.length / members.length)
      let best = 0
      for (let larger = 0; larger < 2 ** members.length; larger++) {
        const shares = members.map((_, index) => share + ((larger >> index) & 1))
        if (shares.reduce((a, b) => a + b) !== holders.length) continue
        best = Math.max(
          best,
          members.reduce((sum, member, index) => sum + Math.min(shares[index], count(holders, member)), 0),
        )
      }
      expect(balance(holders, members).filter((member, slot) => member === holders[slot])).toHaveLength(best)
    }),
    seeded,
  )
})

test('replicas agree, in whatever order they know the members and however far the moves have got', () => {
  fc.assert(
    fc.property(holders, members, fc.infiniteStream(fc.nat(2)), (holders, members, stages) => {
      const plan = balance(holders, members)
      const partway = holders.map((holder, slot) =>
        holder === plan[slot] ? holder : [holder, undefined, plan[slot]][stages.next().value],
      )
      expect(balance(partway, members.toReversed())).toEqual(plan)
    }),
    seeded,
  )
})
