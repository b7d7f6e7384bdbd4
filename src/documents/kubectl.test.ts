import { execFileSync } from 'node:child_process'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { awkwardText, awkwardWords } from './fixtures/awkward-text.ts'
import { parseDocuments } from './read.ts'
import { toYaml } from './write.ts'

const head = 'apiVersion: example.com/v1\nkind: Probe\nmetadata: { name: probe }\n'

function kubectlReads(yaml: string) {
  const args = ['label', '--local', '--filename', '-', 'probe=1', '--output', 'json']
  return JSON.parse(execFileSync('kubectl', args, { input: yaml, encoding: 'utf8', maxBuffer: 1e8 })).spec
}

async function weRead(yaml: string) {
  const [document] = await parseDocuments(yaml, 'probe.yaml')
  return document.value.spec
}

test('fault 24: reads 0644 and every other unquoted word as kubectl does', async () => {
  const numberLike = fc.string({
    unit: fc.constantFrom(...'0011789_.+-eExXoObf:'.split('')),
    minLength: 1,
    maxLength: 6,
  })
  const words = [...awkwardWords, ...fc.sample(numberLike, { seed: 24, numRuns: 3000 })].filter(
    (word) => /^[\w~=.+-][\w.:+-]*$/.test(word) && !/^-$|:$|inf|nan/i.test(word),
  )
  const yaml = `${head}spec:\n  mode: 0644\n  words:\n${words.map((word) => `    - ${word}\n`).join('')}`
  const [ours, theirs] = [await weRead(yaml), kubectlReads(yaml)]
  expect(ours.mode).toBe(420)
  const pairs = (spec) => words.map((word, index) => `${word} is ${JSON.stringify(spec.words[index])}`)
  expect(pairs(ours)).toEqual(pairs(theirs))
})

test('fault 24: reads keys, merges, tags and repeated keys as kubectl does', async () => {
  const yaml = `${head}spec:
  keys: { on: 1, 0x10: 2, 1.50: 3, "no": 4, 2024-01-02: 5, bare }
  first: &first { a: 1, b: 1 }
  second: &second { b: 2, c: 2 }
  mergedAbove: { <<: *first, a: 3 }
  mergedBelow: { a: 3, <<: *first }
  mergedSeveral: { <<: [*first, *second] }
  quotedMerge: { "<<": *first }
  repeated: { a: 1, a: 2 }
  redefined: [&x 1, &outer [*x], &x 2, *outer, *x]
  tags: [!!str 1, !!int "2", !!float 3, !!bool "yes", !!binary aGk=, !other 1, ! 12]
  folded: >
    one
    two

    three
  kept: |+
    text

  separated: |
    one\u2028    two
  empty:
`
  expect(await weRead(yaml)).toEqual(kubectlReads(yaml))
})

test('reads quoted strings and bracketed lists at any indentation, as kubectl does', async () => {
  const yaml = `${head}spec:
  double: "
    echo one
  "
  nested:
    - single: 'one
two

 three'
      list: [one,
two words
  more, { a: "b
c" },
]
      block: |
        after
  plain: one
    two
  last: 1
`
  expect(await weRead(yaml)).toEqual(kubectlReads(yaml))
})

test('reads JSON as JSON.parse does', async () => {
  const spec = {
    texts: fc.sample(awkwardText, { seed: 1, numRuns: 500 }),
    values: fc.sample(fc.jsonValue(), { seed: 1 }),
  }
  for (const indent of ['', '\t', '  ']) {
    const json = JSON.stringify({ spec }, null, indent)
    expect(JSON.stringify(await weRead(json))).toBe(JSON.stringify(spec))
  }
})

test('fault 24: on, no, y, 1e3 and any other text that we write is still that text to kubectl', async () => {
  const texts = [...awkwardWords, 'k'.repeat(2000), ...fc.sample(awkwardText, { seed: 24, numRuns: 2000 })]
  const numbers = [0, -1, 0.5, 1e-7, 1e21, 2 ** 53 - 1]
  const spec = { texts, numbers, entries: texts.map((text) => ({ [text]: text })) }
  const yaml = await toYaml([{ apiVersion: 'example.com/v1', kind: 'Probe', metadata: { name: 'probe' }, spec }])
  expect(kubectlReads(yaml)).toEqual(spec)
})
