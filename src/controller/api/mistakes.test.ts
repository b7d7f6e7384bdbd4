import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'

test('the common mistakes give short type errors that name the culprit', () => {
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck --types node --module nodenext --allowImportingTsExtensions'
  const { stdout } = spawnSync('npx', ['tsc', ...options.split(' '), 'src/controller/fixtures/mistakes.ts'], {
    encoding: 'utf8',
  })
  expect(stdout.replace(/^\S+ error TS\d+: /gm, '')).toMatchInlineSnapshot(`
    "Argument of type 'ExternalKind<IService>' is not assignable to parameter of type 'DeclaredInOwns<"Deployment" | "Secret">'.
      Types of property 'kind' are incompatible.
        Type '"Service"' is not assignable to type '"Deployment" | "Secret"'.
    Object literal may only specify known properties, and 'uri' does not exist in type '{ readonly url?: string | undefined; }'.
    Cannot assign to 'image' because it is a read-only property.
    "
  `)
})
