/** Why a real scheduler or kubelet would not run a pod. These are an operator's own mistakes, so they must show. */
import type { Client } from '../../client/api.ts'
import { ConfigMap, Node, PersistentVolumeClaim, type Pod, Secret } from '../../kinds/core.ts'
import { fieldOf } from '../../resource/json.ts'
import type { ObjectOf } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import { NODE_NAME } from './objects.ts'

/** Whether a pod's node selector and required node affinity allow a node. */
export function allowsNode(spec: ObjectOf<typeof Pod>['spec'], { metadata: { name, labels } }: AnyObject): boolean {
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms
  const allowed = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchesLabels(matchExpressions, labels) && matchesLabels(matchFields, { 'metadata.name': name }),
  )
  return allowed !== false && matchesLabels(requirementsOf(spec?.nodeSelector), labels)
}

/** Why the pod cannot be bound to the node, if it cannot. */
export async function schedulingObstacle(client: Client, pod: ObjectOf<typeof Pod>): Promise<string | undefined> {
  const { nodeSelector, affinity, volumes = [] } = pod.spec ?? {}
  if ((nodeSelector || affinity?.nodeAffinity) && !allowsNode(pod.spec, await client.get(Node, { name: NODE_NAME })))
    return `node "${NODE_NAME}" lacks the labels that the pod's node selector or affinity asks for`
  for (const volume of volumes) {
    const name = volume.ephemeral ? `${pod.metadata.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName
    if (!name) continue
    const claim = await client.find(PersistentVolumeClaim, { name, namespace: pod.metadata.namespace })
    if (claim?.status?.phase !== 'Bound') return `persistentvolumeclaim "${name}" ${claim ? 'not bound' : 'not found'}`
  }
  return undefined
}

interface Reference {
  readonly name?: string
  readonly optional?: boolean
  readonly key?: string
  readonly items?: readonly { readonly key: string }[]
}

/** The first Secret, ConfigMap or key that the pod needs and that is absent. */
export async function missingConfiguration(
  client: Client,
  { metadata: { namespace }, spec }: ObjectOf<typeof Pod>,
): Promise<{ reason: string; message: string } | undefined> {
  const { volumes = [], initContainers = [], containers = [] } = spec ?? {}
  type Source = { secret?: Reference; configMap?: Reference }
  const mounted = volumes.flatMap(({ secret, configMap, projected }): Source[] => [
    { secret: secret && { ...secret, name: secret.secretName }, configMap },
    ...(projected?.sources ?? []),
  ])
  const environment = [...initContainers, ...containers].flatMap(({ env = [], envFrom = [] }): Source[] => [
    ...envFrom.map(({ secretRef, configMapRef }) => ({ secret: secretRef, configMap: configMapRef })),
    ...env.map(({ valueFrom }) => ({ secret: valueFrom?.secretKeyRef, configMap: valueFrom?.configMapKeyRef })),
  ])
  for (const source of [...mounted, ...environment]) {
    const { name, optional, key, items = [] } = source.secret ?? source.configMap ?? {}
    // Every pod mounts the cluster's own certificate, which is no concern of its author.
    if (!name || optional || name === 'kube-root-ca.crt') continue
    const kind = source.secret ? Secret : ConfigMap
    const object = await client.find(kind, { name, namespace })
    const absent = [...(key ? [key] : []), ...items.map((item) => item.key)].find(
      (each) => (fieldOf(object?.data, each) ?? fieldOf(fieldOf(object, 'binaryData'), each)) === undefined,
    )
    if (object && absent === undefined) continue
    return {
      reason: mounted.includes(source) ? 'ContainerCreating' : 'CreateContainerConfigError',
      message: `${kind.kind.toLowerCase()} "${name}" ${object ? `has no key "${absent}"` : 'not found'}`,
    }
  }
  return undefined
}
