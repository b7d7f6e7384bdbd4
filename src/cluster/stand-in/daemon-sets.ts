/** Keeps one pod of a DaemonSet on each node that it selects. The local cluster has one node, so nothing is paced. */
import { Node, Pod } from '../../kinds/core.ts'
import { DaemonSet } from '../../kinds/workloads.ts'
import { allowsNode } from '../node/obstacles.ts'
import {
  amountOf,
  childrenOf,
  claimChildren,
  type Controller,
  controllerFor,
  isTerminating,
  remove,
  writeStatus,
} from './controller.ts'
import { createPod, hasEnded, isAvailable, isReady, type PodObject, type Template, templateHash } from './pods.ts'

const REVISION = 'controller-revision-hash'

export const daemonSets: Controller = controllerFor(
  DaemonSet,
  { owns: [Pod], watches: [Node] },
  async (set, context) => {
    if (isTerminating(set)) return
    const { template, selector, updateStrategy, minReadySeconds } = set.spec ?? {}
    const hash = templateHash(template)
    const isUpdated = (pod: PodObject): boolean => pod.metadata.labels?.[REVISION] === hash
    const isUp = (pod: PodObject): boolean => isAvailable(context, pod, minReadySeconds)
    const nodes = context.objects
      .list(Node)
      .filter((node) => allowsNode(template?.spec, node))
      .map(({ metadata }) => metadata.name)
    const found = await claimChildren(context, { kind: DaemonSet, object: set }, Pod, selector)
    const surges = amountOf(updateStrategy?.rollingUpdate?.maxSurge, nodes.length, Math.ceil) > 0
    try {
      for (const pod of found) if (hasEnded(pod) || !nodes.includes(nodeOf(pod))) await remove(context, Pod, pod)
      for (const node of nodes) {
        const here = found.filter((pod) => nodeOf(pod) === node)
        const [updated, ...twins] = here.filter(isUpdated)
        const old = updateStrategy?.type === 'OnDelete' ? [] : here.filter((pod) => !isUpdated(pod))
        if (here.length === 0 || (surges && old.length > 0 && !updated))
          await createPod(context, set, pinned(template, node), { labels: { [REVISION]: hash } })
        const replaced = old.filter((pod) => !surges || !isUp(pod) || (updated && isUp(updated)))
        for (const pod of [...twins, ...replaced]) await remove(context, Pod, pod)
      }
    } finally {
      const all = childrenOf(context, set, Pod)
      const pods = nodes.flatMap((node) => all.find((pod) => nodeOf(pod) === node) ?? [])
      await writeStatus(context, DaemonSet, set, {
        observedGeneration: set.metadata.generation,
        desiredNumberScheduled: nodes.length,
        currentNumberScheduled: pods.length,
        updatedNumberScheduled: pods.filter(isUpdated).length,
        numberMisscheduled: all.filter((pod) => !nodes.includes(nodeOf(pod))).length,
        numberReady: pods.filter(isReady).length,
        numberAvailable: pods.filter(isUp).length,
        numberUnavailable: nodes.length - pods.filter(isUp).length,
      })
    }
  },
)

/** The pod still goes through the scheduler, which can hold it back. */
function pinned(template: Template | undefined, node: string): Template {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In' as const, values: [node] }] }]
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } }
  const spec = template?.spec
  return { ...template, spec: spec && { ...spec, affinity: { ...spec.affinity, nodeAffinity } } }
}

function nodeOf({ spec }: PodObject): string {
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms
  return spec?.nodeName ?? terms?.[0]?.matchFields?.[0]?.values?.[0] ?? ''
}
