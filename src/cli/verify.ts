import { type Command, InvalidArgumentError } from 'commander'
import { findProject } from '../project/project.ts'
import type { VerifyOptions } from '../verify/verify.ts'
import { interruption, note, paint, print, progress } from './output.ts'
import { failsWith, projectOption, repeated, withExamples } from './program.ts'

interface Flags extends Pick<VerifyOptions, 'only' | 'seed' | 'sample' | 'exhaustive' | 'concurrency'> {
  readonly project?: string
  readonly timeout?: number
  readonly json?: boolean
}

export function register(program: Command): void {
  const command = program
    .command('verify')
    .summary("look for the operator's bugs by crashing and misleading it")
    .description(
      'Run the operator many times on a local cluster, from samples/ and the optional src/verify.ts, and compare ' +
        'disturbed runs with clean ones. Exits with 1 on a finding, and with 2 if it cannot run.',
    )
    .addOption(projectOption())
    .option(
      '--only <case>',
      'a check (crash, stale, quiet, repair, path, exit, copy, restore, orphan, convert) or a case; repeatable',
      repeated,
    )
    .option('--seed <n>', 'decides the edits, the delays and the sample (default: random)', atLeast(0))
    .option('--sample <n>', 'how many single faults to try, beside the combined runs (default: 6)', atLeast(0))
    .option('--exhaustive', 'try every fault alone, and every edit of every child')
    .option('--concurrency <n>', 'runs at once (default: three for each core)', atLeast(1))
    .option(
      '--timeout <seconds>',
      'how long a step may stay unsettled with nothing changing (default: 120)',
      atLeast(1),
    )
    .option('--json', 'print the report as JSON')
    .action(run)
  withExamples(failsWith(command, 2), 'setpoint verify', 'setpoint verify --only crash --exhaustive')
}

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d{1,15}$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number of at least ${least}.`)
    return Number(text)
  }
}

async function run({ json, timeout, ...flags }: Flags): Promise<void> {
  const project = findProject(flags.project)
  const signal = interruption()
  const [{ startCluster }, { attachCluster }, { verify }, { loadOperator }] = await Promise.all([
    import('../cluster/start.ts'),
    import('../testing/cluster.ts'),
    import('../verify/verify.ts'),
    import('../project/load.ts'),
  ])
  // A mistake in the source should not cost a cluster's start.
  const { name } = await loadOperator(project)
  const running = process.env.SETPOINT_TEST_KUBECONFIG
  let local: Awaited<ReturnType<typeof startCluster>> | undefined
  try {
    if (!running)
      local = await progress('Starting the local cluster', (onProgress) =>
        startCluster({ signal, onProgress, onNote: note }),
      )
    const cluster = await attachCluster(local?.kubeconfig ?? running ?? '')
    const report = await progress(`Verifying ${name}`, (update) => {
      update('clean runs')
      const onProgress = (done: number, total: number): void => update(`${done} of ${total} cases`)
      const verifying = verify({ ...flags, project, cluster, signal, onProgress, timeout: timeout && timeout * 1000 })
      return Promise.race([verifying, local?.failure ?? verifying])
    })
    const { text, ...data } = report
    print(json ? JSON.stringify(data, null, 2) : coloured(text))
    if (report.findings.length > 0) process.exitCode = 1
  } catch (error) {
    if (!signal.aborted) throw error
    process.exitCode = 130
  } finally {
    await local?.stop()
  }
}

function coloured(text: string): string {
  return text
    .replace(/^(FAIL|  - .*)/gm, (part) => paint('red', part))
    .replace(/^(ok|  \+ .*)/gm, (part) => paint('green', part))
    .replace(/^warning: .*/gm, (part) => paint('yellow', part))
    .replace(/^note: .*/gm, (part) => paint('dim', part))
}
