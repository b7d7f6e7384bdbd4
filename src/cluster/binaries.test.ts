import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../cli/fixtures/command.ts'
import { serve } from '../client/fixtures/setup.ts'
import { findBinaries } from './binaries.ts'

const sum = (algorithm, bytes) => createHash(algorithm).update(bytes).digest('hex')

/** A user with an empty cache and an empty PATH, and a loopback server in place of the release sites. */
async function machine({ target = 'linux-amd64' } = {}) {
  const root = tempFolder()
  const programs = (folder, names, text = '#!/bin/sh\n') => {
    mkdirSync(join(root, folder), { recursive: true })
    for (const name of names) writeFileSync(join(root, folder, name), text, { mode: 0o755 })
    return join(root, folder)
  }
  programs('controller-tools/envtest', ['etcd', 'kube-apiserver', 'kubectl'], 'released')
  const archive = execFileSync('tar', ['-czf', '-', 'controller-tools'], { cwd: root })
  const requests = []
  const server = createServer((request, response) => {
    requests.push(request.url)
    const body = files[request.url]
    if (typeof body === 'function') return body(response)
    response.statusCode = body ? 200 : 404
    response.end(body)
  })
  const url = `http://127.0.0.1:${await serve(server)}`
  const release = (version) =>
    `  ${version}:\n    envtest-${version}-${target}.tar.gz:\n` +
    `      hash: ${sum('sha512', archive)}\n      selfLink: ${url}/${version}.tar.gz\n`
  const files = {
    '/index.yaml': `releases:\n${['v1.34.2', 'v1.34.10', 'v1.34.11-alpha.1', 'v1.35.0-rc.1', 'v1.31.0', 'v1.9.0'].map(release).join('')}`,
  }
  for (const version of ['v1.31.0', 'v1.34.2', 'v1.34.10', 'v1.35.0']) {
    const manager = `/${version}/bin/linux/amd64/kube-controller-manager`
    files[`/${version}.tar.gz`] = archive
    files[manager] = `manager ${version}`
    files[`${manager}.sha256`] = `${sum('sha256', files[manager])}\n`
  }
  const publish = (version) => (files['/index.yaml'] += release(version))
  const cache = join(root, 'cache')
  const env = {
    PATH: join(root, 'path'),
    SETPOINT_CACHE_DIR: cache,
    SETPOINT_ENVTEST_INDEX: `${url}/index.yaml`,
    SETPOINT_KUBERNETES_MIRROR: url,
  }
  const said = []
  const say = (line) => said.push(line)
  const find = (more = {}) =>
    findBinaries({
      platform: 'linux',
      arch: 'x64',
      onNote: say,
      onProgress: say,
      ...more,
      env: { ...env, ...more.env },
    })
  const versionFound = async (more) => readFileSync((await find(more)).controllerManager, 'utf8').split(' ')[1]
  return { programs, files, requests, cache, said, find, publish, versionFound }
}

test('prefers KUBEBUILDER_ASSETS to PATH, program by program, and fetches nothing', async () => {
  const { programs, find, requests } = await machine()
  const assets = programs('assets', ['etcd', 'kube-apiserver'])
  const path = programs('path', ['etcd', 'kube-apiserver', 'kube-controller-manager'])
  expect(await find({ env: { KUBEBUILDER_ASSETS: assets } })).toEqual({
    etcd: join(assets, 'etcd'),
    apiServer: join(assets, 'kube-apiserver'),
    controllerManager: join(path, 'kube-controller-manager'),
  })
  expect(requests).toEqual([])
})

test("the user's own API server gets a controller manager from the cache only if that is of its version", async () => {
  const { programs, find, versionFound } = await machine()
  await find()
  const env = {
    KUBEBUILDER_ASSETS: programs('assets', ['etcd', 'kube-apiserver'], '#!/bin/sh\necho Kubernetes v1.31.2'),
  }
  expect((await find({ env })).controllerManager).toBeUndefined()
  await find({ kubernetesVersion: '1.31' })
  expect(await versionFound({ env })).toBe('v1.31.0')
})

test('takes no program from the current folder', async ({ onTestFinished }) => {
  const { programs, versionFound } = await machine()
  const before = process.cwd()
  onTestFinished(() => process.chdir(before))
  process.chdir(programs('project', ['etcd', 'kube-apiserver', 'kube-controller-manager']))
  expect(await versionFound({ kubernetesVersion: '1.31' })).toBe('v1.31.0')
})

test('says so when KUBEBUILDER_ASSETS names the wrong folder', async () => {
  const { programs, find, said } = await machine()
  programs('path', ['etcd', 'kube-apiserver'])
  await find({ env: { KUBEBUILDER_ASSETS: programs('empty', []) } })
  expect(said).toEqual([expect.stringMatching(/KUBEBUILDER_ASSETS is .*empty, which holds no kube-apiserver/)])
})

test('downloads the newest release once, with progress', async () => {
  const { find, requests, said } = await machine()
  const binaries = await find()
  expect(readFileSync(binaries.apiServer, 'utf8')).toBe('released')
  expect(readFileSync(binaries.controllerManager, 'utf8')).toBe('manager v1.34.10')
  expect(said).toContain('v1.34.10.tar.gz, 0 of 0 MB')
  requests.length = 0
  expect(await find()).toEqual(binaries)
  expect(requests).toEqual([])
})

test('first runs side by side all get one complete set', async () => {
  const { find, cache } = await machine()
  const [first, ...others] = await Promise.all([find(), find(), find()])
  expect(others).toEqual([first, first])
  expect(first.controllerManager).toBeDefined()
  expect(readdirSync(cache)).toEqual(['kubernetes-1.34-linux-x64', 'kubernetes-default-linux-x64.txt'])
})

test('macOS gets no kube-controller-manager, since none is released for it', async () => {
  const { find } = await machine({ target: 'darwin-arm64' })
  const binaries = await find({ platform: 'darwin', arch: 'arm64' })
  expect(binaries).toMatchObject({ kubectl: expect.any(String), controllerManager: undefined })
})

const cutShort = (response) => response.writeHead(200, { 'content-length': 99 }).write('x', () => response.destroy())

test.for([
  ['/v1.34.10.tar.gz', 'altered', /does not match its sha512 checksum/],
  ['/v1.34.10/bin/linux/amd64/kube-controller-manager', 'altered', /does not match its sha256 checksum/],
  ['/v1.34.10.tar.gz', cutShort, /cannot download .*v1.34.10.tar.gz/],
  ['/v1.34.10.tar.gz', undefined, /HTTP 404/],
  ['/index.yaml', '<html>Sign in: [first</html>', /is not an index of envtest releases/],
  ['/index.yaml', 'releases: {}', /lists no Kubernetes for linux-amd64/],
])('keeps nothing, and names the cause, when %s is %s', async ([path, body, cause]) => {
  const { find, files, cache } = await machine()
  files[path] = body
  const error = await find().catch((error) => error)
  expect(error).toMatchObject({ name: 'ConfigError', message: expect.stringMatching(cause) })
  expect(error.message).toMatch(/found no etcd and kube-apiserver.*set KUBEBUILDER_ASSETS/s)
  expect(existsSync(cache) ? readdirSync(cache) : []).toEqual([])
})

test('uses the newest on conda-forge before the official releases', async () => {
  const { programs, find, requests } = await machine()
  const LINK = [
    { name: 'libgcc', version: '16.2.0' },
    { name: 'kubernetes-server', version: '1.33.4' },
  ]
  const script = [
    '#!/bin/sh',
    `if [ "\${10}" = --dry-run ]; then echo '${JSON.stringify({ actions: { LINK } })}'; exit; fi`,
    '/bin/mkdir -p "$5/bin"',
    'for name in etcd kube-apiserver; do echo "$@" > "$5/bin/$name"; /bin/chmod +x "$5/bin/$name"; done',
  ]
  programs('path', ['mamba'], script.join('\n'))
  const { etcd } = await find()
  expect(readFileSync(etcd, 'utf8')).toContain('--override-channels -c conda-forge kubernetes-server=1.33 ')
  expect(requests).toEqual([])
})

test('falls back to the official releases when conda fails, and reports both when both do', async () => {
  const { programs, find } = await machine()
  programs('path', ['conda'], '#!/bin/sh\necho no such package >&2; exit 1')
  await expect(find({ arch: 'x64', env: { SETPOINT_ENVTEST_INDEX: 'no-url' } })).rejects.toThrow(
    /conda could not install .*no such package\nFrom the official releases: cannot download no-url/,
  )
  expect(readFileSync((await find()).etcd, 'utf8')).toBe('released')
})

test('fetches nothing when SETPOINT_OFFLINE is set', async () => {
  const { programs, find, requests } = await machine()
  programs('path', ['etcd'])
  await expect(find({ env: { SETPOINT_OFFLINE: '1' } })).rejects.toThrow(/found no kube-apiserver.*SETPOINT_OFFLINE/s)
  expect(requests).toEqual([])
})

test('a version is chosen by option or variable, and the choice does not become the default', async () => {
  const { versionFound, requests } = await machine()
  const env = { SETPOINT_KUBERNETES_VERSION: 'v1.31' }
  expect(await versionFound({ env })).toBe('v1.31.0')
  expect(await versionFound()).toBe('v1.34.10')
  expect(await versionFound({ env, kubernetesVersion: '1.34.2' })).toBe('v1.34.2')
  requests.length = 0
  expect([await versionFound({ env }), await versionFound()]).toEqual(['v1.31.0', 'v1.34.10'])
  expect(requests).toEqual([])
})

test('the default stays until `latest` finds a newer version, which it looks for once an hour', async () => {
  const { versionFound, publish, cache } = await machine()
  await versionFound()
  publish('v1.35.0')
  expect(await versionFound({ kubernetesVersion: 'latest' })).toBe('v1.34.10')
  utimesSync(join(cache, 'kubernetes-default-linux-x64.txt'), 0, 0)
  expect(await versionFound()).toBe('v1.34.10')
  expect(await versionFound({ kubernetesVersion: 'latest' })).toBe('v1.35.0')
  expect(await versionFound()).toBe('v1.35.0')
})

test('with no source in reach, the newest version in the cache is the default', async () => {
  const { versionFound, files, said, requests } = await machine()
  for (const kubernetesVersion of ['1.34', '1.31']) await versionFound({ kubernetesVersion })
  delete files['/index.yaml']
  expect(await versionFound({ env: { SETPOINT_OFFLINE: '1' } })).toBe('v1.34.10')
  expect(await versionFound()).toBe('v1.34.10')
  expect(said.slice(-2).join('\n')).toMatch(/Using Kubernetes 1.34 from the cache.*HTTP 404/s)
  requests.length = 0
  await versionFound()
  expect(requests).toEqual([])
})

test('programs on PATH serve a chosen version only if they are of that version', async () => {
  const { programs, find, versionFound, requests } = await machine()
  const path = programs('path', ['etcd', 'kube-apiserver'], '#!/bin/sh\necho Kubernetes v1.32.4')
  programs('path', ['kube-controller-manager'], '#!/bin/sh\necho Kubernetes v1.33.0')
  expect(await find({ kubernetesVersion: '1.32' })).toEqual({
    etcd: join(path, 'etcd'),
    apiServer: join(path, 'kube-apiserver'),
  })
  expect(requests).toEqual([])
  expect(await versionFound({ kubernetesVersion: '1.31' })).toBe('v1.31.0')
  expect(readFileSync((await find({ kubernetesVersion: '1.31' })).apiServer, 'utf8')).toBe('released')
})

test.for([
  ['1.99', /found no etcd and kube-apiserver 1.99.*no Kubernetes 1.99 for linux-amd64. Its newest is 1.34.10/s],
  ['1.29', /the oldest that Setpoint supports is 1.30/],
  ['1.3', /the oldest that Setpoint supports is 1.30/],
  ['../1.34', /Cannot use "..\/1.34" as SETPOINT_KUBERNETES_VERSION. Give one such as/],
])('says what is wrong with the version %s', async ([SETPOINT_KUBERNETES_VERSION, message]) => {
  const { find } = await machine()
  await expect(find({ env: { SETPOINT_KUBERNETES_VERSION } })).rejects.toThrow(message)
})

test('names a folder of the cache that has lost a program', async () => {
  const { find } = await machine()
  rmSync((await find()).etcd)
  await expect(find()).rejects.toThrow(/found no etcd .*The cache is damaged: delete .*kubernetes-1.34-linux-x64/s)
})
