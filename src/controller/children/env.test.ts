import fc from 'fast-check'
import { expect, test } from 'vitest'
import { withoutRepeats } from './env.ts'

/** The environment that a kubelet gives a container. */
function resolve(env) {
  const known = new Map()
  const expand = (text) => (text === '$$' ? '$' : (known.get(text.slice(2, -1)) ?? text))
  for (const { name, value = '', valueFrom } of env)
    known.set(name, valueFrom ? `<${valueFrom}>` : value.replace(/\$\$|\$\([^)]*\)/g, expand))
  return known
}

test('the last variable of a name wins, and a reference means the one before it', () => {
  const env = [
    { name: 'PATH', value: '/bin' },
    { name: 'FIRST', value: '$(PATH)' },
    { name: 'PATH', value: '$(PATH):/opt' },
  ]
  expect(withoutRepeats(env)).toEqual([
    { name: 'FIRST', value: '/bin' },
    { name: 'PATH', value: '/bin:/opt' },
  ])
})

test('any list keeps its meaning, with each name once', () => {
  const name = fc.constantFrom('A', 'B', 'A_')
  const text = fc.array(
    fc.oneof(
      name.map((each) => `$(${each})`),
      fc.constantFrom('x', '$', '$$', '(A)', '$(', ')'),
    ),
    { maxLength: 4 },
  )
  const source = fc.oneof(
    text.map((parts) => ({ value: parts.join('') })),
    fc.nat(9).map((n) => ({ valueFrom: `s${n}` })),
  )
  const variable = fc.tuple(name, source).map(([name, from]) => ({ name, ...from }))
  const property = fc.property(fc.array(variable, { maxLength: 7 }), (env) => {
    const unique = withoutRepeats(env)
    expect(new Set(unique.map(({ name }) => name)).size).toBe(unique.length)
    expect(Object.fromEntries(resolve(unique))).toMatchObject(Object.fromEntries(resolve(env)))
  })
  fc.assert(property, { seed: 14, numRuns: 3000 })
})
