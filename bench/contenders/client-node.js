/** `@kubernetes/client-node` as in its own examples: `makeInformer`, and `CustomObjectsApi` with a merge patch. */
import { Agent } from 'node:https'
import * as k8s from '@kubernetes/client-node'
import { task } from './meter.ts'
import { GADGETS } from './protocol.ts'
import { workers } from './workers.ts'

const config = new k8s.KubeConfig()
config.loadFromDefault()
// It makes an agent for each request, and has no option to reuse one, so this private method is replaced.
let agent
config.createAgent = (_, options) => (agent ??= new Agent({ ...options, keepAlive: true }))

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
