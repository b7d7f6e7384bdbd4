import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import issueTracker, { Issue } from 'issue-tracker'
import { eventually, testOperator } from 'setpoint/testing'
import { expect, onTestFinished, test } from 'vitest'

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))

test('serves issues through the store, and the process exits by itself after stop()', async () => {
  // The kit installs the operator; the example runs it, as that installation's ServiceAccount.
  const t = await testOperator(issueTracker, { start: false })
  onTestFinished(() => t.close())
  const outfile = path('../dist/server.js')
  await build({
    entryPoints: [path('server.ts')],
    bundle: true,
    platform: 'node',
    format: 'esm',
    external: ['setpoint', 'zod'],
    outfile,
  })
  const account = { name: 'issue-tracker-controller-manager', namespace: t.operatorNamespace }
  const KUBECONFIG = await t.cluster.kubeconfigFor(account)
  // The operator's own role does not let it create or delete issues, as the HTTP server does.
  const subject = `--serviceaccount=${account.namespace}:${account.name}`
  await t.cluster.kubectl([
    'create',
    'role',
    'editor',
    '-n',
    t.namespace,
    '--verb=*',
    `--resource=${Issue.plural}.${Issue.group}`,
  ])
  await t.cluster.kubectl(['create', 'rolebinding', 'editor', '-n', t.namespace, '--role=editor', subject])

  const env = { KUBECONFIG, NAMESPACE: t.namespace, PORT: '0', WEBHOOK_URL: 'https://127.0.0.1:0' }
  const child = spawn(process.execPath, [outfile], { env, stdio: ['ignore', 'pipe', 'pipe'] })
  onTestFinished(() => void child.kill('SIGKILL'))
  let log = ''
  child.stderr.on('data', (chunk) => (log += chunk))
  const exit = once(child, 'exit')
  const [line] = await Promise.race([once(child.stdout, 'data'), exit.then(() => Promise.reject(new Error(log)))])
  const url = String(line).trim()

  const put = (title) =>
    fetch(`${url}/a`, { method: 'PUT', body: JSON.stringify({ title, description: '', status: 'open' }) })
  expect((await put(' ')).status).toBe(403)
  expect((await put('First')).status).toBe(200)
  await eventually(async () => expect((await (await fetch(url)).json())[0].status.processedTimestamp).toBeDefined())
  expect((await fetch(`${url}/a`, { method: 'DELETE' })).status).toBe(200)
  await eventually(async () => (await fetch(`${url}/a`)).status === 404)

  child.kill('SIGTERM')
  // Shorter than any timer that the operator sets, so that one left behind is not simply waited out.
  await eventually(() => child.exitCode !== null, { timeout: '8s' })
  expect(await exit).toEqual([0, null])
})
