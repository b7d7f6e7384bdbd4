import { execFileSync } from 'node:child_process'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { findBinaries } from '../src/cluster/binaries.ts'
import { ConfigError, messageOf } from '../src/resource/errors.ts'
import { Arena } from './arena.ts'
import { chart } from './chart.ts'
import { buildField } from './field.ts'
import { markdown, type Recorded } from './report.ts'
import { buildRivals, type Rival } from './rivals.ts'
import type { Row, Sizes } from './row.ts'
import { cache } from './rows/cache.ts'
import { client } from './rows/client.ts'
import { failover } from './rows/failover.ts'
import { monocle } from './rows/monocle.ts'
import { shards } from './rows/shards.ts'
import { websites } from './rows/websites.ts'

/** In the order that they run. What fills the API server comes late, because that slows it for good. */
const ROWS: Readonly<Record<string, Row>> = {
  websites,
  monocle,
  cache: cache('objects'),
  client,
  shards,
  'large-cache': cache('manyObjects'),
  failover,
}
const SHOWN = ['websites', 'cache', 'large-cache', 'shards', 'failover', 'monocle', 'client']
const FULL: Sizes = {
  rounds: 3,
  objects: 10_000,
  manyObjects: 100_000,
  websites: 3000,
  edits: 1000,
  monocles: 100,
  secrets: 1000,
  shards: [1, 4],
  signals: ['SIGTERM', 'SIGKILL'],
  window: 4000,
}
const TINY: Sizes = {
  rounds: 1,
  objects: 50,
  manyObjects: 60,
  websites: 10,
  edits: 5,
  monocles: 1,
  secrets: 2,
  shards: [1, 2],
  signals: ['SIGTERM'],
  window: 500,
}
const USAGE = `Usage: npm run bench -- [row...] [options]

Rows: ${SHOWN.join(', ')}. Default: all.

  --rounds <n>    Runs of each contender. Default ${FULL.rounds}
  --out <folder>  Keeps results.json and chart.svg. A row replaces its own last result. Default bench/dist
  --docs          Also put the kept results in docs/performance.md
  --report        Measure nothing, and show the kept results
  --tiny          A quick check that it all works, on this Node and without Go or Rust`

function readArguments(args: string[]): { rows: string[]; sizes: Sizes; out?: string; docs?: boolean; help?: boolean } {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const
  const options = { rounds: text, out: text, docs: flag, report: flag, tiny: flag, help: flag }
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
    const unknown = positionals.find((row) => !SHOWN.includes(row))
    if (unknown !== undefined) throw new Error(`There is no row "${unknown}".`)
    const sizes = values.tiny ? TINY : FULL
    const rounds = Number(values.rounds ?? sizes.rounds)
    if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a whole number from 1.')
    if (values.tiny && values.docs) throw new Error('The figures of a tiny run mean nothing, so --docs refuses them.')
    const rows = Object.keys(ROWS).filter((row) => positionals.length === 0 || positionals.includes(row))
    const out = values.out ?? (values.tiny ? 'bench/dist/tiny' : undefined)
    return { ...values, out, rows: values.report ? [] : rows, sizes: { ...sizes, rounds } }
  } catch (error) {
    throw new ConfigError(`${messageOf(error)}\n\n${USAGE}`)
  }
}

async function describeMachine(node: string): Promise<string> {
  const { apiServer, etcd } = await findBinaries({})
  const version = (program: string): string | undefined =>
    /\d+\.\d+\.\d+/.exec(execFileSync(program, ['--version'], { encoding: 'utf8' }))?.[0]
  const hardware = `${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB`
  return `Node ${node}, Kubernetes ${version(apiServer)} and etcd ${version(etcd)}, all on one Linux machine with ${hardware}.`
}

async function* measure(
  rows: string[],
  sizes: Sizes,
  root: string,
  scratch: string,
): AsyncGenerator<[string, Recorded]> {
  if (rows.length === 0) return
  if (process.platform !== 'linux') throw new ConfigError('The benchmark reads /proc, so it runs only on Linux.')
  const field = await buildField(join(root, 'bench'), scratch)
  const machine = await describeMachine(field.nodeVersion)
  let arena: Promise<Arena> | undefined
  let built: Promise<Rival[]> | undefined
  const rivals = (): Promise<Rival[]> =>
    (built ??= buildRivals(join(root, 'bench'), scratch, sizes.objects === TINY.objects))
  try {
    for (const [name, row] of Object.entries(ROWS).filter(([each]) => rows.includes(each))) {
      console.error(`${name}, at ${Math.round(process.uptime())} s`)
      const [before = NaN] = loadavg()
      const result = await row({ root, scratch, sizes, field, rivals, arena: () => (arena ??= Arena.start()) })
      yield [name, { ...result, machine, rounds: sizes.rounds, load: [before, loadavg()[0] ?? NaN] }]
    }
  } finally {
    await (await arena)?.cluster.stop()
  }
}

async function run(args: string[], root: string, scratch: string): Promise<void> {
  const { rows, sizes, out = 'bench/dist', docs, help } = readArguments(args)
  if (help) return console.log(USAGE)
  const folder = resolve(root, out)
  const file = join(folder, 'results.json')
  await mkdir(folder, { recursive: true })
  const kept = JSON.parse(await readFile(file, 'utf8').catch(() => '{}')) as Record<string, Recorded | undefined>
  for await (const [name, result] of measure(rows, sizes, root, scratch))
    await writeFile(file, JSON.stringify(Object.assign(kept, { [name]: result })))
  const report = (names: string[]): string => markdown(names.flatMap((name) => kept[name] ?? []))
  await writeFile(join(folder, 'chart.svg'), chart(kept))
  console.log(`\n${report(SHOWN.filter((name) => rows.length === 0 || rows.includes(name)))}`)
  console.error(`\nThe results and the chart are in ${folder}.`)
  if (!docs) return
  const missing = SHOWN.filter((name) => !kept[name])
  if (missing.length > 0)
    throw new ConfigError(`The docs need every row. Run: npm run bench -- ${missing.join(' ')} --docs`)
  const page = join(root, 'docs', 'performance.md')
  const figures = /(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)/s
  await writeFile(
    page,
    (await readFile(page, 'utf8')).replace(figures, () => `\n${report(SHOWN)}\n\n`),
  )
  await writeFile(join(root, 'docs', 'performance.svg'), chart(kept))
}

/** Returns the exit code. */
export async function main(args: string[], root: string, scratch: string): Promise<number> {
  try {
    await run(args, root, scratch)
    return 0
  } catch (error) {
    console.error(error instanceof ConfigError ? error.message : error)
    return 1
  }
}
