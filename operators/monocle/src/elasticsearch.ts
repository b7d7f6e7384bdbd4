import type { BodyOf, ObjectOf } from 'setpoint'
import type { NetworkPolicy, Pod, Service, StatefulSet } from 'setpoint/kinds'
import type { PodParts } from './backup/repository.ts'
import type { Spec } from './monocle.ts'
import { elasticUrlOf, labelsOf, namesOf } from './names.ts'
import { isPodReady, isUp, type Observed, type Pods } from './observe.ts'
import { environment, literal, pod, type PodSettings, serving } from './pod.ts'
import { claimTemplates } from './storage.ts'

export const DATA_PATH: string = '/usr/share/elasticsearch/data'

/** After a switch to an external Elasticsearch, the instance's own runs until the API has left it. */
export function runsElasticsearch(name: string, spec: Spec, observed: Observed): boolean {
  if (!spec.elasticsearch?.url) return true
  const exists =
    observed.elastic !== undefined || observed.pods.elastic.some(({ metadata }) => !metadata.ownerReferences)
  const variables = observed.api?.spec?.template.spec?.containers.flatMap(({ env = [] }) => env) ?? []
  return exists && !(isUp(observed.api) && variables.some(({ value }) => value === literal(elasticUrlOf(name, spec))))
}

/**
 * Fails if an index is red, or is read-only because the disk has passed the flood-stage watermark. The health endpoint
 * answers 200 in both cases. What it prints goes into the pod's Event.
 */
export function healthCheck(url: string): string[] {
  const get = (path: string): string => `$(curl -fsS --noproxy '*' --max-time 4 '${url}/${path}') || exit 1`
  const script = [
    `health=${get('_cat/health?h=status')}`,
    'case $health in *green* | *yellow*) ;; *) echo "An index is red."; exit 1 ;; esac',
    `blocks=${get('_all/_settings/index.blocks.read_only_allow_delete')}`,
    `case $blocks in *'"true"'*) echo "The disk is full, so the indexes are read-only."; exit 1 ;; esac`,
  ]
  return ['sh', '-c', script.join('\n')]
}

export interface ElasticSettings extends PodSettings {
  readonly repositories: PodParts
}

export function elasticStatefulSet(
  name: string,
  spec: Spec,
  observed: Pick<Observed, 'elastic' | 'claim'>,
  { repositories: { settings: paths, volumeMounts, ...parts }, ...settings }: ElasticSettings,
): BodyOf<typeof StatefulSet> {
  const names = namesOf(name)
  const labels = labelsOf(name, 'elastic')
  const heap = spec.elasticsearch?.heap || '512m'
  const container = {
    name: 'elasticsearch',
    env: environment({ 'discovery.type': 'single-node', ES_JAVA_OPTS: `-Xms${heap} -Xmx${heap}`, ...paths }),
    volumeMounts: [{ name: names.volume, mountPath: DATA_PATH }, ...volumeMounts],
    ...serving('/_cluster/health', 9200, 900),
    readinessProbe: { exec: { command: healthCheck('http://127.0.0.1:9200') }, periodSeconds: 10, timeoutSeconds: 10 },
  }
  // Elasticsearch needs as much again outside its heap.
  const requests = { cpu: '250m', memory: `${2 * Number.parseInt(heap)}${heap.endsWith('g') ? 'Gi' : 'Mi'}` }
  return {
    metadata: { labels },
    spec: {
      replicas: 1,
      serviceName: names.elastic,
      selector: { matchLabels: labels },
      template: pod(name, spec, {
        ...settings,
        ...parts,
        tier: 'elastic',
        options: spec.elasticsearch,
        container,
        requests,
      }),
      volumeClaimTemplates: claimTemplates(names.volume, spec, observed),
    },
  }
}

export function elasticService(name: string): BodyOf<typeof Service> {
  const labels = labelsOf(name, 'elastic')
  return {
    metadata: { labels },
    // One red index or a full disk makes the only node unready, and it should go on answering what it can.
    spec: {
      selector: labels,
      publishNotReadyAddresses: true,
      ports: [{ name: `${name}-elastic-port`, port: 9200, targetPort: 9200 }],
    },
  }
}

/** Elasticsearch has no authentication, so only this instance's pods may reach it. */
export function elasticPolicy(name: string): BodyOf<typeof NetworkPolicy> {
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

/** A StatefulSet never replaces a pod that is not ready, even when the new template would fix it. */
export function stuckPods(pods: Pods, set: ObjectOf<typeof StatefulSet> | undefined): ObjectOf<typeof Pod>[] {
  const { observedGeneration, updateRevision } = set?.status ?? {}
  // Pods that were read before this StatefulSet may be older than it, but their UIDs guard the deletion.
  if (!set || !updateRevision || observedGeneration !== set.metadata.generation) return []
  return pods.filter(
    (each) =>
      each.metadata.ownerReferences?.some(({ uid }) => uid === set.metadata.uid) &&
      each.metadata.labels?.['controller-revision-hash'] !== updateRevision &&
      !each.metadata.deletionTimestamp &&
      !isPodReady(each),
  )
}
