import { expect, test } from 'vitest'
import { omissions } from './omissions.js'

const declaration = (name, more = {}) => ({
  name,
  file: 'sites',
  isExported: true,
  isCallable: false,
  summary: 'Does something.',
  examples: [],
  members: [],
  ...more,
})

test('an export needs a comment', () => {
  expect(omissions([declaration('Site', { summary: '' })])).toEqual(['src/sites.ts: Site has no doc comment.'])
})

test('a type that a signature names must be exported by some entry point', () => {
  const unexported = ['Inner', 'Site'].map((name) => declaration(name, { isExported: false }))
  expect(omissions([...unexported, declaration('Site')])).toEqual([
    'src/sites.ts: Inner is named by a public signature. Export it from an entry point.',
  ])
})

test('a function needs an example', () => {
  const found = omissions([
    declaration('open', { isCallable: true }),
    declaration('close', { isCallable: true, examples: ['close()'] }),
  ])
  expect(found).toEqual(['src/sites.ts: open has no @example with a ```ts block.'])
})

test('a method needs an example if authors call it, and not if they write it', () => {
  const members = [declaration('get', { isCallable: true }), declaration('namespace')]
  const found = omissions([declaration('Client', { members }), declaration('SiteOptions', { members })])
  expect(found).toEqual(['src/sites.ts: Client.get has no @example with a ```ts block.'])
})
