import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'

test('the common mistakes give short type errors that name the culprit', () => {
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck --types node --module nodenext --allowImportingTsExtensions'
  const { stdout } = spawnSync('npx', ['tsc', ...options.split(' '), 'src/controller/fixtures/mistakes.ts'], {
    encoding: 'utf8',
  })
  expect(stdout.replace(/^\S+ error TS\d+: /gm, '')).toMatchInlineSnapshot(`
    "Argument of type 'ExternalKind<IService>' is not assignable to parameter of type 'DeclaredInOwns<GroupKindOf<ExternalKind<IDeployment> | ExternalKind<ISecret>>>'.
      Types of property ''~groupKind'' are incompatible.
        Type '"Service" | undefined' is not assignable to type 'GroupKindOf<ExternalKind<IDeployment> | ExternalKind<ISecret>> | undefined'.
          Type '"Service"' is not assignable to type 'GroupKindOf<ExternalKind<IDeployment> | ExternalKind<ISecret>> | undefined'.
    Object literal may only specify known properties, and 'uri' does not exist in type '{ readonly url?: string | undefined; }'.
    Cannot assign to 'image' because it is a read-only property.
    Argument of type 'ExternalKind<{ apiVersion: "serving.knative.dev/v1"; kind: "Service"; }, "Namespaced">' is not assignable to parameter of type 'DeclaredInOwns<"Service">'.
      Types of property ''~groupKind'' are incompatible.
        Type '"Service.serving.knative.dev" | undefined' is not assignable to type '"Service" | undefined'.
          Type '"Service.serving.knative.dev"' is not assignable to type '"Service"'.
    Object literal may only specify known properties, but 'imag' does not exist in type 'Readonly<Record<"image", string>>'. Did you mean to write 'image'?
    "
  `)
})
