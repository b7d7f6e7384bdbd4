/**
 * One operator, written on Setpoint, controller-runtime and kube-rs, and measured from outside through `/proc`.
 *
 * Each reads `BENCH_NAMESPACE`, `BENCH_KIND` and `BENCH_COUNT`. It runs the controller of that kind, and says so on
 * standard error once that many objects have been reconciled.
 */
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { findProgram, pathFolders } from '../src/cluster/tool-cache.ts'
import { Child } from './child.ts'
import { peakRss } from './contenders/peak-rss.ts'
import { now } from './contenders/protocol.ts'
import { buildOperator, SERVER_FLAGS } from './field.ts'
import type { Role } from './samples.ts'

export interface Rival {
  readonly name: string
  readonly role: Role
  command(namespace: string): readonly [string, ...string[]]
}

export interface Work {
  readonly kind: 'Website' | 'Gadget'
  readonly namespace: string
  readonly count: number
}

/** With `alone`, or where its compiler is missing, a rival is left out. */
export async function buildRivals(bench: string, scratch: string, alone: boolean): Promise<Rival[]> {
  const [sources, built] = [join(bench, 'operators'), join(bench, 'dist')]
  const operator = await buildOperator(join(sources, 'setpoint'), join(scratch, 'websites.mjs'))
  const rivals: Rival[] = [
    {
      name: 'Setpoint',
      role: 'setpoint',
      command: (where) => ['node', operator, `--namespace=${where}`, ...SERVER_FLAGS],
    },
  ]
  const add = (name: string, role: Role, program: string, compiler: string, args: string[]): void => {
    if (!findProgram(compiler, pathFolders(process.env))) return console.error(`Left out ${name}: no ${compiler}.`)
    execFileSync(compiler, args, { cwd: join(sources, name), stdio: ['ignore', 2, 2] })
    rivals.push({ name, role, command: () => [program] })
  }
  if (alone) return rivals
  const [go, cargo] = [join(built, 'controller-runtime'), join(built, 'cargo')]
  add('controller-runtime', 'reference', go, 'go', ['build', '-o', go, '.'])
  add('kube-rs', 'limit', join(cargo, 'release', 'bench'), 'cargo', ['build', '--release', '--target-dir', cargo])
  return rivals
}

export class RunningRival extends Child {
  constructor(rival: Rival, kubeconfig: string, { kind, namespace, count }: Work) {
    const [program, ...args] = rival.command(namespace)
    super(program, args, {
      KUBECONFIG: kubeconfig,
      BENCH_KIND: kind,
      BENCH_NAMESPACE: namespace,
      BENCH_COUNT: String(count),
    })
  }

  async checked(): Promise<void> {
    await this.until('check of every object', () => /All are checked/.exec(this.output))
  }

  /** Since its start: peak RSS in MiB, and seconds of CPU and of wall time. */
  cost(): Record<'rss' | 'cpu' | 'wall', number> {
    // After the name come the state and ten other fields, then user and system time in hundredths of a second.
    const [user, system] = readFileSync(`/proc/${this.pid}/stat`, 'utf8')
      .replace(/^.*\) /, '')
      .split(' ')
      .slice(11)
    return { rss: peakRss(this.pid), cpu: (Number(user) + Number(system)) / 100, wall: (now() - this.startedAt) / 1000 }
  }

  /** Stops it once `measure` is over. */
  run<T>(measure: (running: this) => Promise<T>): Promise<T> {
    return measure(this).finally(() => this.stop())
  }
}
