/**
 * A ClusterServiceVersion's `webhookdefinitions`. They hold no namespace selector and no match condition. The operator
 * applies those that it can by itself, and a webhook that would be unsafe without the others is refused.
 */
import type { OperatorDeclaration } from '../../operator/declaration.ts'
import { ConfigError } from '../../resource/errors.ts'
import { omit } from '../../resource/json.ts'
import { resourceName } from '../../resource/kind.ts'
import { childName } from '../../resource/names.ts'
import type { Admission } from '../../webhook/admission/admission.ts'
import { isSelectedByNamespace } from '../../webhook/admission/filter.ts'
import { entryOf } from '../../webhook/configuration.ts'
import { groupVersions } from '../../webhook/conversion/conversion.ts'
import { WEBHOOK_PORT } from '../../webhook/manifests.ts'
import { admissionPath, admissionsOf, conversionPath } from '../../webhook/names.ts'
import { webhookInstall } from '../manifest.ts'

/** The port of the Service that OLM makes. */
const SERVICE_PORT = 443

const DOMAIN = '.setpoint.dev'
const NOT_IN_OLM = ['name', 'clientConfig', 'namespaceSelector', 'matchConditions']
const PROTECTED = /^[^.]+\.(operators\.coreos\.com|olm\.operatorframework\.io)$|^\w+webhookconfigurations\.admissionreg/

/** OLM uses the name as a label's value too, which has room for 63 characters. */
function generateName(stem: string): string {
  const room = 63 - DOMAIN.length
  return (stem.length <= room ? stem : childName(stem, '', room)) + DOMAIN
}

function checkAdmission({ type, name, kind, matchConditions = {}, failurePolicy }: Admission): void {
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot put ${type} "${name}" in an OLM bundle: ${problem}.`)
  }
  if (PROTECTED.test(resourceName(kind))) refuse(`OLM allows no webhook on ${resourceName(kind)}. Remove it`)
  if (Object.keys(matchConditions).length > 0)
    refuse('OLM has no matchConditions, so it would judge requests that they leave out. Check them in its function')
  if (failurePolicy === 'Fail' && !kind.definition && isSelectedByNamespace(kind))
    refuse(
      `OLM cannot leave out kube-system and the operator's own namespace, so while the operator is down no ${kind.kind} ` +
        "could be written there. Use failurePolicy: 'Ignore'",
    )
}

export function webhookDefinitions(operator: OperatorDeclaration, deploymentName: string): object[] {
  const served = { deploymentName, containerPort: SERVICE_PORT, targetPort: WEBHOOK_PORT }
  const admissions = (['mutator', 'validator'] as const).flatMap((type) =>
    admissionsOf(operator.webhooks, type).map((admission, i) => {
      checkAdmission(admission)
      // Each gets a configuration of its own, and the API server calls those in the order of their names.
      // OLM also fails a bundle that repeats a name, and by default a kind's mutator has the name of its validator.
      const order = type === 'mutator' ? `m${String(i).padStart(2, '0')}.` : ''
      return {
        type: type === 'mutator' ? 'MutatingAdmissionWebhook' : 'ValidatingAdmissionWebhook',
        generateName: generateName(`${order}${admission.name}.${operator.name}`),
        ...served,
        webhookPath: admissionPath(admission),
        ...omit(entryOf(webhookInstall(operator, {}), admission), (key) => NOT_IN_OLM.includes(key)),
      }
    }),
  )
  const conversions = groupVersions([], operator.webhooks).map(({ storage }) => ({
    type: 'ConversionWebhook',
    generateName: generateName(resourceName(storage)),
    ...served,
    webhookPath: conversionPath(storage),
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    conversionCRDs: [resourceName(storage)],
  }))
  return [...admissions, ...conversions]
}
