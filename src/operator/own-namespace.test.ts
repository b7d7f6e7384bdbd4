import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../cli/fixtures/command.ts'
import { findAccess } from '../client/config/find-access.ts'
import { kubeconfigOf } from '../client/fixtures/setup.ts'
import { ownNamespace } from './own-namespace.ts'

test("is the pod's namespace, even if that is default", async () => {
  const folder = tempFolder({ token: 't', namespace: 'default' })
  const pod = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '1' }
  expect(ownNamespace('sites', await findAccess({}, pod, folder))).toBe('default')
})

test.each([
  [undefined, 'sites-system'],
  ['default', 'sites-system'],
  ['team', 'team'],
])("with a person's context in %s, is %s", async (namespace, expected) => {
  const folder = tempFolder({ k: kubeconfigOf({ server: 'https://127.0.0.1:1' }, { token: 't' }, { namespace }) })
  expect(ownNamespace('sites', await findAccess({ kubeconfig: join(folder, 'k') }))).toBe(expected)
})
