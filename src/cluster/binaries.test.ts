import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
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
    '/index.yaml': `releases:\n${['v1.34.2', 'v1.34.10', 'v1.34.11-alpha.1', 'v1.35.0'].map(release).join('')}`,
    '/v1.34.10.tar.gz': archive,
    '/v1.34.10/bin/linux/amd64/kube-controller-manager': 'manager',
    '/v1.34.10/bin/linux/amd64/kube-controller-manager.sha256': `${sum('sha256', 'manager')}\n`,
  }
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
  return { programs, files, requests, cache, said, find }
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

test('says so when KUBEBUILDER_ASSETS names the wrong folder', async () => {
  const { programs, find, said } = await machine()
  programs('path', ['etcd', 'kube-apiserver'])
  await find({ env: { KUBEBUILDER_ASSETS: programs('empty', []) } })
  expect(said).toEqual([expect.stringMatching(/KUBEBUILDER_ASSETS is .*empty, which holds no kube-apiserver/)])
})

test('downloads the newest patch release once, with progress', async () => {
  const { find, requests, said } = await machine()
  const binaries = await find()
  expect(readFileSync(binaries.apiServer, 'utf8')).toBe('released')
  expect(readFileSync(binaries.controllerManager, 'utf8')).toBe('manager')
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
  expect(readdirSync(cache)).toEqual(['kubernetes-1.34-linux-x64'])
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
  ['/index.yaml', 'releases: {}', /lists no Kubernetes 1.34 for linux-amd64/],
])('keeps nothing, and names the cause, when %s is %s', async ([path, body, cause]) => {
  const { find, files, cache } = await machine()
  files[path] = body
  const error = await find().catch((error) => error)
  expect(error).toMatchObject({ name: 'ConfigError', message: expect.stringMatching(cause) })
  expect(error.message).toMatch(/found no etcd and kube-apiserver.*set KUBEBUILDER_ASSETS/s)
  expect(readdirSync(cache)).toEqual([])
})

test('uses conda-forge before the official releases', async () => {
  const { programs, find, requests } = await machine()
  const script = [
    '#!/bin/sh',
    '/bin/mkdir -p "$5/bin"',
    'for name in etcd kube-apiserver; do echo "$@" > "$5/bin/$name"; /bin/chmod +x "$5/bin/$name"; done',
  ]
  programs('path', ['mamba'], script.join('\n'))
  const { etcd } = await find()
  expect(readFileSync(etcd, 'utf8')).toContain('--override-channels -c conda-forge kubernetes-server=1.34')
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
