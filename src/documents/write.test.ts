import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { awkwardText } from './fixtures/awkward-text.ts'
import { parseDocuments } from './read.ts'
import { toYaml } from './write.ts'

test('writes plain, readable documents, with no anchors and no undefined fields', async () => {
  const labels = { app: 'a' }
  const yaml = await toYaml([{ labels, selector: labels, skipped: undefined }, { args: ['--a=b', '1Gi', 'x\n y\n'] }])
  expect(yaml).toBe('labels:\n  app: a\nselector:\n  app: a\n---\nargs:\n  - --a=b\n  - 1Gi\n  - |\n    x\n     y\n')
})

test('any text survives being written and read, in either version of YAML', async () => {
  await fc.assert(
    fc.asyncProperty(awkwardText, awkwardText, async (key, text) => {
      const document = { [key]: text, nested: [[text], { [key]: [text] }] }
      const yaml = await toYaml([document])
      expect((await parseDocuments(yaml, 'f'))[0].value).toEqual(document)
      expect(parse(yaml)).toEqual(document)
      if (key !== '<<') expect(parse(yaml, { version: '1.1' })).toEqual(document)
    }),
    { seed: 1, numRuns: 500 },
  )
})
