/** Who competes, and how each is built and started. */
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import { bundle } from '../src/cli/bundle.ts'
import type { Task } from './contenders/protocol.ts'

export interface Contender {
  readonly name: string
  /** A `peer` is one as shipped. Only those count as the best peer. */
  readonly role: 'setpoint' | 'peer' | 'tuned peer' | 'floor'
  /** What follows `node`. */
  args(task: Task): string[]
}

export interface Field {
  readonly nodeVersion: string
  readonly setpoint: Contender
  readonly all: readonly Contender[]
  /** Peers that are not installed, or do not run on this Node. */
  readonly absent: readonly string[]
}

const PEERS = [
  { label: 'client-node', from: 'client-node-1', node: 20, args: ['client-node.js', 'client-node-1'] },
  { label: 'client-node', from: 'client-node-2', node: 22, args: ['client-node.js', 'client-node-2'] },
  { label: 'fluent-client', from: 'kubernetes-fluent-client', node: 22, args: ['fluent-client.js'] },
] as const

/** Builds an operator as `setpoint build` does, and returns the file. */
export async function buildOperator(project: string, file: string): Promise<string> {
  await writeFile(file, await bundle(project))
  return file
}

export async function buildField(bench: string, scratch: string): Promise<Field> {
  const sources = join(bench, 'contenders')
  const operator = await buildOperator(join(sources, 'setpoint'), join(scratch, 'operator.mjs'))
  await build({
    entryPoints: ['floor.ts', 'client-node.js', 'fluent-client.js'].map((file) => join(sources, file)),
    outdir: scratch,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
  })
  const nodeVersion = execFileSync('node', ['-p', 'process.versions.node'], { encoding: 'utf8' }).trim()
  const servers = ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0']
  const setpoint: Contender = {
    name: 'Setpoint',
    role: 'setpoint',
    args: ({ namespace }) => [operator, `--namespace=${namespace}`, ...servers],
  }
  const all = [setpoint]
  const absent: string[] = []
  for (const { label, from, node, args } of PEERS) {
    const manifest = join(bench, 'node_modules', from, 'package.json')
    if (!existsSync(manifest) || parseInt(nodeVersion) < node) {
      absent.push(from)
      continue
    }
    const name = `${label} ${(JSON.parse(await readFile(manifest, 'utf8')) as { version: string }).version}`
    const command = [join(scratch, args[0]), ...args.slice(1)]
    all.push({ name, role: 'peer', args: () => command })
    if (from === 'client-node-1')
      all.push({ name: `${name}, connection reused`, role: 'tuned peer', args: () => [...command, 'reused'] })
  }
  all.push({ name: 'Floor: bare node:http2', role: 'floor', args: () => [join(scratch, 'floor.js')] })
  return { nodeVersion, setpoint, all, absent }
}
