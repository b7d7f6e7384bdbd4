/** What Velero makes of a backed-up object before it creates it again. */
import { cloneJson, fieldOf, isJsonObject } from '../resource/json.ts'
import type { KubeObject } from '../resource/object.ts'

const JOB_UID_LABELS = ['controller-uid', 'batch.kubernetes.io/controller-uid']

/** Velero does not restore one. */
export function isFinishedJob(object: KubeObject): boolean {
  return object.apiVersion === 'batch/v1' && fieldOf(fieldOf(object, 'status'), 'completionTime') !== undefined
}

function drop(object: unknown, path: readonly string[], ...keys: string[]): void {
  const owner = path.reduce((value, key) => fieldOf(value, key), object)
  for (const each of Array.isArray(owner) ? owner : [owner])
    if (isJsonObject(each)) for (const key of keys) Reflect.deleteProperty(each, key)
}

export function restorable(saved: KubeObject): object {
  const { name, namespace, labels, annotations, finalizers } = saved.metadata
  const metadata = { name, namespace, labels, annotations, finalizers }
  const object = cloneJson({ ...saved, metadata, status: undefined })
  switch (`${saved.apiVersion} ${saved.kind}`) {
    case 'v1 Service':
      if (fieldOf(fieldOf(object, 'spec'), 'clusterIP') !== 'None') drop(object, ['spec'], 'clusterIP', 'clusterIPs')
      drop(object, ['spec'], 'healthCheckNodePort')
      drop(object, ['spec', 'ports'], 'nodePort')
      break
    case 'v1 PersistentVolumeClaim':
      drop(object, ['spec'], 'volumeName')
      drop(
        object,
        ['metadata', 'annotations'],
        'pv.kubernetes.io/bind-completed',
        'pv.kubernetes.io/bound-by-controller',
      )
      break
    case 'v1 Pod':
      drop(object, ['spec'], 'nodeName')
      break
    case 'batch/v1 Job':
      drop(object, ['metadata', 'labels'], ...JOB_UID_LABELS)
      drop(object, ['spec', 'selector', 'matchLabels'], ...JOB_UID_LABELS)
      drop(object, ['spec', 'template', 'metadata', 'labels'], ...JOB_UID_LABELS)
  }
  return object
}
