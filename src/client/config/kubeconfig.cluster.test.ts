import { execFile } from 'node:child_process'
import { readFile, rename, symlink, writeFile } from 'node:fs/promises'
import { createServer as createHttpServer } from 'node:http'
import { connect as connectTcp, createServer } from 'node:net'
import { delimiter, join } from 'node:path'
import { pipeline, type Duplex } from 'node:stream'
import { inspect, promisify } from 'node:util'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { tempFolder } from '../../cli/fixtures/command.ts'
import { ClusterRoleBinding, ConfigMap, SelfSubjectReview, ServiceAccount } from '../../kinds/index.ts'
import { createAuthority, issueCertificate } from '../../webhook/certificates/x509.ts'
import { startCluster, type LocalCluster } from '../../cluster/start.ts'
import { tokenFor } from '../../cluster/service-account.ts'
import { eventually } from '../../testing/eventually.ts'
import { startProxy } from '../../testing/proxy/proxy.ts'
import type { Client } from '../api.ts'
import { entriesIn, failure, kubeconfigOf, open, serve, watching } from '../fixtures/setup.ts'

const V1 = 'client.authentication.k8s.io/v1'

// A cluster of its own, because client certificates need the authority's key.
let real: LocalCluster
let cluster: { server: string; 'certificate-authority-data': string }
let admin: { token: string }
beforeAll(async () => {
  real = await startCluster({ controllers: false, node: false })
  ;({ cluster, user: admin } = await entriesIn(real.kubeconfig))
})
afterAll(() => real.stop())

const whoIs = async (client: Client) => (await client.create(SelfSubjectReview, {})).status!.userInfo
const certificate = (commonName: string) =>
  issueCertificate(real.authority, { commonName, organizations: ['system:masters'] })
const configAt = (config: string | object, files = {}) => join(tempFolder({ ...files, config }), 'config')
const clientOf = async (config: object, files = {}) => open({ kubeconfig: configAt(config, files) })
const plugin = (code: string) => `#!${process.execPath}\nconst fs = require('fs')\nconst print = (status) =>
  console.log(JSON.stringify({ kind: 'ExecCredential', apiVersion: '${V1}', status }))\n${code}`
const exec = (extra = {}) => ({ exec: { apiVersion: V1, command: './plugin.cjs', interactiveMode: 'Never', ...extra } })

function setEnv(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
}

/** Asks the server who we are, and checks that it takes kubectl for the same user. */
async function agreedUser(KUBECONFIG: string) {
  setEnv({ KUBECONFIG, KUBERC: 'off', KUBECACHEDIR: join(real.folder, 'kubectl') })
  const ours = await whoIs(await open({}))
  const { stdout } = await promisify(execFile)(real.binaries.kubectl!, ['auth', 'whoami', '-o', 'json'])
  expect(ours).toEqual(JSON.parse(stdout).status.userInfo)
  return ours
}

async function account(name: string) {
  const client = await open({ kubeconfig: real.kubeconfig })
  await client.create(ServiceAccount, { metadata: { name } })
  await client.create(ClusterRoleBinding, {
    metadata: { name },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', name, namespace: 'default' }],
  })
  return tokenFor(client, { name })
}

async function expectWorking(client: Client) {
  const watch = await watching(client, 'default')
  const { name } = (await client.create(ConfigMap, { metadata: { generateName: 'a-', labels: { test: 'yes' } } }))
    .metadata
  await expect.poll(() => watch.events).toMatchObject([{ type: 'ADDED', name }])
}

function toServer(socket: Duplex) {
  pipeline(socket, connectTcp(Number(new URL(real.server).port), '127.0.0.1'), socket, () => {})
}

test('client certificates, inline and by relative path, mean what they mean to kubectl', async () => {
  const { cert, key } = await certificate('carol')
  const inline = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) }
  expect(await agreedUser(configAt(kubeconfigOf(cluster, inline)))).toMatchObject({ username: 'carol' })
  const byPath = kubeconfigOf(
    { server: real.server, 'certificate-authority': 'pki/ca' },
    { 'client-certificate': 'pki/cert', 'client-key': './pki/../pki/key' },
  )
  const files = { 'pki/ca': real.ca, 'pki/cert': cert, 'pki/key': key }
  expect(await agreedUser(configAt(byPath, files))).toMatchObject({ username: 'carol' })
})

test('impersonates a user with a UID, groups and extras, as kubectl does', async () => {
  const extra = { 'example.com/Scope (a)': ['a, b', 'c'] }
  const user = { ...admin, as: 'zoë', 'as-uid': '7', 'as-groups': ['x', 'y,z'], 'as-user-extra': extra }
  expect(await agreedUser(configAt(kubeconfigOf(cluster, user)))).toEqual({
    username: 'zoë',
    uid: '7',
    groups: ['x', 'y,z', 'system:authenticated'],
    extra: { 'example.com/scope (a)': ['a, b', 'c'] },
  })
})

test('chooses between a token, a token file and a plugin as kubectl does', async () => {
  const files = { token: `${await account('filed')}\n` }
  const userOf = async (user: object) => (await agreedUser(configAt(kubeconfigOf(cluster, user), files))).username
  expect(await userOf({ ...admin, tokenFile: 'token' })).toBe('system:serviceaccount:default:filed')
  expect(await userOf({ ...admin, tokenFile: 'gone' })).toBe('admin')
  expect(await userOf({ ...admin, ...exec() })).toBe('admin')
})

test('reads YAML with null fields, anchors and 1.1 booleans as kubectl does', async () => {
  const config = `
preferences: null
current-context: &name "on"
clusters:
- name: *name
  cluster: { server: "${real.server}/", insecure-skip-tls-verify: yes, certificate-authority: ~, proxy-url: "", extensions: null }
contexts:
- { name: *name, context: { cluster: *name, user: *name, namespace: null } }
users:
- { name: unused, user: null }
- name: *name
  user: { token: ${admin.token}, exec: null, auth-provider: null, as-groups: null, as-user-extra: null }
`
  expect(await agreedUser(configAt(config))).toMatchObject({ username: 'admin' })
})

test('fault 17: the first file in KUBECONFIG wins, and paths resolve against their own file', async () => {
  const wrong = kubeconfigOf({ server: real.server, 'certificate-authority': 'ca' }, { token: 'wrong', as: 'wrong' })
  const folder = tempFolder({
    empty: '',
    nulls: 'clusters: null\nusers: null\ncontexts: null\ncurrent-context: ""\n',
    'a/config': { 'current-context': 'here', users: [{ name: 'user', user: { tokenFile: 'token' } }] },
    'a/token': admin.token,
    'b/config': { ...wrong, 'current-context': 'other' },
    'b/ca': real.ca,
  })
  const paths = ['missing', 'empty', 'nulls', 'a/config', 'b/config', 'a/config'].map((name) => join(folder, name))
  expect(await agreedUser(['', ...paths].join(delimiter))).toMatchObject({ username: 'admin' })
})

test('gives an exec plugin the arguments, environment and cluster that kubectl gives it', async () => {
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }]
  const user = exec({
    command: 'bin/plugin.cjs',
    args: ['a b', ''],
    env: [{ name: 'A', value: '1' }],
    provideClusterInfo: true,
  })
  const path = configAt(kubeconfigOf({ ...cluster, extensions }, user), {
    'bin/plugin.cjs': plugin(`
      const seen = [process.argv.slice(2), process.env.A, JSON.parse(process.env.KUBERNETES_EXEC_INFO)]
      fs.appendFileSync(__dirname + '/runs', JSON.stringify(seen) + '\\n')
      print({ token: '${admin.token}' })`),
  })
  expect(await agreedUser(path)).toMatchObject({ username: 'admin' })
  const [ours, theirs] = (await readFile(join(path, '../bin/runs'), 'utf8'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(ours).toEqual(theirs)
})

test('presents the new certificate of an exec plugin once the old one has expired', async () => {
  const status = async (name: string) => {
    const { cert, key } = await certificate(name)
    return JSON.stringify({
      clientCertificateData: cert,
      clientKeyData: key,
      expirationTimestamp: '2020-01-01T00:00:00Z',
    })
  }
  const files = { 'plugin.cjs': plugin(`print(require('./status.json'))`), 'status.json': await status('first') }
  const kubeconfig = configAt(kubeconfigOf(cluster, exec()), files)
  const client = await open({ kubeconfig })
  expect((await whoIs(client)).username).toBe('first')
  await writeFile(join(kubeconfig, '../status.json'), await status('second'))
  expect((await whoIs(client)).username).toBe('second')
})

test.each([
  [`console.log('hunter2 {')`, /did not print an ExecCredential/],
  [`print({ token: 'hunter2' }); process.exit(3)`, /exit code 3/],
  [`print({ clientKeyData: 'hunter2' })`, /neither a token nor a certificate/],
  [`print({ token: 'x', expirationTimestamp: 'hunter2 x' })`, /RFC 3339/],
  [undefined, /no such file\. Ask for it\./],
])('explains a broken exec plugin and shows nothing of its output: %s', async (code, message) => {
  const config = kubeconfigOf(cluster, exec({ installHint: 'Ask for it.', args: ['hunter2'] }))
  const error = await failure(whoIs(await clientOf(config, code ? { 'plugin.cjs': plugin(code) } : {})))
  expect(error.message).toMatch(message)
  expect(inspect(error)).not.toContain('hunter2')
})

test('fault 13: requests and watches recover when the token file is swapped and the old token is refused', async () => {
  const folder = tempFolder({ 'old/token': 'refused', 'new/token': admin.token })
  const swap = async (target: string) => {
    await symlink(target, join(folder, 'next'))
    await rename(join(folder, 'next'), join(folder, 'data'))
  }
  const config = kubeconfigOf(cluster, { tokenFile: join(folder, 'data/token') })
  await swap('old')
  const [requester, watcher, stuck] = [await clientOf(config), await clientOf(config), await clientOf(config)]
  await expect(whoIs(stuck)).rejects.toMatchObject({ code: 401, message: expect.stringContaining('log in again') })
  await swap('new')
  expect((await whoIs(requester)).username).toBe('admin')
  for await (const { type } of watcher.watch(ConfigMap, { resourceVersion: '0' })) {
    expect(type).toBe('ADDED')
    break
  }
  await expectWorking(stuck)
})

test('fault 14: twenty requests run an exec plugin once when its token has expired', async () => {
  const kubeconfig = configAt(kubeconfigOf(cluster, exec()), {
    'plugin.cjs': plugin(`
      const expirationTimestamp = fs.existsSync(__dirname + '/runs') ? '2999-01-01T00:00:00Z' : new Date().toISOString()
      fs.appendFileSync(__dirname + '/runs', 'x')
      print({ token: '${admin.token}', expirationTimestamp })`),
  })
  const client = await open({ kubeconfig })
  await whoIs(client)
  await Promise.all(Array.from({ length: 20 }, () => whoIs(client)))
  await whoIs(client)
  expect(await readFile(join(kubeconfig, '../runs'), 'utf8')).toBe('xx')
})

test('fault 15: the process answers probes while an exec plugin is slow, and close() ends the plugin', async () => {
  const kubeconfig = configAt(kubeconfigOf(cluster, exec()), {
    'plugin.cjs': plugin(`fs.writeFileSync(__dirname + '/pid', String(process.pid)); setTimeout(() => {}, 60_000)`),
  })
  const client = await open({ kubeconfig })
  const waiting = failure(whoIs(client))
  const pid = await eventually(async () => Number(await readFile(join(kubeconfig, '../pid'), 'utf8')) || null)
  const port = await serve(createHttpServer((_, response) => response.end('ok')))
  expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('ok')
  await client.close()
  expect((await waiting).message).toBe('The client was closed.')
  await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'))
})

test('fault 16: two configs with the same user name each use their own token', async () => {
  const clients = await Promise.all(
    [admin.token, await account('twin')].map((token) =>
      clientOf(kubeconfigOf(cluster, exec()), { 'plugin.cjs': plugin(`print({ token: '${token}' })`) }),
    ),
  )
  const users = await Promise.all(
    [...clients, ...clients].map(async (client) => (await whoIs(client)).username.slice(-4)),
  )
  expect(users).toEqual(['dmin', 'twin', 'dmin', 'twin'])
})

test('fault 18: tls-server-name is obeyed by requests and watches, and a wrong one fails both', async () => {
  const server = `https://127.0.0.2:${await serve(createServer(toServer), '127.0.0.2')}`
  await expectWorking(
    await clientOf(kubeconfigOf({ ...cluster, server, 'tls-server-name': 'kubernetes.default.svc' }, admin)),
  )
  await expect(whoIs(await clientOf(kubeconfigOf({ ...cluster, server }, admin)))).rejects.toThrow('tls-server-name')
  const wrong = await clientOf(kubeconfigOf({ ...cluster, 'tls-server-name': 'wrong.test' }, admin))
  await expect(whoIs(wrong)).rejects.toThrow('tls-server-name')
  await expect(wrong.watch(ConfigMap, { resourceVersion: '0' })[Symbol.asyncIterator]().next()).rejects.toThrow(
    'wrong.test',
  )
})

test('fault 19: proxy-url and HTTPS_PROXY are obeyed, and TLS is still verified', async () => {
  const seen: string[] = []
  const port = await serve(
    createHttpServer().on('connect', ({ url, headers }, socket) => {
      seen.push(url!)
      if (headers['proxy-authorization'] !== `Basic ${btoa('me:hunter@2')}`)
        return void socket.end('HTTP/1.1 407 No\r\n\r\n')
      socket.write('HTTP/1.1 200 OK\r\n\r\n')
      toServer(socket)
    }),
  )
  const url = `http://me:hunter%402@127.0.0.1:${port}`
  await expectWorking(await clientOf(kubeconfigOf({ ...cluster, 'proxy-url': url }, admin)))
  expect(new Set(seen.splice(0))).toEqual(new Set([new URL(real.server).host]))

  const stranger = {
    ...cluster,
    'proxy-url': url,
    'certificate-authority-data': btoa((await createAuthority('other')).cert),
  }
  await expect(whoIs(await clientOf(kubeconfigOf(stranger, admin)))).rejects.toThrow('Check "certificate-authority"')
  const refused = await failure(
    whoIs(await clientOf(kubeconfigOf({ ...cluster, 'proxy-url': url.replace('%402', '') }, admin))),
  )
  expect(refused.message).toContain('answered 407')
  expect(inspect(refused)).not.toContain('hunter')

  seen.length = 0
  setEnv({ HTTPS_PROXY: url, NO_PROXY: 'other.test,10.0.0.0/8' })
  await expectWorking(await clientOf(kubeconfigOf(cluster, admin)))
  expect(seen).toEqual([])
  const remote = { ...cluster, server: 'https://cluster.invalid', 'tls-server-name': 'localhost' }
  await expectWorking(await clientOf(kubeconfigOf(remote, admin)))
  expect(new Set(seen)).toEqual(new Set(['cluster.invalid:443']))
})

test('goes through a SOCKS5 proxy with the same handshake as kubectl', async () => {
  const handshakes = new Set<string>()
  const socks = createServer((socket) => {
    const replies = [
      [5, 2],
      [1, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    ]
    let handshake = ''
    socket.on('data', function step(chunk) {
      handshake += chunk.toString('hex')
      socket.write(Uint8Array.from(replies.shift()!))
      if (replies.length > 0) return
      handshakes.add(handshake)
      toServer(socket.off('data', step))
    })
  })
  const config = kubeconfigOf({ ...cluster, 'proxy-url': `socks5://me:pw@127.0.0.1:${await serve(socks)}` }, admin)
  expect(await agreedUser(configAt(config))).toMatchObject({ username: 'admin' })
  expect(handshakes.size).toBe(1)
})

test('fault 20: a server under a path prefix works', async () => {
  const proxy = await startProxy({ kubeconfig: real.kubeconfig })
  onTestFinished(() => proxy.close())
  proxy.intercept((request) => {
    if (!request.path.startsWith('/k8s/c-1/api')) return { code: 404 }
    request.path = request.path.slice('/k8s/c-1'.length)
  })
  const entries = await entriesIn(proxy.kubeconfig)
  const client = await clientOf(kubeconfigOf({ ...entries.cluster, server: `${proxy.server}/k8s/c-1/` }, entries.user))
  await expectWorking(client)
  expect(await client.discover('v1', 'Pod')).toMatchObject({ plural: 'pods' })
})

test('fault 20: a server on [::1] works', async ({ skip }) => {
  const port = await serve(createServer(toServer), '::1').catch(() => skip('This machine has no IPv6 loopback.'))
  await expectWorking(await clientOf(kubeconfigOf({ ...cluster, server: `https://[::1]:${port}` }, admin)))
})

test('takes credentials from an object shaped like the KubeConfig of client-node', async () => {
  const kubeconfig = {
    getCurrentContext: () => 'here',
    getContextObject: () => ({ namespace: 'team' }),
    getCurrentCluster: () => ({ server: real.server }),
    async applyToHTTPSOptions(options: object) {
      Object.assign(options, { ca: Buffer.from(real.ca), headers: { Authorization: `Bearer ${admin.token}` } })
    },
  }
  const client = await open({ kubeconfig })
  expect([client.namespace, (await whoIs(client)).username]).toEqual(['team', 'admin'])
  await expect(open({ kubeconfig, context: 'there' })).rejects.toThrow('setCurrentContext')
})

test('fails plainly while the API server is down, and works again once it is back', async () => {
  const client = await open({ kubeconfig: real.kubeconfig })
  const watch = await watching(client, 'default')
  await real.stopApiServer()
  expect(await watch.ended).toMatchObject({ name: 'ConnectionError' })
  await expect(client.list(ConfigMap)).rejects.toThrow(
    /^Cannot list configmaps: cannot connect to https:.*cluster is running/,
  )
  await real.startApiServer()
  await expectWorking(client)
})
