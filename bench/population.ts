/** The objects that contenders work on: one made through the API server, then copied in etcd under other names. */
import { randomUUID } from 'node:crypto'
import type { LocalCluster } from '../src/cluster/start.ts'
import type { KubeObject } from '../src/resource/object.ts'
import { eventually } from '../src/testing/eventually.ts'
import { Gadget } from './contenders/setpoint/src/gadget.ts'
import { putAll } from './etcd.ts'

/** Stands for an object's number, so that its name, labels, image, host and settings are its own. */
const N = 'nnnnnn'
const NAME = `item-${N}`
const labels = { 'app.kubernetes.io/name': 'storefront', 'app.kubernetes.io/instance': NAME, tier: 'web' }
const image = `registry.example.com/shop/storefront:2.4.${N}`
const resources = { requests: { cpu: '100m', memory: '128Mi' }, limits: { cpu: '1', memory: '512Mi' } }
const env = [
  { name: 'DATABASE_URL', value: `postgres://db-${N}.shop.svc:5432/storefront` },
  { name: 'CACHE_URL', value: `redis://cache-${N}.shop.svc:6379` },
  { name: 'LOG_LEVEL', value: 'info' },
]

function numbered(text: string, i: number): string {
  return text.replaceAll(N, String(i).padStart(N.length, '0'))
}

export function nameOf(i: number): string {
  return numbered(NAME, i)
}

/** Replaces `model` with `count` copies. Returns the bytes of one. */
async function multiply(cluster: LocalCluster, model: KubeObject, count: number): Promise<number> {
  const { client, folder } = cluster
  const { namespace, uid } = model.metadata
  const text = JSON.stringify({ ...model, metadata: { ...model.metadata, resourceVersion: undefined } })
  const prefix = `/registry/${Gadget.group}/${Gadget.plural}/${namespace}`
  await client.delete(Gadget, model.metadata)
  await putAll(folder, count, (i) => [`${prefix}/${nameOf(i)}`, numbered(text, i).replace(uid, randomUUID())])
  // A watch is served from the API server's own cache, so this returns once the server has digested them all.
  const last = { name: nameOf(count - 1), namespace }
  const watching = { namespace, fields: `metadata.name=${last.name}`, resourceVersion: '0' }
  await eventually(
    async () => {
      for await (const _ of client.watch(Gadget, watching)) return true
      return false
    },
    { timeout: '5m' },
  )
  return JSON.stringify(await client.get(Gadget, last)).length
}

/** Gadgets that are settled, so that a reconcile of one has nothing to write. */
export async function addGadgets(cluster: LocalCluster, namespace: string, count: number): Promise<number> {
  const { client } = cluster
  const ports = [
    { name: 'http', port: 8080 },
    { name: 'metrics', port: 9090 },
  ]
  const storage = { size: '10Gi', className: 'standard' }
  const spec = { image, host: `${NAME}.shop.example.com`, replicas: 2, env, ports, resources, storage }
  const { metadata } = await client.apply(Gadget, { metadata: { name: NAME, namespace, labels }, spec })
  const ready = { type: 'Ready', status: 'True', reason: 'Reconciled', message: '', observedGeneration: 1 } as const
  const conditions = [{ ...ready, lastTransitionTime: new Date().toISOString().replace(/\.\d+/, '') }]
  const status = { stamp: 0, observedGeneration: 1, conditions }
  const options = { subresource: 'status', fieldManager: 'bench' }
  return multiply(cluster, await client.patch(Gadget, metadata, { status }, options), count)
}
