/** The contenders that run on Node and measure themselves, and how each is built and started. */
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import { bundle } from '../src/cli/bundle.ts'
import type { Task } from './contenders/protocol.ts'
import type { Role } from './samples.ts'

export interface Contender {
  readonly name: string
  readonly role: Role
  /** What follows `node`. */
  args(task: Task): string[]
}

export interface Field {
  readonly nodeVersion: string
  readonly setpoint: Contender
  /** With the peer, if that is installed. */
  readonly all: readonly Contender[]
}

/** An operator's metrics and probes, on free ports of loopback. */
export const SERVER_FLAGS: readonly string[] = [
  '--metrics-bind-address=127.0.0.1:0',
  '--health-probe-bind-address=127.0.0.1:0',
]

/** Builds an operator as `setpoint build` does, and returns the file. */
export async function buildOperator(project: string, file: string): Promise<string> {
  await writeFile(file, await bundle(project))
  return file
}

export async function buildField(bench: string, scratch: string): Promise<Field> {
  const sources = join(bench, 'contenders')
  const operator = await buildOperator(join(sources, 'setpoint'), join(scratch, 'operator.mjs'))
  await build({
    entryPoints: [join(sources, 'client-node.js')],
    outdir: scratch,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
  })
  const nodeVersion = execFileSync('node', ['-p', 'process.versions.node'], { encoding: 'utf8' }).trim()
  const setpoint: Contender = {
    name: 'Setpoint',
    role: 'setpoint',
    args: ({ namespace }) => [operator, `--namespace=${namespace}`, ...SERVER_FLAGS],
  }
  const all = [setpoint]
  const manifest = join(bench, 'node_modules', '@kubernetes', 'client-node', 'package.json')
  if (existsSync(manifest)) {
    const { version } = JSON.parse(await readFile(manifest, 'utf8')) as { version: string }
    all.push({ name: `client-node ${version}`, role: 'reference', args: () => [join(scratch, 'client-node.js')] })
  }
  return { nodeVersion, setpoint, all }
}
