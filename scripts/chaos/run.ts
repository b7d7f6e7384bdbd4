import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type LocalCluster, startCluster } from '../../src/cluster/start.ts'
import { ConfigMap } from '../../src/kinds/core.ts'
import { type ItemKind, itemKind } from '../../src/operator/fixtures/availability/item.ts'
import { type Entry, overlaps, readJournal } from '../../src/operator/fixtures/availability/journal.ts'
import { bundleOperator } from '../../src/operator/fixtures/availability/replica.ts'
import { messageOf } from '../../src/resource/errors.ts'
import { attachCluster } from '../../src/testing/cluster.ts'
import { Editor } from './edits.ts'
import { type Fault, FAULTS, Fleet } from './fleet.ts'
import { Random } from './random.ts'
import { forbiddenOverlaps, missedDeletes, type Trend, trends, unconverged } from './verdict.ts'

export interface ChaosOptions {
  readonly seed: number
  /** Seconds of faults. */
  readonly duration: number
  /** Seconds from one fault to the next. */
  readonly interval: number
  readonly objects: number
  /** Edits a second. */
  readonly rate: number
  /** Receives the journal and the replicas' logs. */
  readonly folder: string
  readonly say: (line: string) => void
}

export interface ChaosReport {
  readonly failures: readonly string[]
  readonly faults: readonly Fault[]
  readonly edits: number
  readonly deletes: number
  readonly handlerRuns: number
  readonly overlapsInPauses: number
  readonly trends: readonly Trend[]
}

const SHARDS = 12
const CONVERGENCE_TIMEOUT = 180_000
const Item: ItemKind = itemKind('chaos.test')

export async function runChaos(options: ChaosOptions): Promise<ChaosReport> {
  const { seed, duration, interval, objects, rate, folder, say } = options
  const journal = join(folder, 'journal.jsonl')
  await writeFile(journal, '')
  const bundle = await bundleOperator(join(folder, 'operator.mjs'))
  const cluster = await startCluster({ controllers: false, node: false })
  const admin = await attachCluster(cluster.kubeconfig)
  const namespace = 'default'
  const args = ['--leader-elect', `--shards=${SHARDS}`]
  const fleet = new Fleet(cluster, { bundle, journal, group: Item.group, namespace, args })
  const editor = new Editor(cluster.client, Item, namespace, objects, new Random(seed, 'edits'))
  const converge = async (): Promise<string[]> => {
    for (const deadline = performance.now() + CONVERGENCE_TIMEOUT; ; await sleep(1000)) {
      const left = await outstanding(cluster, fleet, editor, readJournal(journal)).catch((error) => [messageOf(error)])
      if (left.length === 0 || fleet.failures.length > 0 || performance.now() > deadline) return left
    }
  }

  try {
    await admin.installCrds(Item)
    await Promise.all([fleet.start(), editor.createAll()])
    const failures = await converge()
    const faults: Fault[] = []
    if (failures.length === 0) {
      say(`${objects} objects have converged on 3 replicas with ${SHARDS} slots.`)
      const random = new Random(seed, 'faults')
      const inflictAll = async (): Promise<void> => {
        // Dealt like cards, so that even a short run meets every kind.
        for (let deck: Fault[] = []; faults.length * interval < duration; await sleep(interval * 1000)) {
          if (deck.length === 0) deck = random.shuffled(FAULTS)
          const fault = deck.pop() ?? 'cut'
          say(`${String(faults.length * interval).padStart(5)} s  ${fault}: ${fleet.inflict(fault, random)}`)
          faults.push(fault)
        }
        await fleet.calm()
      }
      const over = new AbortController()
      await Promise.all([editor.run(rate, over.signal), inflictAll().finally(() => over.abort())])
      failures.push(...(await converge()))
    }
    const entries = readJournal(journal)
    return {
      failures: [
        ...fleet.failures,
        ...failures,
        ...missedDeletes(editor.names, entries),
        ...forbiddenOverlaps(entries),
      ],
      faults,
      edits: editor.edits,
      deletes: editor.deletes,
      handlerRuns: entries.filter(({ event }) => event === 'start').length,
      overlapsInPauses: overlaps(entries).filter(({ paused }) => paused).length,
      trends: trends(entries),
    }
  } finally {
    await fleet.close()
    await admin.client.close()
    await cluster.stop()
    await Promise.all(fleet.all.map(({ name, output }) => writeFile(join(folder, `${name}.log`), output)))
  }
}

/** What is still to happen before the objects are converged and the replicas are ready and evenly loaded. */
async function outstanding(
  { client }: LocalCluster,
  fleet: Fleet,
  editor: Editor,
  entries: Entry[],
): Promise<string[]> {
  const selection = { namespace: 'default' }
  const children = new Map((await client.list(ConfigMap, selection)).map(({ metadata, data }) => [metadata.name, data]))
  const outcomes = (await client.list(Item, selection)).map(({ metadata: { name }, spec, status }) => ({
    name,
    wanted: spec.value,
    status: status?.value,
    child: children.get(name)?.value,
  }))
  const problems = unconverged(editor.names, outcomes, entries)
  if (children.size !== outcomes.length) problems.push(`${outcomes.length} objects have ${children.size} children.`)
  let counted = 0
  for (const replica of fleet.current) {
    const [unready, held] = [await replica.unready(), await replica.metric('setpoint_shard_slots_held')]
    if (unready) problems.push(`Replica ${replica.name} is not ready: ${unready}`)
    if (held !== SHARDS / 3) problems.push(`Replica ${replica.name} holds ${held} slots.`)
    counted += await replica.metric('items')
  }
  if (counted !== outcomes.length) problems.push(`The replicas count ${counted} of ${outcomes.length} objects.`)
  return problems
}
