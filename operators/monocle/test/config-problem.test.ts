import { expect, test } from 'vitest'
import { parseConfig } from '../src/config-problem.ts'
import { checkConfig, configText } from '../src/config.ts'

const configProblem = (text: string) => parseConfig(text).problem
const config = (name: string) =>
  `# Ours\nworkspaces:\n  - { name: demo, crawlers: [] }\n  - crawlers: []\n    name: ${name}\n`

test.each(['team-a', 'a.b_c', '"2024"', 'équipe'])('accepts the workspace name %s', (name) => {
  expect(configProblem(config(name))).toBeUndefined()
})

test.each([
  ['Team', 'Use lower case'],
  ['a b', 'Leave out spaces'],
  ['a/b', 'Leave out spaces'],
  ['_a', 'Start it with'],
  ['..', 'Start it with'],
  ['.a', 'Start it with'],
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
  ['', 1, 'list of "workspaces"'],
  ['about: {}\nworkspaces: demo\n', 2, 'must be a list'],
  ['workspaces:\n  - { name: a, crawlers: [] }\n  - crawlers: []\n', 3, '"name" is missing'],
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
  const configMap = { data: { 'config.yml': config('a') } } as never
  expect((await checkConfig('m', { configMap, isNew: false, awaitsRestore: false })).condition.message).toContain(
    'no key config.yaml',
  )
})

const crawler = (provider: string, since = 'update_since: 2024-01-31') =>
  `workspaces:\n  - name: a\n    crawlers:\n      - name: c\n        provider: ${provider}\n        ${since}\n`
const GITHUB = '{ github_organization: o }'
const OIDC = 'oidc_provider_name: p, oidc_issuer_url: u'

test.each([
  crawler('{ github_organization: o, github_repositories: [r], github_token: null, unknown: 1 }'),
  crawler('{ github_users: [u] }', 'update_since: 2024-01-31 12:00:00 UTC'),
  crawler('{ gitlab_organization: o }', 'update_since: 2024-01-31T12:00:00Z'),
  crawler('{ gerrit_url: u }'),
  crawler('{ bugzilla_url: u }'),
  crawler('{ github_app_id: "1", github_app_key_path: p }'),
  crawler('TaskDataProvider'),
  `workspaces: []\nauth: { enforce_auth: true, auth_provider: { ${OIDC}, oidc_client_id: c } }`,
  'workspaces: []\nauth:\ncrawlers: { loop_delay_sec: 300 }\nabout: { links: [{ name: n, url: u }] }',
])('accepts %j, which Monocle loads', (text) => {
  expect(configProblem(text)).toBeUndefined()
})

test.each([
  ['workspaces:\n  - name: a\n', 2, '"crawlers" is missing'],
  ['workspaces:\n  - name: a\n    crawlers:\n', 3, '"crawlers" is missing'],
  [crawler(GITHUB, ''), 4, '"update_since" is missing'],
  [crawler(GITHUB, 'update_since: 2024-02-30'), 6, 'must be a date'],
  [crawler(GITHUB, 'update_since: 2024'), 6, 'Put it in quotes'],
  [crawler('{ gitea_url: u }'), 5, 'must have one of github_organization'],
  [crawler('github'), 5, 'must have one of'],
  [crawler('{ github_organization: o, github_repositories: r }'), 5, '"github_repositories" must be a list'],
  ['workspaces:\n  - { name: a, crawlers: [], idents: [{ ident: i, aliases: [1] }] }', 2, 'each item of "aliases"'],
  [`workspaces: []\nauth: { auth_provider: { ${OIDC}, oidc_client_id: '' } }`, 2, 'turn authentication off'],
  [`workspaces: []\nauth: { enforce_auth: yes }`, 2, 'true or false'],
  ['workspaces: []\nauth: { auth_provider: { github_oauth_name: n, github_oauth_client_id: c } }', 2, 'oidc_provider'],
])('refuses %j, which Monocle cannot use', (text, line, message) => {
  expect(configProblem(text)).toEqual({ line, message: expect.stringContaining(message) })
})
