/** The operator's Deployment, changed to follow what OLM gives it: the target namespaces and the certificate. */
import type { OperatorDeclaration } from '../../operator/declaration.ts'
import { ConfigError } from '../../resource/errors.ts'
import { isAdmission } from '../../webhook/admission/admission.ts'
import { deploymentOf, managerContainer, type ManagerDeployment } from '../deployment.ts'

/** Where both versions of OLM mount `tls.crt` and `tls.key`. With no `ca.crt` there, the operator writes no caBundle. */
const CERTIFICATES = '/tmp/k8s-webhook-server/serving-certs'
const SET_BY_OLM = /^(--(namespace|namespace-selector|webhook-cert-path|webhook-url)|WATCH_NAMESPACE)(?==|$)/

export function bundleDeployment(operator: OperatorDeclaration, image: string | undefined): ManagerDeployment {
  const deployment = deploymentOf(operator, { image })
  const container = managerContainer(deployment)
  const { args = [], env = [] } = container
  const [taken] = [...args, ...env.map(({ name }) => name)].flatMap((each) => SET_BY_OLM.exec(each)?.[0] ?? [])
  if (taken)
    throw new ConfigError(
      `Cannot make an OLM bundle: the operator's deployment() sets ${taken}, and OLM chooses the namespaces and the ` +
        'certificate. Remove it there. The other installs can set it with `setpoint generate` or Helm values.',
    )
  const targets = { fieldRef: { fieldPath: "metadata.annotations['olm.targetNamespaces']" } }
  container.env = [...env, { name: 'WATCH_NAMESPACE', valueFrom: targets }]
  if (operator.webhooks.length === 0) return deployment

  container.args = [
    ...args,
    `--webhook-cert-path=${CERTIFICATES}`,
    ...(operator.webhooks.some(isAdmission) ? ['--webhook-filter'] : []),
  ]
  // OLM's Service copies this selector. Operators share a namespace, so a loose one would send reviews to another's pods.
  const { spec } = deployment
  const name = spec?.template.metadata?.labels?.['app.kubernetes.io/name']
  if (spec && name) spec.selector.matchLabels = { ...spec.selector.matchLabels, 'app.kubernetes.io/name': name }
  return deployment
}
