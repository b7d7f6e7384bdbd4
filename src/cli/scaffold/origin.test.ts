import { join } from 'node:path'
import { expect, test } from 'vitest'
import { put, succeed, tempFolder } from '../fixtures/command.ts'
import { originOf } from './origin.ts'

function installed(resolved, requested) {
  const host = tempFolder({
    'package.json': JSON.stringify({ devDependencies: { setpoint: requested } }),
    'node_modules/.package-lock.json': JSON.stringify({ packages: { 'node_modules/setpoint': { resolved } } }),
    'node_modules/setpoint/dist/index.js': 'the copy',
    'node_modules/setpoint/node_modules/other/index.js': '',
  })
  return originOf(join(host, 'node_modules/setpoint'), '1.2.3', '/new')
}

test.each([
  ['https://registry.example.com/setpoint/-/setpoint-1.2.3.tgz', '^1.0.0', '1.2.3'],
  [undefined, '^1.0.0', '1.2.3'],
  [
    'git+ssh://git@example.com/team/setpoint.git#abc',
    'team/setpoint',
    'git+ssh://git@example.com/team/setpoint.git#abc',
  ],
  ['https://example.com/builds/7.tgz', undefined, 'https://example.com/builds/7.tgz'],
])('a copy from %s, asked for as %s, gives %s', async (resolved, requested, specifier) => {
  expect(await installed(resolved, requested)).toEqual({ specifier })
})

test('a checkout is linked, by a relative path from inside it', async () => {
  expect((await originOf('/work tree/setpoint', '1', '/new')).specifier).toBe('file:/work tree/setpoint')
  expect((await originOf('/work tree/setpoint', '1', '/work tree/setpoint/operators/new')).specifier).toBe('file:../..')
})

test.each([undefined, 'file:../deleted.tgz'])('a copy from %s is packed into the project', async (resolved) => {
  const { specifier, vendored } = await installed(resolved)
  expect(specifier).toBe('file:vendor/setpoint-1.2.3.tgz')
  const cwd = tempFolder()
  put(cwd, { 'copy.tgz': vendored.content })
  expect(await succeed('tar', ['-tzf', 'copy.tgz'], { cwd })).toBe('package/dist/index.js\n')
  expect(await succeed('tar', ['-xOzf', 'copy.tgz'], { cwd })).toBe('the copy')
})
