/** Gets a fresh clone ready to run. Plain JavaScript, because nothing is installed yet. */
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('..', import.meta.url))

export function fail(message) {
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
    : spawnSync('npm', args, { ...options, shell: process.platform === 'win32' })
  if (signal) process.exit(130)
  if (status !== 0) fail(`\`npm ${args.join(' ')}\` failed.`)
}

function changedAt(path) {
  return statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0
}

/** Installs the packages if they are missing or older than the lockfile, and compiles. */
export function bootstrap() {
  const [major, minor] = process.versions.node.split('.').map(Number)
  if (!(major >= 24 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19)))
    fail(`Setpoint needs Node 20.19, 22.12, or 24 or later, and this is ${process.version}.`)

  if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json'))
    npm('Installing packages', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund')
  npm('Compiling', 'run', '--silent', 'compile')
}
