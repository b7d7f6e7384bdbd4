import { ConfigError } from '../resource/errors.ts'
import { resourceName, type Kind } from '../resource/kind.ts'
import { childName } from '../resource/names.ts'
import { isAdmission, type Admission } from './admission/admission.ts'
import { scaleReviewOf } from './admission/scale.ts'
import type { Webhook } from './webhook.ts'

/** On the certificate Secret: what the configurations are named after, when that is not the operator. */
export const INSTANCE_ANNOTATION = 'setpoint.dev/webhook-instance'

export function secretName(operator: string): string {
  return `${operator}-webhook-server-cert`
}

/** Admission and conversion have a Service each. Certificates name them, so neither name can change. */
export function serviceName(operator: string, type: Webhook['type']): string {
  return childName(operator, type === 'conversion' ? 'conversion-service' : 'webhook-service')
}

export function configurationName(instance: string, type: Admission['type']): string {
  return `${instance}-${type === 'mutator' ? 'mutating' : 'validating'}-webhook-configuration`
}

/** The name that the API server puts in its refusals. */
export function webhookName(operator: string, { name }: Admission): string {
  return `${name}.${operator}.setpoint.dev`
}

export function admissionPath({ type, name }: Admission): string {
  return `/${type === 'mutator' ? 'mutate' : 'validate'}/${name}`
}

export function conversionPath(kind: Kind): string {
  return `/convert/${resourceName(kind)}`
}

/** The validators, with their reviews of `scale`, or the mutators. Refuses two of one name. */
export function admissionsOf(webhooks: readonly Webhook[], type: Admission['type']): Admission[] {
  const admissions = webhooks.filter(isAdmission).filter((admission) => admission.type === type)
  const twin = admissions.find(({ name }, i) => admissions.findIndex((other) => other.name === name) !== i)
  if (twin) throw new ConfigError(`Two ${type}s are named "${twin.name}". Give one of them another \`name\`.`)
  return admissions.flatMap((admission) => [admission, ...scaleReviewOf(admission, webhooks)])
}
