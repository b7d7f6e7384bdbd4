import { type BodyOf, isReady, type ObjectOf } from 'setpoint'
import type { NetworkPolicy, Pod, Service, StatefulSet } from 'setpoint/kinds'
import type { Instance } from './instance.ts'
import { labelsOf } from './names.ts'
import { environment, literal, pod, serving } from './pod.ts'
import { claimTemplates } from './storage.ts'
import { isPodReady } from './survey.ts'

export const DATA_PATH: string = '/usr/share/elasticsearch/data'

/** After a switch to an external Elasticsearch, the instance's own runs until the API has left it. */
export function runsElasticsearch({ spec, found, elasticUrl }: Instance): boolean {
  if (!spec.elasticsearch?.url) return true
  const exists = found.elastic !== undefined || found.pods.elastic.some(({ metadata }) => !metadata.ownerReferences)
  const variables = found.api?.spec?.template.spec?.containers.flatMap(({ env = [] }) => env) ?? []
  return exists && !(isReady(found.api) && variables.some(({ value }) => value === literal(elasticUrl)))
}

export function elasticStatefulSet(instance: Instance): BodyOf<typeof StatefulSet> {
  const { name, names, spec, images } = instance
  const labels = labelsOf(name, 'elastic')
  const heap = spec.elasticsearch?.heap || '512m'
  const container = {
    name: 'elasticsearch',
    image: images.elasticsearch,
    env: environment({ 'discovery.type': 'single-node', ES_JAVA_OPTS: `-Xms${heap} -Xmx${heap}` }),
    volumeMounts: [{ name: names.volume, mountPath: DATA_PATH }],
    ...serving('/_cluster/health', 9200, 900),
  }
  // Elasticsearch needs as much again outside its heap.
  const requests = { cpu: '250m', memory: `${2 * Number.parseInt(heap)}${heap.endsWith('g') ? 'Gi' : 'Mi'}` }
  return {
    metadata: { labels },
    spec: {
      replicas: 1,
      serviceName: names.elastic,
      selector: { matchLabels: labels },
      template: pod(instance, { tier: 'elastic', placement: spec.elasticsearch, container, requests }),
      volumeClaimTemplates: claimTemplates(instance),
    },
  }
}

export function elasticService({ name }: Instance): BodyOf<typeof Service> {
  const labels = labelsOf(name, 'elastic')
  return {
    metadata: { labels },
    spec: { selector: labels, ports: [{ name: `${name}-elastic-port`, port: 9200, targetPort: 9200 }] },
  }
}

/** Elasticsearch has no authentication, so only this instance's pods may reach it. */
export function elasticPolicy({ name }: Instance): BodyOf<typeof NetworkPolicy> {
  const labels = labelsOf(name, 'elastic')
  return {
    metadata: { labels },
    spec: {
      podSelector: { matchLabels: labels },
      policyTypes: ['Ingress'],
      ingress: [{ from: [{ podSelector: { matchLabels: labelsOf(name) } }], ports: [{ protocol: 'TCP', port: 9200 }] }],
    },
  }
}

/** A StatefulSet never replaces a pod that is not ready, even when the new template would mend it. */
export function stuckPods({ found }: Instance, set: ObjectOf<typeof StatefulSet>): ObjectOf<typeof Pod>[] {
  const { observedGeneration, updateRevision } = set.status ?? {}
  // Pods that were read before this StatefulSet may be older than it, but their UIDs guard the deletion.
  if (!updateRevision || observedGeneration !== set.metadata.generation) return []
  return found.pods.elastic.filter(
    (each) =>
      each.metadata.ownerReferences?.some(({ uid }) => uid === set.metadata.uid) &&
      each.metadata.labels?.['controller-revision-hash'] !== updateRevision &&
      !each.metadata.deletionTimestamp &&
      !isPodReady(each),
  )
}
