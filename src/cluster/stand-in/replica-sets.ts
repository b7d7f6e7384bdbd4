import { Pod } from '../../kinds/core.ts'
import { ReplicaSet } from '../../kinds/workloads.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import {
  childrenOf,
  claimChildren,
  type Controller,
  controllerFor,
  isTerminating,
  remove,
  setCondition,
  trueCondition,
  writeStatus,
} from './controller.ts'
import { createPod, isActive, isAvailable, isReady, leastUsefulFirst, refusalOf } from './pods.ts'

/** So that a very large set still reports its status, and notices a change of its spec. */
const BURST = 100

export const replicaSets: Controller = controllerFor(ReplicaSet, { owns: [Pod] }, async (set, context) => {
  const { replicas = 1, selector, template, minReadySeconds } = set.spec ?? {}
  const found = (await claimChildren(context, { kind: ReplicaSet, object: set }, Pod, selector)).filter(isActive)
  let conditions = set.status?.conditions
  try {
    if (isTerminating(set)) return
    for (const pod of leastUsefulFirst(found).slice(0, Math.max(found.length - replicas, 0)))
      await remove(context, Pod, pod)
    for (let count = found.length; count < Math.min(replicas, found.length + BURST); count++)
      await createPod(context, set, template)
    conditions = conditions?.filter(({ type }) => type !== 'ReplicaFailure')
  } catch (error) {
    // Each refusal names another pod. Keeping the first stops our own status write from causing the next attempt.
    if (found.length < replicas && !trueCondition(conditions, 'ReplicaFailure')) {
      const failure = { type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message: refusalOf(error) }
      conditions = setCondition(conditions, failure)
    }
    throw error
  } finally {
    const pods = childrenOf(context, set, Pod).filter(isActive)
    const labels = requirementsOf(template?.metadata?.labels)
    await writeStatus(context, ReplicaSet, set, {
      observedGeneration: set.metadata.generation,
      replicas: pods.length,
      fullyLabeledReplicas: pods.filter(({ metadata }) => matchesLabels(labels, metadata.labels)).length,
      readyReplicas: pods.filter(isReady).length,
      availableReplicas: pods.filter((pod) => isAvailable(context, pod, minReadySeconds)).length,
      conditions,
    })
  }
})
