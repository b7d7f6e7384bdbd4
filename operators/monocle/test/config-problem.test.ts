import { expect, test } from 'vitest'
import { configProblem } from '../src/config-problem.ts'
import { checkConfig, configText } from '../src/config.ts'

const config = (name: string) => `# Ours\nworkspaces:\n  - name: demo\n  - crawlers: []\n    name: ${name}\n`

test.each(['team-a', 'a.b_c', '"2024"', 'équipe'])('accepts the workspace name %s', (name) => {
  expect(configProblem(config(name))).toBeUndefined()
})

test.each([
  ['Team', 'Use lower case'],
  ['a b', 'Leave out spaces'],
  ['a/b', 'Leave out spaces'],
  ['_a', 'Start it with'],
  ['..', 'Start it with'],
  ['2024', 'Put it in quotes'],
  ['""', 'needs a name'],
  ['é'.repeat(119), '237 bytes'],
  ['*missing', 'not valid YAML'],
  ['a: b', 'not valid YAML'],
])('refuses the workspace name %s at its line, with any line ending', (name, message) => {
  for (const ending of ['\n', '\r\n', '\r'])
    expect(configProblem(`\uFEFF${config(name).replaceAll('\n', ending)}`)).toEqual({
      line: 5,
      message: expect.stringContaining(message),
    })
})

test.each([
  ['', 1, 'must be a list'],
  ['about: {}\nworkspaces: demo\n', 2, 'must be a list'],
  ['workspaces:\n  - name: a\n  - crawlers: []\n', 3, 'needs a name'],
  ['workspaces:\n\t- name: a\n', 2, 'Tabs'],
  ['workspaces: []\nworkspaces: []\n', 2, 'unique'],
  ['workspaces: []\n---\nworkspaces: []\n', 2, 'second YAML document'],
  ['base: &base { name: Team }\nworkspaces:\n  - <<: *base\n', 3, 'lower case'],
])('finds the fault in %j', (text, line, message) => {
  expect(configProblem(text)).toEqual({ line, message: expect.stringContaining(message) })
})

test('reads a file that kubectl stored as binary data, and misses one under another key', async () => {
  const stored = Buffer.from(`\uFEFF${config('a')}`, 'utf16le').toString('base64')
  expect(configText({ binaryData: { 'config.yaml': stored } } as never)).toBe(config('a'))
  const misnamed = configText({ data: { 'config.yml': config('a') } } as never)
  expect((await checkConfig(misnamed)).message).toContain('no key config.yaml')
})
