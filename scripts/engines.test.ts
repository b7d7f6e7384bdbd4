import { readFileSync } from 'node:fs'
import semver from 'semver'
import { expect, test } from 'vitest'

const read = (file) => JSON.parse(readFileSync(new URL(`../${file}`, import.meta.url), 'utf8'))
const ours = read('package.json').engines.node

test('every package that we install runs on every Node that `engines` allows, and that includes Node 20', () => {
  const narrower = Object.entries(read('package-lock.json').packages)
    // npm leaves out an optional package that does not fit.
    .filter(([, { engines, optional }]) => !optional && engines?.node && !semver.subset(ours, engines.node))
    .map(([path, { engines }]) => `${path} needs ${engines.node}`)
  expect(narrower).toEqual([])
  expect(semver.satisfies('20.19.0', ours)).toBe(true)
})
