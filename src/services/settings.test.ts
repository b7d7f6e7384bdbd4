import { join } from 'node:path'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { tempFolder } from '../cli/fixtures/command.ts'
import { ConfigError, defineController, defineOperator, defineService, defineTask } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { parseFlags, usage } from '../operator/flags.ts'
import { helpWithSettings, settingFlags } from '../operator/services.ts'
import { Masker } from '../resource/secrets.ts'
import { readSettings } from './read-settings.ts'

const TOKEN = 'hunter2-hunter2'
const backend = defineService({
  config: z.object({
    endpoint: z.url().describe('Where the backend is.').meta({ id: 'Endpoint', description: 'Where the backend is.' }),
    requestsPerSecond: z.int().min(1).default(20),
    verifyTLS: z.boolean().default(true),
    region: z.string().optional(),
    mode: z.enum(['fast', 'safe']).default('safe'),
    ports: z.array(z.int()).optional(),
    zones: z.array(z.string()).optional(),
    labels: z.record(z.string(), z.string()).optional(),
    token: z.string().refine((text) => !text.includes('!'), { error: ({ input }) => `${String(input)} has a !` }),
  }),
  secrets: ['token'],
})
const using = (uses, more) =>
  defineOperator({ name: 'my-app', controllers: [defineController(ConfigMap, { uses, reconcile() {} })], ...more })
const operator = using({ backend })
const ENV = { MY_APP_BACKEND_ENDPOINT: 'http://db', MY_APP_BACKEND_TOKEN: TOKEN }

function read(argv = [], env = {}, overrides = [], masker = new Masker()) {
  const { flags } = parseFlags(argv, {}, settingFlags(operator))
  return readSettings(
    'my-app',
    { name: 'backend', service: backend },
    { flags, env: { ...ENV, ...env }, overrides },
    masker,
  )
}

function refusal(...args) {
  try {
    return read(...args)
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError)
    return error.message
  }
}

describe('a setting', () => {
  test('comes from an option, else a flag, else a variable, else its default', () => {
    const [flag, env] = [['--backend-requests-per-second=2'], { MY_APP_BACKEND_REQUESTS_PER_SECOND: '3' }]
    const given = [[flag, env, [backend.withSettings({ requestsPerSecond: 1 })]], [flag, env], [[], env], []]
    expect(given.map((args) => read(...args).requestsPerSecond)).toEqual([1, 2, 3, 20])
  })

  test('is read as the type that its schema has', () => {
    const argv = [
      '--backend-verify-tls=false',
      '--backend-region',
      '007',
      '--backend-ports=80, 443',
      '--backend-ports=53',
    ]
    const env = { MY_APP_BACKEND_LABELS: '{"a":"b"}', MY_APP_BACKEND_ZONES: '["a,b"]', MY_APP_BACKEND_MODE: '' }
    expect(read(argv, env)).toMatchObject({
      verifyTLS: false,
      region: '007',
      ports: [80, 443, 53],
      zones: ['a,b'],
      labels: { a: 'b' },
      mode: 'safe',
    })
  })

  test('keeps any text as it is', () => {
    const keeps = (text) => read([`--backend-region=${text}`]).region === text
    fc.assert(fc.property(fc.oneof(fc.string({ unit: 'binary' }), fc.json()), keeps), { seed: 1, numRuns: 50 })
  })

  test.each([
    [['--backend-requests-per-second=ten'], {}, /^Cannot use "ten" as --backend-requests-per-second: .*number.*\.$/],
    [['--backend-verify-tls=no'], {}, /^Cannot use "no" as --backend-verify-tls: .*boolean.*\.$/],
    [[], { MY_APP_BACKEND_PORTS: '1,x' }, /^Cannot use \[1,"x"\] as MY_APP_BACKEND_PORTS: at 1: .*\.$/],
    [
      [],
      { MY_APP_BACKEND_ENDPOINT: '' },
      /^Service "backend" needs .*: give --backend-endpoint, or set MY_APP_BACKEND_ENDPOINT\.$/,
    ],
    [['--backend-endpoint=//me:pw@db'], {}, /^Cannot use the value of --backend-endpoint: Invalid URL\.$/],
    [['--backend-endpiont=x'], {}, /^Unknown flag --backend-endpiont/],
  ])('that is bad is refused in one line: %j %j', (argv, env, message) => expect(refusal(argv, env)).toMatch(message))

  test('that does not exist is refused as an option', () =>
    expect(refusal([], {}, [backend.withSettings({ url: 'x' })])).toMatch(/has no setting "url". It has: endpoint,/))

  test('is in --help', () => {
    const help = usage('my-app', helpWithSettings(operator)).replace(/ +/g, ' ')
    expect(help).toContain(
      '--backend-endpoint <url> Where the backend is. Required. Variable MY_APP_BACKEND_ENDPOINT\n',
    )
    expect(help).toContain('--backend-mode <text> One of fast, safe. Default safe.')
    expect(help).toContain('--backend-verify-tls Default true.')
    expect(help).toContain('MY_APP_BACKEND_TOKEN_FILE')
    expect(help).not.toContain('--backend-token')
  })
})

describe('a secret setting', () => {
  const folder = tempFolder({ unix: `${TOKEN}\n`, windows: `\uFEFF${TOKEN}\r\n`, empty: '\n', wide: 'a\0b\0' })
  const inFile = (path) => ({ MY_APP_BACKEND_TOKEN: '', MY_APP_BACKEND_TOKEN_FILE: join(folder, path) })

  test.each(['unix', 'windows'])('is read from a %s file', (name) => expect(read([], inFile(name)).token).toBe(TOKEN))

  test('loses the white space at its end, unless it has several lines', () => {
    const tokens = ['a b \n\n', 'a\nb\n'].map((text) => read([], { MY_APP_BACKEND_TOKEN: text }).token)
    expect(tokens).toEqual(['a b', 'a\nb\n'])
  })

  test.each([
    [[`--backend-token=${TOKEN}`], {}, /^Cannot take --backend-token as a flag/],
    [['--backend-token', TOKEN], {}, /^Cannot take --backend-token as a flag/],
    [[], { MY_APP_BACKEND_TOKEN: `${TOKEN}!` }, /^Cannot use the value of MY_APP_BACKEND_TOKEN: \(masked\) has a !/],
    [[], { MY_APP_BACKEND_TOKEN: '' }, /needs its setting token: set MY_APP_BACKEND_TOKEN, or/],
    [[], { MY_APP_BACKEND_TOKEN_FILE: 'x' }, /^Both /],
    [[], inFile(TOKEN), /there is no such file/],
    [[], inFile('.'), /regular file/],
    [[], inFile('empty'), /it is empty/],
    [[], inFile('wide'), /UTF-8/],
  ])('is not shown when it is refused: %j %j', (argv, env, message) => {
    expect(refusal(argv, env)).toMatch(message)
    expect(refusal(argv, env)).not.toContain(TOKEN)
  })

  test.each(['x', '42', 'a-b', '1234'])('is masked however short it is, but not within a word: %s', (token) => {
    const masker = new Masker()
    read(['--backend-endpoint=postgres://me:pw@db/'], { MY_APP_BACKEND_TOKEN: token }, [], masker)
    expect([token, `"${token}" or me:pw@db`, 'next 1420 912345'].map((each) => masker.mask(each))).toEqual([
      '(masked)',
      '"(masked)" or me:(masked)@db',
      'next 1420 912345',
    ])
  })

  test('stays masked however many Secrets are seen later, as does the password in a URL', () => {
    const masker = new Masker()
    read(['--backend-endpoint=postgres://me:s3cr%40t@db/x'], {}, [], masker)
    for (let i = 0; i < 40; i++) masker.add({ stringData: { key: String(i).padEnd(20_000, 'x') } })
    expect(masker.about({}).mask(`${TOKEN} s3cr@t postgres://me:s3cr%40t@db/x`)).toBe(
      '(masked) (masked) postgres://me:(masked)@db/x',
    )
  })
})

const text = (...keys) => z.object(Object.fromEntries(keys.map((key) => [key, z.string()])))
const task = defineTask({ name: 'sweep', run() {} })

test.each([
  [() => defineService({ config: text('apiKey') }), /"apiKey" would become a flag/],
  [() => defineService({ config: text('a'), secrets: ['b'] }), /"secrets" lists "b"/],
  [() => defineService({ config: text('a', 'aFile'), secrets: ['a'] }), /leave out "aFile"/],
  [() => defineService({ config: text('my key') }), /camelCase/],
  [() => defineService({ config: z.string() }), /z.object/],
  [() => using({ log: defineService({ config: text('level') }) }), /--log-level, which is taken/],
  [() => using({ backend, other: backend }), /used as "backend" and as "other"/],
  [() => using({ backend, b: defineService({ name: 'backend', start() {} }) }), /Two services are named "backend"/],
  [() => using({ backend: undefined }), /must come from defineService/],
  [() => using({}, { tasks: [task, task] }), /two of its tasks/],
])('refuses a declaration that cannot work: %#', (declare, message) => expect(declare).toThrow(message))
