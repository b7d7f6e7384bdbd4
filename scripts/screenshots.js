/** `npm run screenshots`: retakes the pictures in the docs, from the operators and the app that `npm start` runs. */
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { chromium } from 'playwright-core'
import { findProgram, pathFolders } from '../dist/cluster/tool-cache.js'
import { eventually } from '../dist/testing/eventually.js'
import { root } from './bootstrap.js'
import { toolsPath } from './tools.mjs'

const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
  .map((name) => findProgram(name, pathFolders(process.env)))
  .find(Boolean)
if (!executablePath) throw new Error('Cannot take screenshots: put chromium or google-chrome on PATH.')

const env = { ...process.env, PATH: await toolsPath({ tools: ['kubectl'] }), NO_COLOR: '1' }
const quiet = ['gpu', 'background-networking', 'component-update', 'sync'].map((each) => `--disable-${each}`)
const browser = await chromium.launch({ executablePath, args: quiet })
const start = spawn(process.execPath, [join(root, 'scripts/start.js')], { env, stdio: ['ignore', 'pipe', 'inherit'] })
const ended = once(start, 'exit')
let output = ''
start.stdout.setEncoding('utf8').on('data', (text) => (output += text))

/** The first group of a line that `npm start` prints. */
async function printed(pattern) {
  await eventually(() => start.exitCode !== null || pattern.test(output), { timeout: '5m' })
  if (start.exitCode !== null) throw new Error(`npm start ended early:\n${output}`)
  return pattern.exec(output)[1]
}

async function kubectl(line, input) {
  const kubeconfig = await printed(/^export KUBECONFIG=(.+)\n/m)
  const running = promisify(execFile)('kubectl', [`--kubeconfig=${kubeconfig}`, ...line.split(' ')], { env })
  running.child.stdin.end(input && JSON.stringify(input))
  await running
}

const untilReady = (name) => kubectl(`wait monocle ${name} --for=condition=Ready --timeout=2m`)

/** Opens a page, lets `prepare` bring it into the state to show, and saves the top of it. */
async function shoot(file, url, { height, colorScheme = 'light' }, prepare) {
  const page = await browser.newPage({ viewport: { width: 1280, height }, colorScheme })
  await page.goto(url)
  await prepare(page)
  await page.screenshot({ path: join(root, file) })
  await page.close()
  console.log(file)
}

async function refusedTitle(page) {
  await page.getByRole('listitem').nth(2).waitFor()
  await page.getByLabel('Description').fill('It takes ten seconds to find a closed issue.')
  await page.getByRole('button', { name: 'Create issue' }).click()
  await page.locator('[aria-invalid=true]').waitFor()
}

async function editedSecret(page) {
  await untilReady('monocle-sample')
  await kubectl('patch secret monocle-sample-api -p {"stringData":{"GITHUB_TOKEN":"an-example-token"}}')
  await page.locator('.cause[open]', { hasText: 'GITHUB_TOKEN' }).waitFor()
  for (const name of ['api', 'crawler']) await kubectl(`rollout status deployment monocle-sample-${name}`)
  await untilReady('monocle-sample')
  await page.reload()
  await page.locator('.cause[open]').waitFor()
}

async function objectsInTrouble(page) {
  const apiVersion = 'monocle.monocle.change-metrics.io/v1alpha1'
  await kubectl('create service clusterip mobile-api --tcp=80')
  for (const name of ['mobile', 'platform', 'archive'])
    await kubectl('create -f -', { apiVersion, kind: 'Monocle', metadata: { name }, spec: {} })
  await untilReady('platform archive')
  await kubectl('annotate monocle archive setpoint.dev/paused=true')
  for (let round = 0; round < 3; round++) {
    await kubectl('scale deployment platform-api --replicas=0')
    await kubectl('wait deployment platform-api --for=jsonpath={.spec.replicas}=1')
  }
  await page.locator('tbody tr', { hasText: 'fight' }).getByText('ready', { exact: true }).first().waitFor()
}

async function movingGauge(page) {
  const apiVersion = 'issuetrackerproject.ext.grafana.com/v1'
  for (let index = 0; index < 6; index++) {
    const spec = { title: `Example ${index}`, description: 'Made for a picture.', status: 'open' }
    await kubectl('create -f -', { apiVersion, kind: 'Issue', metadata: { name: `example-${index}` }, spec })
    // The pauses spread the changes over the chart's time axis.
    await sleep(4000)
    if (index % 2 === 0) continue
    await kubectl(`patch issue example-${index - 1} --type=merge -p {"spec":{"status":"closed"}}`)
    await sleep(4000)
  }
  await page.getByText('status=closed').waitFor()
}

try {
  const app = await printed(/^Issue tracker: (\S+)\n/m)
  const monocle = await printed(/^Inspector of monocle\S*: (\S+)\n/m)
  const tracker = await printed(/^Inspector of issue-tracker: (\S+)\n/m)
  const sample = `${monocle}#controller=monocle&key=default/monocle-sample`
  await shoot('operators/issue-tracker/app/screenshot.png', app, { height: 520 }, refusedTitle)
  await shoot('docs/inspector-metrics.png', tracker, { height: 732 }, async (page) => {
    await page.getByRole('link', { name: 'Metrics' }).click()
    await movingGauge(page)
  })
  await shoot('docs/inspector.png', sample, { height: 760 }, editedSecret)
  await shoot('docs/inspector-list.png', monocle, { height: 640, colorScheme: 'dark' }, objectsInTrouble)
} finally {
  start.kill('SIGINT')
  await Promise.all([ended, browser.close()])
}
