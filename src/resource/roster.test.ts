import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Roster } from './roster.ts'

test('holds what a Set would, after any comings and goings', () => {
  const property = fc.property(fc.array(fc.tuple(fc.boolean(), fc.nat(6)), { maxLength: 60, size: 'max' }), (steps) => {
    const [roster, model] = [new Roster(), new Set()]
    for (const [comes, member] of steps) {
      expect(roster.has(member)).toBe(model.has(member))
      if (!comes) expect(roster.delete(member)).toBe(model.delete(member))
      else if (!model.has(member)) for (const each of [roster, model]) each.add(member)
      expect([roster.size, new Set(roster.values())]).toEqual([model.size, model])
    }
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
})

test('every member is visited, even when each leaves on being visited', () => {
  const roster = new Roster()
  for (const member of 'abc') roster.add(member)
  expect(roster.values().filter((member) => roster.delete(member))).toEqual(['a', 'b', 'c'])
})
