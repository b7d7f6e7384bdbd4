/** Follows docs/tutorial.md block by block. What stands in for a step that cannot run here is all in `standIns`. */
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { packTar } from 'modern-tar'
import { afterAll, expect, test } from 'vitest'
import { launch, put, read, succeed, tempFolder } from '../src/cli/fixtures/command.ts'
import { QUICK_NPM } from '../src/cli/fixtures/clone.ts'
import { reservePort } from '../src/cluster/port.ts'
import { startCluster } from '../src/cluster/start.ts'
import { Deployment } from '../src/kinds/index.ts'
import { OWN_ROOT } from '../src/project/project.ts'
import { attachCluster } from '../src/testing/cluster.ts'
import { eventually } from '../src/testing/eventually.ts'

const steps = read(OWN_ROOT, 'docs/tutorial.md')
  .split(/^## /m)
  .map((text) => ({
    title: text.slice(0, text.indexOf('\n')),
    text,
    blocks: [...text.matchAll(/^```(\w+)(?: fragment)? ?(.*)\n([^]*?)^```/gm)],
  }))
  .filter(({ blocks }) => blocks.length > 0)

const home = tempFolder()
const project = join(home, 'websites')
const registry = `127.0.0.1:${(await reservePort()).port}`
// Without scripts, since linking the checkout would compile it again under the other tests.
const env = { ...QUICK_NPM, npm_config_ignore_scripts: 'true', NO_COLOR: '1', KUBECONFIG: join(home, 'none') }
let cwd = OWN_ROOT
let output = ''
let dev, production
afterAll(() => production?.stop())

const standIns = [
  // The checkout is the clone, and is installed already.
  [/^npm install$/, (line) => (cwd === OWN_ROOT ? undefined : run(line))],
  [/^npx setpoint init \.\.\/websites$/, (line) => run(line.replace('../websites', `'${project}'`))],
  [/^cd \.\.\/websites$/, () => (cwd = project)],
  [/^npm run dev$/, startDev],
  [/^export KUBECONFIG=<the path/, async () => (env.KUBECONFIG = (await dev.says(/^export KUBECONFIG=(.+)\n/m))[1])],
  [/^npx setpoint build /, async (line) => run(`${line} --base ${await startRegistry()}`)],
  [/^export KUBECONFIG=<your/, async () => (env.KUBECONFIG = (production = await startCluster()).kubeconfig)],
  [/^kubectl apply -f samples/, (line) => runPushedOperator().then(() => run(line))],
]

async function run(line) {
  const { code, all } = await launch('sh', ['-c', line], { cwd, env }).done
  output += all
  expect(code, `${line}\n${all}`).toBe(Number(/# exits with (\d)$/.exec(line)?.[1] ?? 0))
}

async function startDev() {
  // In a group of its own, so that Ctrl-C reaches npm and its children as it does in a terminal.
  dev = launch('npm', ['run', 'dev'], { cwd, env, detached: true })
  dev.child.kill = (signal) => process.kill(-dev.child.pid, signal)
  await dev.says(/Site default\/example is Ready/)
}

async function startRegistry() {
  const base = `${registry}/base:1`
  launch('crane', ['registry', 'serve', '--address', registry])
  await eventually(() => fetch(`http://${registry}/v2/`))
  put(home, { 'base.tar': await packTar([{ header: { name: 'empty', size: 0 } }]) })
  await succeed('crane', ['append', '--oci-empty-base', '--new_layer', 'base.tar', '--new_tag', base], { cwd: home })
  return base
}

/** Does a kubelet's job: pulls the installed Deployment's image, and runs it with that pod's arguments and account. */
async function runPushedOperator() {
  const namespace = 'websites-system'
  const [{ spec }] = await production.client.list(Deployment, { namespace })
  const { serviceAccountName, containers } = spec.template.spec
  const [{ image, args }] = containers
  const root = join(home, 'root')
  mkdirSync(root)
  await succeed('crane', ['export', image, 'image.tar'], { cwd: root })
  await succeed('tar', ['-xf', 'image.tar'], { cwd: root })
  const [node, script] = JSON.parse(await succeed('crane', ['config', image])).config.Entrypoint

  const cluster = await attachCluster(production.kubeconfig)
  const kubeconfig = await cluster.kubeconfigFor({ name: serviceAccountName, namespace })
  await cluster.client.close()
  const noPorts = ['--metrics-bind-address=0', '--health-probe-bind-address=0']
  launch(node, [root + script, ...args, ...noPorts], { cwd: root, env: { KUBECONFIG: kubeconfig } })
}

async function runCommands(block) {
  output = ''
  for (const line of block.trim().replaceAll('registry.example.com', registry).split('\n'))
    await (standIns.find(([pattern]) => pattern.test(line))?.[1] ?? run)(line)
}

async function save(path, content) {
  dev?.forget()
  put(project, { [path]: content })
  await dev?.says(path.startsWith('samples/') ? /Applied Site/ : /Reloaded websites/)
}

function patched(text, diff) {
  for (const hunk of diff.split('@@\n')) {
    const side = (other) => hunk.replace(new RegExp(`^[${other}].*\\n`, 'gm'), '').replace(/^./gm, '')
    const parts = text.split(side('+'))
    expect(parts, `The place for:\n${hunk}`).toHaveLength(2)
    text = parts.join(side('-'))
  }
  return text
}

/** Each line was printed, by the last commands or by `dev`. `...` stands for any text. */
async function expectPrinted(block) {
  const literal = (text) => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replace(/ +/g, ' +')
  for (const line of block.trim().split('\n')) {
    // A reconcile lists every trigger that was waiting, so the brackets may hold others too.
    const parts = line.trim().split(/ *\.\.\. *|(?<=\[)|(?=\])/)
    const pattern = new RegExp(parts.map(literal).join('.*'))
    await eventually(() => expect(output + (dev?.seen.all ?? '')).toMatch(pattern))
  }
}

async function expectStuckInInspector() {
  const [, inspector] = /^Inspector of websites: (\S+)/m.exec(dev.seen.all)
  const objects = async () => (await fetch(new URL('/api/objects', inspector))).json()
  await eventually(async () =>
    expect((await objects()).rows).toMatchObject([{ key: 'default/example', state: 'not ready' }]),
  )
}

async function follow({ text, blocks }) {
  for (const [, language, path, block] of blocks) {
    if (language === 'sh') await runCommands(block)
    else if (language === 'text') await expectPrinted(block)
    else await save(path, language === 'diff' ? patched(read(project, path), block) : block)

    if (block.includes('Ready=false')) await expectStuckInInspector()
  }
  if (text.includes('stop `dev` with Ctrl-C')) {
    await dev.stop('SIGINT')
    dev = undefined
  }
  if (blocks.some(([, , path]) => path.endsWith('.ts'))) await run('node_modules/.bin/tsc')
}

let failed = false
test.for(steps)('$title', { timeout: 600_000 }, async (step, { skip }) => {
  skip(failed, 'An earlier step failed.')
  failed = true
  await follow(step)
  failed = false
})
