import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { tempFolder } from '../cli/fixtures/command.ts'
import { ConfigError } from '../resource/errors.ts'
import { FILE_LIMIT, parseDocuments, parseManifests, readManifests } from './read.ts'
import { limits } from './yaml.ts'

const map = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { text: 'é\n😀\n' } })
const yaml = (name: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  text: |\n    é\n    😀\n`
const clean = `${yaml('a')}---\n${yaml('b')}`
const item = (name: string) => `- ${yaml(name).replace(/\n(?=.)/g, '\n  ')}`
const utf16 = (text: string) => Buffer.from(text, 'utf16le')
const untyped = (name: string) => ({ ...map(name), apiVersion: undefined, kind: undefined })

test.each<[string, string | Uint8Array]>([
  ['a clean file', clean],
  ['a BOM', Buffer.from(`\uFEFF${clean}`)],
  ['a BOM in each of two joined files', `\uFEFF${yaml('a')}\uFEFF---\n${yaml('b')}`],
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['UTF-16 from PowerShell', utf16(`\uFEFF${clean.replaceAll('\n', '\r\n')}`)],
  ['big-endian UTF-16', utf16(`\uFEFF${clean}`).swap16()],
  ['comments and empty documents', `# a\n---\n---\n# b\n${yaml('a')}...\n--- # c\nnull\n---\n${yaml('b')}---\n`],
  ['a List', `apiVersion: v1\nkind: List\nitems:\n${item('a')}${item('b')}`],
  ['a JSON List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [map('a'), map('b')] }, null, '\t')],
  ['a typed list', JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMapList', items: [untyped('a'), untyped('b')] })],
  ['a JSON array', JSON.stringify([map('a'), map('b')])],
  ['JSON objects one after another', `${JSON.stringify(map('a'), null, 2)}\n${JSON.stringify(map('b'))}`],
  ['JSON objects as YAML documents', `${JSON.stringify(map('a'))}\n---\n${JSON.stringify(map('b'))}`],
  ['an empty List beside objects', `apiVersion: v1\nkind: List\nitems:\n---\n${clean}`],
])('reads %s', async (_, content) => {
  expect((await parseManifests(content, 'f')).map(({ object }) => object)).toEqual([map('a'), map('b')])
})

test('tells the line of each document and of each item of a List', async () => {
  const manifests = await parseManifests(`# c\n${yaml('a')}---\napiVersion: v1\nkind: List\nitems:\n${item('b')}`, 'f')
  expect(manifests.map(({ line }) => line)).toEqual([2, 14])
})

test('gives each use of an anchor its own copy, and takes __proto__ for a key like any other', async () => {
  const [{ value }] = await parseDocuments('a: &x { __proto__: { b: 1 } }\nb: *x', 'f')
  expect(JSON.stringify(value.b)).toBe('{"__proto__":{"b":1}}')
  expect(value.b).not.toBe(value.a)
})

const bomb = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n}, `.repeat(9)}]`).join('\n')

test.each<[string, string | Uint8Array, RegExp]>([
  ['a template value', 'a: 1\nb: {{ .Values.hunter2 }}\n', /^f:2: .*unrendered template/],
  ['a template action', 'a: 1\n{{- if .Values.hunter2 }}\nb: 1\n{{- end }}\n', /^f:2: .*unrendered template/],
  ['a template that opens the file', '{{- if .Values.hunter2 }}\na: 1\n{{- end }}', /^f:1: .*unrendered template/],
  ['an included template', 'a:\n  b: 1\n  {{- include "hunter2" . | nindent 2 }}\nc: 1', /^f:3: .*unrendered/],
  ['a template with a suffix', 'a: {{ include "hunter2" . }}-x\n', /^f:1: .*unrendered template/],
  ['a tab', 'a:\n\tb: hunter2\n', /^f:2: .*tab/],
  ['wrong indentation', 'a:\n    b: 1\n  c: hunter2\n', /^f:3: .*indentation/],
  ['an open quote', 'a: 1\nb: "hunter2\nc: 2\nd: 3\n', /^f:2: .*closing quote/],
  ['an unknown escape', 'a: "\\hunter2"', /^f:1: .*escape/],
  ['an unknown alias', 'a: 1\nb: *hunter2', /^f:2: .*alias/],
  ['an alias inside its anchor', 'a: &hunter2\n  b: *hunter2', /^f:2: .*contains it/],
  ['a merge conflict', 'a: 1\n<<<<<<< hunter2\nb: 1\n=======\nb: 2\n>>>>>>> main\n', /^f:2: .*merge conflict/],
  ['a code fence', '```yaml\na: hunter2\n```\n', /^f:1: .*code fence/],
  ['a no-break space', 'a: 1\nb:\u00A0hunter2\nc: 1\n', /^f:2: .*no-break space/],
  ['a comment in JSON', '// hunter2\n{\n"a": 1\n}', /^f:1: JSON has no comments/],
  ['a comment above one line of JSON', '// hunter2\n{"a":1}', /^f:1: JSON has no comments/],
  ['broken JSON', '{\n"a": "hunter2"\n"b": 1}', /^f:[23]: syntax error/],
  ['infinity', 'hunter2: .inf', /^f:1: .*infinity/],
  ['a binary file', Buffer.from('PK\x03\x04hunter2'), /^f:1: .*control character/],
  ['UTF-16 with no BOM, as kubectl does', utf16('a: hunter2'), /^f:1: .*saved as UTF-8/],
  ['a merge of a list of words', 'a: 1\n<<: [hunter2]', /^f:2: .*merge only maps/],
  [
    'many aliases of a long string',
    `a: &a ${'hunter2'.repeat(1e5)}\nb: [${'*a,'.repeat(200)}]`,
    /^f:2: aliases expand/,
  ],
  ['Latin-1', Buffer.from('a: 1\nb: hunter2é\n', 'latin1'), /^f:2: .*UTF-8/],
  ['an alias bomb', `l0: &l0 hunter2\n${bomb}`, /aliases expand to more than 1000000 values/],
  ['deep YAML', `a: ${'['.repeat(20_000)}${']'.repeat(20_000)}`, /^f:1: .*200 levels/],
  ['deep JSON', `${'['.repeat(201)}${']'.repeat(201)}`, /^f:1: .*200 levels/],
  ['too many values', `a: [${'1,'.repeat(limits.tokens / 2)}]`, /^f has more than \d+ YAML tokens/],
  ['too many values in JSON', `{"a":[${'{},'.repeat(limits.tokens / 3)}{}]}`, /^f has more than \d+ YAML tokens/],
  ['too much', Buffer.alloc(FILE_LIMIT + 1), /^f is larger than the limit of \d+ MiB/],
  ['a document that is no object', `${yaml('a')}---\nhunter2: 1`, /^f:10: .*apiVersion and kind/],
])('refuses %s with the line and the cause, and does not quote it', async (_, content, message) => {
  const error = await parseManifests(content, 'f').catch((error) => error)
  expect(error).toBeInstanceOf(ConfigError)
  expect(error.message).toMatch(message)
  expect(error.stack).not.toContain('hunter2')
})

test('any input is read or refused with a ConfigError', async () => {
  const token = fc.constantFrom(...'a|: |- |\n|  |[|]|{|}|,|"|&a |*a|? |<<|!!int |#|---\n|>|%YAML 1.1\n'.split('|'))
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: token, maxLength: 12 }), async (text) => {
      const result = await parseDocuments(text, 'f').catch((error) => error)
      expect(Array.isArray(result) || result instanceof ConfigError, String(result?.stack)).toBe(true)
    }),
    { seed: 2, numRuns: 3000 },
  )
})

test('reads the manifests of a folder in order of name, and names a path that is missing', async () => {
  const folder = tempFolder({ 'b.JSON': map('b'), 'a.yml': yaml('a'), 'README.md': '# {' })
  await mkdir(join(folder, 'c.yaml'))
  expect(await readManifests([folder])).toEqual([
    { object: map('a'), file: join(folder, 'a.yml'), line: 1 },
    { object: map('b'), file: join(folder, 'b.JSON'), line: 1 },
  ])
  await expect(readManifests([join(folder, 'd')])).rejects.toThrow(
    /^Cannot read .*d: ENOENT: no such file or directory/,
  )
})
