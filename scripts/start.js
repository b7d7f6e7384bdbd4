/**
 * `npm start`: installs and compiles what a fresh clone lacks, then runs every operator in operators/ under
 * `setpoint dev` on one local cluster. Plain JavaScript, because nothing is installed yet.
 */
import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('..', import.meta.url))

function fail(message) {
  console.error(`error: ${message}`)
  process.exit(1)
}

function npm(doing, ...args) {
  console.error(`${doing}...`)
  // Under npm, its own script runs on every platform with no shell.
  const cli = process.env.npm_execpath?.endsWith('npm-cli.js') ? process.env.npm_execpath : undefined
  const options = { cwd: root, stdio: ['ignore', 2, 2] }
  const { status, signal } = cli
    ? spawnSync(process.execPath, [cli, ...args], options)
    : spawnSync('npm', args, options)
  if (signal) process.exit(130)
  if (status !== 0) fail(`\`npm ${args.join(' ')}\` failed.`)
}

function changedAt(path) {
  return statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0
}

const [major, minor] = process.versions.node.split('.').map(Number)
if (major < 20 || (major === 20 && minor < 19))
  fail(`Setpoint needs Node 20.19 or later, and this is ${process.version}.`)

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json'))
  npm('Installing packages', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund')
npm('Compiling', 'run', '--silent', 'compile')

const projects = readdirSync(join(root, 'operators'))
  .map((name) => join(root, 'operators', name))
  .filter((folder) => existsSync(join(folder, 'src', 'operator.ts')))
process.argv.splice(2, 0, 'dev', ...projects.flatMap((folder) => ['--project', folder]))
await import('../bin/setpoint.js')
