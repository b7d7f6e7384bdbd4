/** Installs parents with three children each, edits them steadily, and restarts over them. Each run has a new cluster. */
import { deepStrictEqual } from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import type { Client } from '../../src/client/api.ts'
import { connect } from '../../src/client/index.ts'
import { installCrds } from '../../src/cluster/install.ts'
import { type LocalCluster, startCluster } from '../../src/cluster/start.ts'
import { ConfigMap, Deployment, Service } from '../../src/kinds/index.ts'
import type { KubeObject } from '../../src/resource/object.ts'
import { crdOf } from '../../src/schema/crd.ts'
import { eventually } from '../../src/testing/eventually.ts'
import { auditFlags, countRequests } from '../audit.ts'
import { CONCURRENCY, now } from '../contenders/protocol.ts'
import { Website } from '../operators/setpoint/src/website.ts'
import { nameOf } from '../population.ts'
import { type Rival, RunningRival } from '../rivals.ts'
import type { Result, Setting, Sizes } from '../row.ts'
import { figure, interleave, percentile } from '../samples.ts'

const EDITS_A_SECOND = 25
const HARNESS = 'harness'
const SITE_LABEL = 'bench.setpoint.dev/site'
const namespace = 'default'
const COLUMNS = {
  rss: 'Peak RSS, MiB',
  cpu: 'CPU, s',
  requests: 'API requests',
  p99: 'Edit to child: p99, ms',
  restartWrites: 'Restart: writes',
  restartCpu: 'Restart: CPU, s',
  restartWall: 'Restart: until all are checked, s',
}

async function install(client: Client, count: number): Promise<void> {
  await pLimit(CONCURRENCY).map(Array(count).keys(), (i) => {
    const spec = { image: 'registry.example.com/web:1', replicas: 2, page: `<h1>Welcome to site ${i}</h1>` }
    return client.create(Website, { metadata: { name: nameOf(i), namespace }, spec }).then(() => {})
  })
}

/** Edits at a fixed rate, however the operator keeps up. Gives the milliseconds until each showed on its Deployment. */
async function editSteadily(client: Client, count: number, edits: number): Promise<number[]> {
  const [sent, waits] = [new Map<string, number>(), [] as number[]]
  let edited: Promise<unknown> | undefined
  const watch = async (): Promise<void> => {
    let known = 0
    for await (const event of client.watch(Deployment, { namespace, resourceVersion: '0' })) {
      // The watch begins with every Deployment, and no edit should wait behind those.
      if (event.type === 'ADDED' && ++known === count)
        edited = Promise.all(Array.from({ length: edits }, (_, i) => edit(i)))
      const image = (event.type === 'MODIFIED' && event.object.spec?.template.spec?.containers[0]?.image) || ''
      const at = sent.get(image)
      if (at !== undefined && sent.delete(image) && waits.push(now() - at) === edits) return
    }
    throw new Error('The watch of Deployments ended before the edits.')
  }
  const edit = async (i: number): Promise<void> => {
    await sleep((i * 1000) / EDITS_A_SECOND)
    const image = `registry.example.com/web:2.${i}`
    sent.set(image, now())
    await client.patch(Website, { name: nameOf(i), namespace }, { spec: { image } })
  }
  await watch()
  await edited
  return waits
}

function observed(client: Client): Promise<unknown> {
  const isObserved = async (): Promise<boolean> =>
    (await client.list(Website)).every(({ metadata, status }) => status?.observedGeneration === metadata.generation)
  return eventually(isObserved, { timeout: '5m' })
}

/** What the operator has left, without what differs between clusters and each library's own marks. */
async function outcome(client: Client): Promise<unknown> {
  const labels = { matchExpressions: [{ key: SITE_LABEL, operator: 'Exists' }] } as const
  const child = ({ metadata }: KubeObject, content: unknown): unknown => [
    metadata.labels?.[SITE_LABEL],
    metadata.ownerReferences?.map(({ kind, name, controller }) => ({ kind, name, controller })),
    content,
  ]
  return [
    (await client.list(ConfigMap, { labels })).map((each) => child(each, each.data)),
    (await client.list(Deployment, { labels })).map((each) => child(each, each.spec)),
    (await client.list(Service, { labels })).map((each) => child(each, { ...each.spec, clusterIP: 0, clusterIPs: 0 })),
    (await client.list(Website)).map(({ status }) => [
      status?.url,
      status?.observedGeneration,
      status?.conditions?.find(({ type }) => type === 'Ready')?.status,
    ]),
  ]
}

async function live(
  cluster: LocalCluster,
  client: Client,
  rival: Rival,
  { websites: count, edits }: Sizes,
): Promise<Record<keyof typeof COLUMNS, number>> {
  const start = (): RunningRival => new RunningRival(rival, cluster.kubeconfig, { kind: 'Website', namespace, count })
  const { all: before } = await countRequests(cluster, () => true)
  const requests = (): ReturnType<typeof countRequests> => countRequests(cluster, (agent) => agent !== HARNESS)
  const first = await start().run(async (running) => {
    await install(client, count)
    await running.checked()
    await observed(client)
    const waits = await editSteadily(client, count, edits)
    await observed(client)
    return { ...running.cost(), p99: percentile(waits, 99) }
  })
  const { all, writes } = await requests()
  const second = await start().run((running) => running.checked().then(() => running.cost()))
  const restart = {
    restartWrites: (await requests()).writes - writes,
    restartCpu: second.cpu,
    restartWall: second.wall,
  }
  return { rss: first.rss, cpu: first.cpu, p99: first.p99, requests: all - before, ...restart }
}

export async function websites({ rivals, sizes, scratch }: Setting): Promise<Result> {
  let expected: unknown
  const lines = await interleave(await rivals(), sizes.rounds, async (rival) => {
    const cluster = await startCluster({ controllers: false, node: false, apiServerFlags: await auditFlags(scratch) })
    const client = await connect({ kubeconfig: cluster.kubeconfig, userAgent: HARNESS })
    try {
      await installCrds(cluster.client, [crdOf([Website])])
      const measures = await live(cluster, client, rival, sizes)
      const left = await outcome(client)
      deepStrictEqual(left, (expected ??= left), `${rival.name} left other objects than the first to run.`)
      return measures
    } finally {
      await client.close()
      await cluster.stop()
    }
  })
  const title = `Install ${figure(sizes.websites)} parents of three children, edit ${figure(sizes.edits)}, and restart`
  return { title, columns: COLUMNS, lines }
}
