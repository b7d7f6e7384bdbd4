/** Says in each PodDisruptionBudget how many pods may be evicted. The API server refuses evictions until it has. */
import { Pod } from '../../kinds/core.ts'
import { Deployment, PodDisruptionBudget, ReplicaSet, StatefulSet } from '../../kinds/workloads.ts'
import { fieldOf } from '../../resource/json.ts'
import type { KubeObject } from '../../resource/object.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import { amountOf, type Controller, controllerFor, controllerOf, isTerminating, writeStatus } from './controller.ts'
import type { Objects } from './objects.ts'
import { isReady } from './pods.ts'

/** How long a pod whose eviction was granted counts as gone, if it is not deleted after all. */
const EVICTION_TIMEOUT = 120_000

export const disruptionBudgets: Controller = controllerFor(
  PodDisruptionBudget,
  { watches: [Pod, Deployment, ReplicaSet, StatefulSet] },
  async (budget, context) => {
    const { selector, minAvailable, maxUnavailable } = budget.spec ?? {}
    const pods = context.objects
      .list(Pod, budget.metadata.namespace)
      .filter(({ metadata }) => selector && matchesLabels(requirementsOf(selector), metadata.labels))
    const staying = pods.filter((pod) => !isTerminating(pod))
    const evicted = Object.entries(budget.status?.disruptedPods ?? {}).filter(
      ([name, time]) =>
        staying.some(({ metadata }) => metadata.name === name) && !context.hasCome(Date.parse(time) + EVICTION_TIMEOUT),
    )
    const healthy = staying.filter((pod) => isReady(pod) && !evicted.some(([name]) => name === pod.metadata.name))
    const workloads = new Set(pods.map((pod) => workloadOf(pod, context.objects)))
    const scale = [...workloads].reduce(
      (total, each) => total + (Number(fieldOf(fieldOf(each, 'spec'), 'replicas')) || 0),
      0,
    )
    const expectedPods = typeof minAvailable === 'number' ? pods.length : scale
    const desiredHealthy =
      maxUnavailable === undefined
        ? amountOf(minAvailable, expectedPods, Math.ceil)
        : Math.max(expectedPods - amountOf(maxUnavailable, expectedPods, Math.ceil), 0)
    await writeStatus(context, PodDisruptionBudget, budget, {
      observedGeneration: budget.metadata.generation,
      expectedPods,
      desiredHealthy,
      currentHealthy: healthy.length,
      disruptionsAllowed: expectedPods > 0 ? Math.max(healthy.length - desiredHealthy, 0) : 0,
      disruptedPods: Object.fromEntries(evicted),
    })
  },
)

/** The object that says how many of this pod there should be. */
function workloadOf(pod: KubeObject, objects: Objects): KubeObject | undefined {
  const ownerOf = (object: KubeObject): KubeObject | undefined =>
    objects.withUid(controllerOf(object)?.uid ?? '')?.object
  const owner = ownerOf(pod)
  const above = owner && ownerOf(owner)
  return above?.kind === 'Deployment' ? above : owner
}
