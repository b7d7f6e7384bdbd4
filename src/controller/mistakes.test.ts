import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'

test('the common mistakes give short type errors that name the culprit', () => {
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck --types node --module nodenext --allowImportingTsExtensions'
  const { stdout } = spawnSync('npx', ['tsc', ...options.split(' '), 'src/controller/fixtures/mistakes.ts'], {
    encoding: 'utf8',
  })
  expect(stdout.replace(/^\S+ error TS\d+: /gm, '')).toMatchInlineSnapshot()
})
