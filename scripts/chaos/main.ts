import { randomInt } from 'node:crypto'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Command, InvalidArgumentError } from 'commander'
import { ConfigError } from '../../src/resource/errors.ts'
import { STEADY } from './fleet.ts'
import { type ChaosOptions, type ChaosReport, runChaos } from './run.ts'

/** A shorter run is all warm-up, so its usage is shown and not judged. */
const LONG_RUN = 300

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.')
  return Number(text)
}

/** Runs `npm run chaos`, and gives its exit code. */
export async function main(argv: readonly string[]): Promise<number> {
  const { keep, ...options } = new Command('npm run chaos --')
    .description('Run three sharded replicas through faults, on a local cluster of their own.')
    .option('--seed <number>', 'decides the faults and the edits', positive, randomInt(1, 1e6))
    .option('--duration <seconds>', 'how long faults keep coming', positive, 600)
    .option('--interval <seconds>', 'from one fault to the next', positive, 10)
    .option('--objects <number>', 'objects to keep', positive, 500)
    .option('--rate <number>', 'edits a second', positive, 10)
    .option('--keep', 'keep the journal and the logs of a run that passes')
    .parse(argv, { from: 'user' })
    .opts<Omit<ChaosOptions, 'folder' | 'say'> & { keep?: boolean }>()
  const folder = await mkdtemp(join(tmpdir(), 'setpoint-chaos-'))
  console.log(`Seed ${options.seed}.`)
  const failures = await runChaos({ ...options, folder, say: console.log }).then(
    (report) => summarize(report, options.duration >= LONG_RUN),
    (error: unknown) => {
      if (error instanceof ConfigError) return [error.message]
      throw error
    },
  )

  for (const failure of failures.slice(0, 30)) console.log(`FAILED: ${failure}`)
  if (failures.length > 30) console.log(`...and ${failures.length - 30} more.`)
  if (failures.length === 0) console.log('Passed: every object converged, no delete was missed, no forbidden overlap.')
  if (failures.length > 0 || keep) console.log(`The journal and the replicas' logs are in ${folder}.`)
  else await rm(folder, { recursive: true })
  return Math.min(failures.length, 1)
}

function summarize(report: ChaosReport, judgeUsage: boolean): string[] {
  const { faults, edits, deletes, handlerRuns, overlapsInPauses, trends, failures } = report
  console.log(`\n${faults.length} faults, ${edits} edits, ${deletes} deletes, ${handlerRuns} handler runs.`)
  console.log(`${overlapsInPauses} overlaps with a replica that was paused past its Lease.`)
  console.log(`\nReplica ${STEADY}, median of each quarter${judgeUsage ? '' : ' (too short a run to judge)'}:`)
  for (const { measure, quarters } of trends) {
    const bytes = measure === 'heap' || measure === 'rss'
    const cells = quarters.map((value) => (bytes ? (value / 2 ** 20).toFixed(1) : String(value)).padStart(8))
    console.log(`  ${`${measure}${bytes ? ', MiB' : ''}`.padEnd(12)}${cells.join('')}`)
  }
  console.log()
  const growing = judgeUsage ? trends.filter(({ flat }) => !flat) : []
  return [...failures, ...growing.map(({ measure }) => `Replica ${STEADY} kept growing in ${measure}.`)]
}
