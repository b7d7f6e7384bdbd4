import { array, enum as oneOf, object, record, string, type ZodType } from 'zod'
import type { LabelSelector } from '../resource/selector.ts'
import { atomic, withRule } from './markers.ts'

const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?'

/**
 * The schema of a Kubernetes label selector. `list` takes its value as `labels`. An empty selector matches everything.
 *
 * @example
 * ```ts
 * const spec = z.object({ namespaceSelector: labelSelector().optional() })
 * ```
 */
export function labelSelector(): ZodType<LabelSelector, LabelSelector> {
  const key = string()
    .max(317)
    .regex(new RegExp(`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?${NAME}$`))
  const value = string()
    .max(63)
    .regex(new RegExp(`^(${NAME})?$`))
  const requirement = withRule(
    object({ key, operator: oneOf(['In', 'NotIn', 'Exists', 'DoesNotExist']), values: array(value).optional() }),
    {
      rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      message: 'In and NotIn need values, and Exists and DoesNotExist take none',
      fieldPath: '.values',
    },
  )
  const selector = object({
    matchLabels: record(key, value).optional(),
    matchExpressions: array(requirement).max(64).optional(),
  })
  return atomic(selector) as ZodType as ZodType<LabelSelector, LabelSelector>
}
