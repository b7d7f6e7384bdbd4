import { type ExternalKind, externalKind, optional } from 'setpoint'

/** The fields of an OpenShift Route that this operator uses. */
interface RouteFields {
  apiVersion: 'route.openshift.io/v1'
  kind: 'Route'
  spec: {
    host?: string
    path?: string
    to: { kind: 'Service'; name: string }
    port?: { targetPort: number | string }
    tls?: { termination: 'edge'; insecureEdgeTerminationPolicy?: 'Redirect' }
  }
}

export const Route: ExternalKind<RouteFields> = optional(
  externalKind<RouteFields>({
    group: 'route.openshift.io',
    version: 'v1',
    kind: 'Route',
    plural: 'routes',
    scope: 'Namespaced',
    hasStatus: true,
  }),
)
