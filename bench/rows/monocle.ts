import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import type { Client } from '../../src/client/api.ts'
import type { LocalCluster } from '../../src/cluster/start.ts'
import { Deployment, Secret, Service } from '../../src/kinds/index.ts'
import { externalKind } from '../../src/resource/kind.ts'
import { isReady } from '../../src/resource/readiness.ts'
import { eventually } from '../../src/testing/eventually.ts'
import { peakRss } from '../contenders/peak-rss.ts'
import { buildOperator } from '../field.ts'
import type { Result, Setting, Sizes } from '../row.ts'
import { figure, interleave } from '../samples.ts'
import { MonocleOperator, startMonocleCluster, writeRequests } from './monocle-scene.ts'

const Monocle = externalKind({
  group: 'monocle.monocle.change-metrics.io',
  version: 'v1alpha1',
  kind: 'Monocle',
  plural: 'monocles',
  scope: 'Namespaced',
})
const SECRET_BYTES = 50_000
const COLUMNS = {
  rss: 'Peak RSS, MiB',
  installWrites: 'Writes to install',
  resyncWrites: 'Writes on a resync',
  restartWrites: 'Writes on a restart',
  unrepaired: 'Drift left',
}

type Measure = keyof typeof COLUMNS

function times(count: number, act: (i: number) => Promise<unknown>): Promise<unknown> {
  return Promise.all(Array.from({ length: count }, (_, i) => act(i)))
}

/** Changes a value, removes a field and deletes a child. Returns the way to count what is not yet put right. */
async function drift(client: Client, name: string): Promise<() => Promise<number>> {
  const [api, crawler] = [{ name: `${name}-api` }, { name: `${name}-crawler` }]
  const container = '/spec/template/spec/containers/0'
  const look = async (): Promise<string[]> => [
    JSON.stringify((await client.get(Deployment, api)).spec?.template.spec?.containers),
    JSON.stringify((await client.get(Deployment, crawler)).spec?.template.spec?.containers),
    JSON.stringify((await client.find(Service, api))?.spec?.ports),
  ]
  const wanted = await look()
  await client.patch(Deployment, api, [{ op: 'replace', path: `${container}/image`, value: 'drifted' }])
  await client.patch(Deployment, crawler, [{ op: 'remove', path: `${container}/env` }])
  await client.delete(Service, api)
  return async () => (await look()).filter((each, i) => each !== wanted[i]).length
}

async function live(
  cluster: LocalCluster,
  file: string,
  { monocles, secrets }: Sizes,
): Promise<Record<Measure, number>> {
  const { client } = cluster
  const data = { blob: randomBytes(SECRET_BYTES).toString('base64') }
  await times(secrets, (i) => client.create(Secret, { metadata: { name: `unrelated-${i}` }, data }))
  let operator = new MonocleOperator(file, cluster)
  let [rss, counted] = [0, 0]
  const stop = (): Promise<void> => {
    rss = Math.max(rss, peakRss(operator.pid))
    return operator.stop('SIGTERM')
  }
  const newWrites = async (): Promise<number> => -counted + (counted = await writeRequests(cluster))

  await times(monocles, (i) => client.create(Monocle, { metadata: { name: `monocle-${i}` } }))
  await eventually(async () => (await client.list(Monocle)).every(isReady), { timeout: '10m' })
  const reconciles = await operator.settled(monocles)
  const installWrites = await newWrites()

  // The operator needs no timed resync and has none, so an annotation makes it go over each.
  const annotations = { 'setpoint.dev/reconcile-at': 'now' }
  await times(monocles, (i) => client.patch(Monocle, { name: `monocle-${i}` }, { metadata: { annotations } }))
  await operator.settled(reconciles + monocles)
  const resyncWrites = await newWrites()

  await stop()
  operator = new MonocleOperator(file, cluster)
  await operator.settled(monocles)
  const restartWrites = await newWrites()

  await stop()
  const unrepaired = await drift(client, 'monocle-0')
  operator = new MonocleOperator(file, cluster)
  await operator.settled(monocles)
  await stop()
  return { rss, installWrites, resyncWrites, restartWrites, unrepaired: await unrepaired() }
}

export async function monocle({ root, scratch, sizes }: Setting): Promise<Result> {
  const project = join(root, 'operators', 'monocle')
  const file = await buildOperator(project, join(scratch, 'monocle.mjs'))
  const lines = await interleave([{ name: 'Monocle operator' }], sizes.rounds, async () => {
    const cluster = await startMonocleCluster(project, scratch)
    return live(cluster, file, sizes).finally(() => cluster.stop())
  })
  return {
    title: `${figure(sizes.monocles)} Monocles beside ${figure(sizes.secrets)} unrelated Secrets of ${SECRET_BYTES / 1000} KB`,
    columns: COLUMNS,
    lines,
  }
}
