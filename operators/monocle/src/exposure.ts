/** The Ingress, the Route and the public URL. */
import { type BodyOf, TerminalError } from 'setpoint'
import type { Ingress } from 'setpoint/kinds'
import { needsAffinity } from './api.ts'
import { type Condition, ok, warning } from './condition.ts'
import type { Spec } from './monocle.ts'
import { labelsOf, namesOf } from './names.ts'
import type { Observed } from './observe.ts'
import type { Route } from './route.ts'

export function ingressOf({ ingress, FQDN }: Spec): Spec['ingress'] {
  return ingress ?? (FQDN ? { host: FQDN } : undefined)
}

export function publicUrl(spec: Spec, { route, routesServed }: Pick<Observed, 'route' | 'routesServed'>): string {
  // The API server refuses this, but the Go operator's CRD did not.
  if (spec.publicURL && spec.monoclePublicURL && spec.publicURL !== spec.monoclePublicURL)
    throw new TerminalError('spec.publicURL and spec.monoclePublicURL are one setting and differ. Remove one.', {
      reason: 'InvalidSpec',
    })
  const ingress = ingressOf(spec)
  const routeHost = spec.route && (spec.route.host || route?.spec.host)
  const viaRoute = routeHost && `https://${routeHost}`
  const viaIngress = ingress && `${ingress.tlsSecretName ? 'https' : 'http'}://${ingress.host}`
  const fromHost = routesServed ? viaRoute || viaIngress : viaIngress || viaRoute
  return spec.publicURL || spec.monoclePublicURL || fromHost || 'http://localhost:8090'
}

export function apiIngress(name: string, spec: Spec): BodyOf<typeof Ingress> {
  const { host = '', className, tlsSecretName, annotations } = ingressOf(spec) ?? {}
  const backend = { service: { name: namesOf(name).api, port: { number: 8080 } } }
  // An ingress controller goes straight to the pods, past the Service's affinity. A Route is sticky by default.
  const sticky = {
    'nginx.ingress.kubernetes.io/affinity': 'cookie',
    'nginx.ingress.kubernetes.io/affinity-mode': 'persistent',
  }
  return {
    metadata: {
      labels: labelsOf(name, 'api'),
      annotations: needsAffinity(spec) ? { ...sticky, ...annotations } : annotations,
    },
    spec: {
      ingressClassName: className,
      tls: tlsSecretName ? [{ hosts: [host], secretName: tlsSecretName }] : undefined,
      rules: [{ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }],
    },
  }
}

export function apiRoute(name: string, { route }: Spec): BodyOf<typeof Route> {
  return {
    metadata: { labels: { ...labelsOf(name, 'api'), ...route?.labels } },
    spec: {
      host: route?.host || undefined,
      path: '/',
      to: { kind: 'Service', name: namesOf(name).api },
      port: { targetPort: 8080 },
      tls: { termination: 'edge', insecureEdgeTerminationPolicy: 'Redirect' },
    },
  }
}

export function checkExposure(spec: Spec, routesServed: boolean, url: string): Condition | undefined {
  if (spec.route && !routesServed)
    return warning(
      'RouteNotServed',
      'spec.route is set, but this cluster does not serve OpenShift Routes (route.openshift.io/v1). Use spec.ingress.',
    )
  return spec.route || ingressOf(spec) ? ok('Exposed', `Exposed at ${url}.`) : undefined
}
