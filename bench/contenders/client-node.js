/** `@kubernetes/client-node` as in its own examples: `makeInformer`, and `CustomObjectsApi` with a merge patch. */
import { Agent } from 'node:https'
import { task } from './meter.ts'
import { GADGETS } from './protocol.ts'
import { workers } from './workers.ts'

const [name, connections] = process.argv.slice(2)
const k8s = await import(name)
const config = new k8s.KubeConfig()
config.loadFromDefault()
if (connections === 'reused') {
  // 1.x has no option for this: it makes an agent for each request, through this private method.
  let agent
  config.createAgent = (_, options) => (agent ??= new Agent({ ...options, keepAlive: true }))
}

const { group, version, plural } = GADGETS
const { namespace } = task
const api = config.makeApiClient(k8s.CustomObjectsApi)
const merge = k8s.setHeaderOptions('Content-Type', k8s.PatchStrategy.MergePatch)
const handle = workers((name, status) =>
  api.patchNamespacedCustomObjectStatus({ group, version, namespace, plural, name, body: { status } }, merge),
)
const informer = k8s.makeInformer(config, `/apis/${group}/${version}/namespaces/${namespace}/${plural}`, () =>
  api.listNamespacedCustomObject({ group, version, namespace, plural }),
)
informer.on('add', handle)
informer.on('update', handle)
informer.on('error', () => setTimeout(() => void informer.start(), 5000))
await informer.start()
