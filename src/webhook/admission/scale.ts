/**
 * Has a validator review `kubectl scale` and autoscalers, which would otherwise set any count that it refuses in an edit.
 *
 * Such a request holds a `Scale` and not the object, so selectors and conditions cannot be applied to it. It therefore
 * gets a webhook of its own, which reads the object and presents the request as an edit of its replica count.
 */
import { resourceName } from '../../resource/kind.ts'
import { isConversion } from '../conversion/conversion.ts'
import type { Webhook } from '../webhook.ts'
import type { Admission } from './admission.ts'

/** The further webhook that a validator needs, if any. Only the API server can evaluate an author's own conditions. */
export function scaleReviewOf(admission: Admission, webhooks: readonly Webhook[]): Admission[] {
  const { type, kind, name, operations = ['UPDATE'], matchConditions = {} } = admission
  if (type !== 'validator' || !operations.includes('UPDATE') || Object.keys(matchConditions).length > 0) return []
  const scaled = [kind, ...webhooks.filter(isConversion).flatMap((each) => [each.kind, each.lower])].find(
    (version) => version.definition?.scale && resourceName(version) === resourceName(kind),
  )
  // An author's names have no dot, so this one is free.
  return scaled ? [{ ...admission, name: `scale.${name}`, scaled, operations: ['UPDATE'], matchConditions: {} }] : []
}
