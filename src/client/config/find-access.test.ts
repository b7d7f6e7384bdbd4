import { delimiter, join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../../cli/fixtures/command.ts'
import { ConfigError } from '../../resource/errors.ts'
import { connect } from '../connect.ts'
import { findAccess } from './find-access.ts'
import { failure, kubeconfigOf } from '../fixtures/setup.ts'

const server = 'https://127.0.0.1:1'
const pod = { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '1' }
const named = (namespace: string) => kubeconfigOf({ server }, { token: namespace }, { namespace })

test('prefers KUBECONFIG, then the pod, then the home file', async () => {
  const HOME = tempFolder({
    listed: named('listed'),
    '.kube/config': named('home'),
    token: 't\n',
    namespace: 'pod\n',
  })
  const KUBECONFIG = join(HOME, 'listed')
  expect((await findAccess({}, { HOME, KUBECONFIG, ...pod }, HOME)).namespace).toBe('listed')
  const inPod = await findAccess({}, { HOME, ...pod }, HOME)
  expect([inPod.namespace, inPod.server.href, inPod.credentials.current?.headers]).toEqual([
    'pod',
    'https://[::1]:1/',
    { authorization: 'Bearer t' },
  ])
  expect((await findAccess({}, { HOME }, HOME)).namespace).toBe('home')
  expect((await findAccess({ context: 'here' }, { HOME, ...pod }, HOME)).namespace).toBe('home')
})

test('does not fall back to the home file when KUBECONFIG leads nowhere', async () => {
  const HOME = tempFolder({ '.kube/config': named('home') })
  await expect(findAccess({}, { HOME, KUBECONFIG: join(HOME, 'typo') }, HOME)).rejects.toThrow(
    /only missing or empty files.*typo/,
  )
})

test('says where it looked when there is no configuration', async () => {
  const HOME = tempFolder()
  const error = await failure(findAccess({}, { HOME, ...pod }, HOME))
  expect(error).toBeInstanceOf(ConfigError)
  expect(error.message).toMatch(/mounts no ServiceAccount token, KUBECONFIG is not set, and .*config is missing/)
  await expect(connect({ kubeconfig: join(HOME, 'typo') })).rejects.toThrow(/typo: there is no such file/)
  await expect(connect({ kubeconfig: HOME })).rejects.toThrow(/it is a directory/)
})

test('takes a context from one file and its user from another, and lists the contexts for a wrong name', async () => {
  const { users, ...rest } = named('split')
  const folder = tempFolder({ a: rest, b: { users } })
  const env = { KUBECONFIG: [join(folder, 'a'), join(folder, 'b')].join(delimiter) }
  expect((await findAccess({}, env)).credentials.current?.headers.authorization).toBe('Bearer split')
  await expect(findAccess({ context: 'there' }, env)).rejects.toThrow('no context "there". Choose one of "here"')
})

test('sends basic credentials over TLS, and none in the clear', async () => {
  const user = { username: 'me', password: 'pä:ss' }
  const folder = tempFolder({
    tls: kubeconfigOf({ server }, user),
    clear: kubeconfigOf({ server: '127.0.0.1:1' }, user),
  })
  const headers = async (name: string) =>
    (await (await findAccess({ kubeconfig: join(folder, name) }, {})).credentials.refresh()).headers
  expect(await headers('tls')).toEqual({ authorization: 'Basic bWU6cMOkOnNz' })
  expect(await headers('clear')).toEqual({})
})

const secret = 'hunter2hunter2'
const pem = btoa(`-----BEGIN ${secret}`)
test.each<[string | object, RegExp]>([
  [
    kubeconfigOf({ server }, { 'auth-provider': { name: 'oidc', config: { 'id-token': secret } } }),
    /auth-provider "oidc".*exec plugin/,
  ],
  [kubeconfigOf({ server }, { token: `${secret}\nx` }), /one line of printable ASCII/],
  [kubeconfigOf({ server }, { token: [secret] }), /user "user" needs text in "token"/],
  [kubeconfigOf({ server }, { token: secret, username: 'me' }), /both a token and a "username"/],
  [kubeconfigOf({ server }, { tokenFile: 'gone' }), /token file .*gone: there is no such file/],
  [kubeconfigOf({ server }, { 'client-certificate-data': pem }), /no "client-key"/],
  [
    kubeconfigOf({ server }, { 'client-certificate-data': pem, 'client-key-data': `-${secret}` }),
    /base64 in "client-key-data"/,
  ],
  [kubeconfigOf({ server }, { 'as-groups': ['a'] }), /without "as"/],
  [kubeconfigOf({ server }, { as: 'a\nb' }), /control character/],
  [
    kubeconfigOf({ server }, { exec: { command: 'x', apiVersion: 'client.authentication.k8s.io/v1alpha1' } }),
    /"apiVersion"/,
  ],
  [
    kubeconfigOf({ server }, { exec: { command: 'x', apiVersion: 'client.authentication.k8s.io/v1' } }),
    /"interactiveMode"/,
  ],
  [kubeconfigOf({ server }, {}, { user: 'nobody' }), /names user "nobody"/],
  [kubeconfigOf({ server }, {}, { cluster: 'nowhere' }), /names cluster "nowhere"/],
  [kubeconfigOf({}, {}), /has no "server"/],
  [kubeconfigOf({ server: `ftp://me:${secret}@host` }, {}), /needs a URL/],
  [kubeconfigOf({ server, 'certificate-authority-data': btoa(secret) }, {}), /needs PEM/],
  [kubeconfigOf({ server, 'certificate-authority-data': pem, 'insecure-skip-tls-verify': true }, {}), /remove one/],
  [kubeconfigOf({ server, 'insecure-skip-tls-verify': 'false' }, {}), /true or false/],
  [{ users: [{ name: 'a' }, { name: 'a' }] }, /defines user "a" twice/],
  [{ kind: 'Secret' }, /another kind/],
  [`users:\n- user: {token: "${secret}\n`, /config/],
  [secret, /must be a mapping/],
  ['', /defines no cluster/],
])('refuses a bad kubeconfig by name, and shows no credential: %#', async (config, message) => {
  const error = await failure(connect({ kubeconfig: join(tempFolder({ config }), 'config') }))
  expect(error).toBeInstanceOf(ConfigError)
  expect(error.message).toMatch(message)
  expect(error.stack).not.toContain(secret)
})

test('refuses a limit that would let nothing through', async () => {
  await expect(connect({ maxConcurrentRequests: 0 })).rejects.toThrow('maxConcurrentRequests 0')
})

test("refuses a kubeconfig's content in place of its path, and quotes none of it", async () => {
  const json = JSON.stringify(named('t0ken'))
  const yaml = 'users:\n- name: u\n  user:\n    token: t0ken\n'
  for (const content of [json, yaml, btoa(json), btoa(yaml)])
    for (const refused of [() => connect({ kubeconfig: content }), () => findAccess({}, { KUBECONFIG: content })]) {
      const { message } = await failure(refused())
      expect(message).toMatch(/^Cannot use (the kubeconfig|KUBECONFIG): it must be a file's path/)
      expect(message).not.toContain('t0ken')
    }
})
