/** How the workload controllers make and judge pods. */
import { isApiError } from '../../client/errors.ts'
import { Event, Pod } from '../../kinds/core.ts'
import { timestamp } from '../../resource/conditions.ts'
import { messageOf } from '../../resource/errors.ts'
import { hashJson } from '../../resource/json.ts'
import type { DraftOf } from '../../resource/kind.ts'
import type { KubeObject, MetadataInput } from '../../resource/object.ts'
import { type Context, isTerminating, referenceTo, trueCondition } from './controller.ts'

export type PodObject = DraftOf<typeof Pod>

export interface Template {
  readonly metadata?: Pick<MetadataInput, 'labels' | 'annotations' | 'finalizers'>
  readonly spec?: PodObject['spec']
}

export function hasEnded({ status }: PodObject): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed'
}

export function isActive(pod: PodObject): boolean {
  return !hasEnded(pod) && !isTerminating(pod)
}

export function isReady({ status }: PodObject): boolean {
  return trueCondition(status?.conditions, 'Ready') !== undefined
}

export function isAvailable({ hasCome }: Context, { status }: PodObject, minReadySeconds: number = 0): boolean {
  const ready = trueCondition(status?.conditions, 'Ready')
  if (!ready) return false
  return minReadySeconds === 0 || hasCome(Date.parse(ready.lastTransitionTime ?? '') + minReadySeconds * 1000)
}

/** The order in which pods are given up: the least advanced first, and of those the newest. `pods` is oldest first. */
export function leastUsefulFirst(pods: readonly PodObject[]): PodObject[] {
  const rank = (pod: PodObject): number =>
    [pod.spec?.nodeName, pod.status?.phase === 'Running', isReady(pod)].filter(Boolean).length
  return pods.toReversed().sort((a, b) => rank(a) - rank(b))
}

/** As long as Kubernetes' own hashes, so that the names which hold it reach the same limits. */
export function templateHash(template: Template | undefined): string {
  return hashJson(template ?? {}).slice(0, 10)
}

/** Creates a pod from a template, with `extra` on top. A refusal is also recorded in an Event on the owner. */
export async function createPod(
  { client }: Context,
  owner: KubeObject,
  template: Template | undefined,
  { name, generateName = `${owner.metadata.name}-`, ...extra }: MetadataInput = {},
): Promise<void> {
  const { namespace } = owner.metadata
  const { labels, annotations, finalizers = [] } = template?.metadata ?? {}
  const metadata = {
    name,
    generateName,
    namespace,
    labels: { ...labels, ...extra.labels },
    annotations: { ...annotations, ...extra.annotations },
    finalizers: [...finalizers, ...(extra.finalizers ?? [])],
    ownerReferences: [referenceTo(owner)],
  }
  try {
    await client.create(Pod, { metadata, spec: template?.spec })
  } catch (error) {
    const { apiVersion, kind, uid } = referenceTo(owner)
    // Named after its cause, so that retries add no more of them.
    const event = {
      metadata: { name: `${uid}.${hashJson(refusalOf(error).replace(/"[^"]*"/, '')).slice(0, 16)}`, namespace },
      involvedObject: { apiVersion, kind, uid, namespace, name: owner.metadata.name },
      source: { component: `${kind.toLowerCase()}-controller` },
      type: 'Warning',
      reason: 'FailedCreate',
      message: `Error creating: ${refusalOf(error)}`,
      count: 1,
      firstTimestamp: timestamp(),
      lastTimestamp: timestamp(),
    }
    if (isApiError(error)) await client.create(Event, event).catch(() => {})
    throw error
  }
}

/** The server's own words. */
export function refusalOf(error: unknown): string {
  return (isApiError(error) && error.status.message) || messageOf(error)
}
