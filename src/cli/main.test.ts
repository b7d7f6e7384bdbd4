import { PassThrough } from 'node:stream'
import { WriteStream } from 'node:tty'
import { describe, expect, test } from 'vitest'
import { BIN, launch, newProject, put, setpoint, snapshot, tempFolder } from './fixtures/command.ts'
import { paint, shellWord } from './output.ts'

const empty = tempFolder()

function expectOneMessage({ code, stdout, stderr }, message) {
  expect(stderr).toMatch(message)
  expect(stderr).not.toMatch(/^\s+at /m)
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' })
}

test('every command has help with an example of itself', async () => {
  const { stdout } = await setpoint(empty, '--help')
  const commands = [
    ...stdout
      .split('Commands:')[1]
      .split('Example')[0]
      .matchAll(/^ {2}(?!help)(\w+)/gm),
  ].map(([, name]) => name)
  expect(commands).toEqual(
    expect.arrayContaining('init add import dev verify generate compat plan build run cluster'.split(' ')),
  )
  for (const command of [...commands, 'add kind']) {
    const help = await setpoint(empty, ...command.split(' '), '--help')
    expect(help.code).toBe(0)
    expect(help.stdout).toMatch(new RegExp(`Examples?:\\n.*setpoint ${command}`))
  }
})

test.each([
  [['generat'], /unknown command 'generat'\s+\(Did you mean generate\?\)/],
  [['generate', '--chek'], /unknown option '--chek'/],
  [['generate'], /There is no src\/operator.ts in .* `setpoint init <dir>`/],
  [['build', '--push'], /--push needs --image/],
  [['build', '--image', 'Not An Image'], /--image must be an image reference/],
  [['dev', '--log-level', 'loud'], /Allowed choices are debug/],
  [['dev', 'my-operator'], /Name a project with --project/],
  [['dev', '--context', 'prod', '--', 'node'], /needs the local cluster/],
  [['init', 'x', '--kind', 'lower'], /Cannot define kind "lower"/],
])('%j gives one message and no stack', async (args, message) => {
  expectOneMessage(await setpoint(empty, ...args), message)
  expect(snapshot(empty)).toEqual({})
})

describe('a project that cannot be loaded', () => {
  const kind = (spec) => `import { defineKind, defineOperator } from 'setpoint'
import { z } from 'zod'
const Thing = defineKind({ group: 'example.com', version: 'v1', kind: 'Thing', spec: ${spec} })
export default defineOperator({ name: 'things', kinds: [Thing] })`

  test.each([
    ['a syntax error', 'const a = 1\nconst = 2', /src\/operator.ts:2:6/],
    ['a missing package', "import 'left-out'", /Could not resolve "left-out"[^]*npm install/],
    [
      'a misspelt import',
      "import { defineOperatr } from 'setpoint'\ndefineOperatr()",
      /'setpoint' does not provide .*defineOperatr/,
    ],
    ['a throw', "\n\nthrow new Error('no luck')", /no luck \(.*src\/operator.ts:3\)/],
    ['no default export', 'export const a = 1', /exports no operator/],
    ['a schema that no CRD can hold', kind('z.object({ at: z.date() })'), /spec\.at/],
  ])('names %s, and writes nothing', async (_, source, message) => {
    const project = tempFolder({ 'src/operator.ts': source })
    expectOneMessage(await setpoint(project, 'generate'), message)
    expect(Object.keys(snapshot(project))).toEqual(['src/operator.ts'])
  })

  test('a timer that it leaves open does not hold the command', async () => {
    const project = tempFolder({ 'src/operator.ts': `setInterval(() => {}, 1000)\n${kind('z.object({})')}` })
    expect((await setpoint(project, 'generate')).code).toBe(0)
  })
})

test('run passes its flags on to the operator', async () => {
  const project = await newProject('passing')
  expectOneMessage(await setpoint(project, 'run', '--kubeconfig', 'absent'), /Cannot read the kubeconfig absent/)
  expectOneMessage(await setpoint(empty, 'run', '--frobnicate', '-C', project), /--frobnicate/)
  expect((await setpoint(project, 'run', '--', '--help')).stdout).toContain('--leader-elect')
  expectOneMessage(await setpoint(project, 'dev', '--kubeconfig', 'absent'), /Cannot read the kubeconfig absent/)
})

test('finishes its work when the reader of its output has gone', async () => {
  const folder = tempFolder()
  const program = launch(process.execPath, [BIN, 'init', 'piped'], { cwd: folder })
  program.child.stdout.destroy()
  program.child.stderr.destroy()
  expect((await program.done).code).toBe(0)
  expect(snapshot(folder)).toHaveProperty(['piped/install/crds.yml'])
})

test('a pipe gets the result alone, with progress on stderr and no escape codes', async () => {
  const project = await newProject('quiet')
  put(project, { 'src/deep/er/.keep': '' })
  const { stdout, stderr, all } = await setpoint(`${project}/src/deep`, 'build')
  expect(stdout).toMatch(/^Built \.\.\/\.\.\/dist\/operator.mjs \(\d+ KiB\)\n$/)
  expect(stderr).toContain('Bundling...')
  expect(all).not.toContain('\x1b')
})

test('colours a terminal, but not under NO_COLOR', ({ onTestFinished }) => {
  const terminal = Object.assign(new PassThrough(), { isTTY: true, getColorDepth: WriteStream.prototype.getColorDepth })
  const before = process.env
  onTestFinished(() => void (process.env = before))
  process.env = { TERM: 'xterm' }
  expect(paint('red', 'no', terminal)).toBe('\x1b[31mno\x1b[39m')
  expect(paint('red', 'no', new PassThrough())).toBe('no')
  process.env = { TERM: 'xterm', NO_COLOR: '1' }
  expect(paint('red', 'no', terminal)).toBe('no')
})

test('a quoted word comes through a shell unchanged', async () => {
  const word = `it's a "$HOME" \`path\` *`
  expect((await launch('sh', ['-c', `printf %s ${shellWord(word)}`]).done).stdout).toBe(word)
})
