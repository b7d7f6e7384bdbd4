/**
 * What the simulated node is told to do in a namespace. Each rule is one annotation on the Namespace, so any
 * process can add or remove one atomically, and the node reads them afresh before each step.
 */
import { isJsonObject } from '../../resource/json.ts'
import type { AnyObject } from '../../resource/object.ts'
import { type Labels, matchesLabels, requirementsOf } from '../../resource/selector.ts'

export const RULE_PREFIX = 'node.setpoint.dev/'

const EFFECTS = ['unready', 'crash', 'wait', 'unschedulable', 'terminating', 'run', 'fail', 'pending'] as const

export type Effect = (typeof EFFECTS)[number]

/** Which pods or claims are meant. All given fields must match, so `{}` means all in the namespace. */
export interface NodeTarget {
  /** The name of a claim, of a pod, or of the pod's Deployment, StatefulSet, DaemonSet or Job. */
  readonly name?: string
  readonly labels?: Labels
  /** The image of any of a pod's containers. */
  readonly image?: string
}

export interface Rule extends NodeTarget {
  readonly effect: Effect
  /** For `wait`. */
  readonly reason?: string
  readonly message?: string
  /** For `crash` and `fail`. */
  readonly exitCode?: number
}

/** The rules that apply to an object, the last key first. Text that is no rule is passed over. */
export function rulesFor(namespace: AnyObject, object: AnyObject, images: readonly unknown[] = []): Rule[] {
  return Object.entries(namespace.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(RULE_PREFIX))
    .sort(([a], [b]) => (a < b ? 1 : -1))
    .flatMap(([, text]) => {
      try {
        const rule = parseRule(text)
        return rule && matchesTarget(rule, object, images) ? [rule] : []
      } catch {
        return []
      }
    })
}

function parseRule(text: string): Rule | undefined {
  const rule: unknown = JSON.parse(text)
  return isJsonObject(rule) && EFFECTS.some((effect) => effect === rule.effect) ? (rule as unknown as Rule) : undefined
}

export function matchesTarget(
  { name, labels, image }: NodeTarget,
  { metadata }: AnyObject,
  images: readonly unknown[],
): boolean {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller)?.name
  const deployment = owner?.replace(`-${metadata.labels?.['pod-template-hash']}`, '')
  return (
    [undefined, metadata.name, owner, deployment].includes(name) &&
    (image === undefined || images.includes(image)) &&
    matchesLabels(requirementsOf(labels), metadata.labels)
  )
}
