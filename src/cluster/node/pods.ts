import type { Client } from '../../client/api.ts'
import { Pod } from '../../kinds/core.ts'
import { timestamp } from '../../resource/conditions.ts'
import type { ObjectOf } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { NODE_NAME, type Step } from './objects.ts'
import { missingConfiguration, schedulingObstacle } from './obstacles.ts'
import { type Activity, type PodStatus, podStatus, summarize } from './pod-status.ts'
import { type Rule, rulesFor } from './rules.ts'

/** Reserved for documentation, so nothing is there. Endpoints refuse loopback addresses. */
const NETWORKS = ['192.0.2', '198.51.100', '203.0.113']
let addressesGiven = 0

/** What the scheduler or the kubelet would do next about a pod. It only reads: the caller decides whether to act. */
export async function podStep(client: Client, namespace: AnyObject, pod: ObjectOf<typeof Pod>): Promise<Step> {
  const { metadata, spec, status } = pod
  if (!spec || (spec.nodeName && spec.nodeName !== NODE_NAME)) return {}
  const images = [...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image)
  const rules = rulesFor(namespace, pod, images)
  if (!spec.nodeName) return schedule(client, pod, rules)

  const finished = status?.phase === 'Succeeded' || status?.phase === 'Failed'
  const finite = spec.restartPolicy !== 'Always'
  if (metadata.deletionTimestamp) {
    if (rules.some(({ effect }) => effect === 'terminating') && !namespace.metadata.deletionTimestamp) return {}
    // The Job controller counts a pod only once it has ended.
    if (finite && !finished) return report(client, pod, { state: 'exited', exitCode: 143 })
    if ('deletionGracePeriodSeconds' in metadata && metadata.deletionGracePeriodSeconds === 0) return {}
    return { act: () => client.delete(Pod, metadata, { uid: metadata.uid, gracePeriodSeconds: 0 }) }
  }
  if (finished) return {}

  const missing = status?.phase === 'Running' ? undefined : await missingConfiguration(client, pod)
  if (missing) return { ...report(client, pod, { state: 'waiting', ...missing }), blocked: true }
  const ordered = rules.map((rule) => activityUnder(rule, spec.restartPolicy)).find(Boolean)
  return report(client, pod, ordered ?? { state: finite ? 'exited' : 'ready' })
}

function activityUnder(rule: Rule, restartPolicy?: string): Activity | undefined {
  const { effect, message, exitCode = 1, reason = 'ImagePullBackOff' } = rule
  if (effect === 'unready') return { state: 'unready' }
  if (effect === 'wait') return { state: 'waiting', reason, message }
  if (effect === 'crash') return { state: restartPolicy === 'Never' ? 'exited' : 'crashing', exitCode, message }
  if (restartPolicy === 'Always') return undefined
  if (effect === 'fail') return { state: 'exited', exitCode, message }
  return effect === 'run' ? { state: 'ready' } : undefined
}

async function schedule(client: Client, pod: ObjectOf<typeof Pod>, rules: readonly Rule[]): Promise<Step> {
  const { metadata, spec, status } = pod
  if (metadata.deletionTimestamp || spec?.schedulerName !== 'default-scheduler' || spec.schedulingGates?.length)
    return {}
  const { name, namespace, uid } = metadata
  const held = rules.find(({ effect }) => effect === 'unschedulable')
  const message = held ? held.message || 'held by a rule on the namespace' : await schedulingObstacle(client, pod)
  if (!message) {
    const body = { apiVersion: 'v1', kind: 'Binding', metadata: { name, uid }, target: { name: NODE_NAME } }
    return { act: () => client.call({ verb: 'create', kind: Pod, name, namespace, subresource: 'binding', body }) }
  }
  if (status?.conditions?.some((condition) => condition.message === message)) return { blocked: true }
  const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }
  const conditions = [{ ...condition, lastTransitionTime: timestamp() }]
  return { blocked: true, act: () => writeStatus(client, pod, { conditions }) }
}

function report(client: Client, pod: ObjectOf<typeof Pod>, activity: Activity): Step {
  const status = podStatus(pod, activity)
  if (summarize(status) === summarize(pod.status)) return {}
  return {
    act() {
      const ip = pod.status?.podIP ?? nextAddress()
      return writeStatus(client, pod, { ...status, hostIP: '127.0.0.1', podIP: ip, podIPs: [{ ip }] })
    },
  }
}

function nextAddress(): string {
  const index = addressesGiven++
  return `${NETWORKS[Math.floor(index / 254) % NETWORKS.length]}.${(index % 254) + 1}`
}

function writeStatus(client: Client, { metadata }: ObjectOf<typeof Pod>, status: PodStatus): Promise<unknown> {
  const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status }
  return client.patch(Pod, metadata, patch, { subresource: 'status' })
}
