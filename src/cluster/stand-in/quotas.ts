/**
 * Fills in what a ResourceQuota has used. The API server enforces it, and adds to the usage as it admits objects.
 * So a quota is counted again only when its limits change or something is given back: a count just after an
 * admission would miss the object, and give its share away twice.
 */
import { PersistentVolumeClaim, Pod, ResourceQuota, Service } from '../../kinds/core.ts'
import { equalJson, fieldOf } from '../../resource/json.ts'
import { resourceName, sameKind } from '../../resource/kind.ts'
import { parseQuantity } from '../../resource/quantity.ts'
import { type Controller, controllerFor, uidsOf, writeStatus } from './controller.ts'
import type { Objects } from './objects.ts'
import { hasEnded, type PodObject } from './pods.ts'

export const quotas: Controller = {
  ...controllerFor(ResourceQuota, {}, async (quota, context) => {
    const { hard = {}, scopes, scopeSelector } = quota.spec ?? {}
    if (scopes || scopeSelector) return
    const used = Object.keys(hard).map((name) => {
      return [name, format(name, usageOf(name, quota.metadata.namespace, context.objects))] as const
    })
    await writeStatus(context, ResourceQuota, quota, { hard, used: Object.fromEntries(used) })
  }),
  affected({ kind, object, old, deleted }, objects) {
    const { namespace, uid } = object.metadata
    if (sameKind(kind, ResourceQuota)) return equalJson(fieldOf(old, 'spec'), fieldOf(object, 'spec')) ? [] : [uid]
    const pod = sameKind(kind, Pod) ? objects.find(Pod, object.metadata) : undefined
    return namespace && (deleted || (pod && hasEnded(pod))) ? uidsOf(objects.list(ResourceQuota, namespace)) : []
  },
}

function usageOf(name: string, namespace: string, objects: Objects): number {
  const pods = objects.list(Pod, namespace).filter((pod) => !hasEnded(pod))
  if (name === 'pods') return pods.length
  const counted = objects.kinds.find((kind) => resourceName(kind) === name.replace(/^count\//, ''))
  if (counted) return objects.list(counted, namespace).length

  const services = objects.list(Service, namespace).map(({ spec }) => spec)
  if (name === 'services.loadbalancers') return services.filter((spec) => spec?.type === 'LoadBalancer').length
  if (name === 'services.nodeports')
    return services.flatMap((spec) => spec?.ports ?? []).filter((each) => each.nodePort).length

  const [, storageClass, ofClaims] =
    /^(?:(.+)\.storageclass\.storage\.k8s\.io\/)?(requests\.storage|persistentvolumeclaims)$/.exec(name) ?? []
  if (ofClaims) {
    const sizes = objects
      .list(PersistentVolumeClaim, namespace)
      .filter(({ spec }) => !storageClass || spec?.storageClassName === storageClass)
      .map(({ spec }) => parseQuantity(spec?.resources?.requests?.storage ?? 0))
    return ofClaims === 'requests.storage' ? sum(sizes) : sizes.length
  }
  const side = name.startsWith('limits.') ? 'limits' : 'requests'
  return sum(pods.map((pod) => podUsage(pod, side, name.replace(/^(limits|requests)\./, ''))))
}

/** Init containers run one at a time, and sidecars beside the rest. */
function podUsage({ spec }: PodObject, side: 'limits' | 'requests', resource: string): number {
  const { containers = [], initContainers = [] } = spec ?? {}
  const amount = ({ resources }: (typeof containers)[number]): number =>
    parseQuantity(resources?.[side]?.[resource] ?? 0)
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')
  return Math.max(sum([...containers, ...sidecars].map(amount)), ...initContainers.map(amount))
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0)
}

/** The server shortens it further, as `2048Ki` to `2Mi`. */
function format(name: string, value: number): string {
  if (/(memory|storage)$/.test(name) && value > 0 && value % 1024 === 0) return `${value / 1024}Ki`
  return Number.isInteger(value) ? String(value) : `${Math.round(value * 1000)}m`
}
