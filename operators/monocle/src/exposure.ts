/** The ways in from outside the cluster. */
import type { BodyOf } from 'setpoint'
import type { Ingress } from 'setpoint/kinds'
import { type Finding, fine, warning } from './finding.ts'
import type { Instance } from './instance.ts'
import type { Spec } from './monocle.ts'
import { labelsOf } from './names.ts'
import type { Route } from './route.ts'
import type { Found } from './survey.ts'

export function ingressOf({ ingress, FQDN }: Spec): Spec['ingress'] {
  return ingress ?? (FQDN ? { host: FQDN } : undefined)
}

export function publicUrl(spec: Spec, { route, routesServed }: Pick<Found, 'route' | 'routesServed'>): string {
  const ingress = ingressOf(spec)
  const routeHost = spec.route && (spec.route.host || route?.spec.host)
  const viaRoute = routeHost && `https://${routeHost}`
  const viaIngress = ingress && `${ingress.tlsSecretName ? 'https' : 'http'}://${ingress.host}`
  const fromHost = routesServed ? viaRoute || viaIngress : viaIngress || viaRoute
  return spec.publicURL || spec.monoclePublicURL || fromHost || 'http://localhost:8090'
}

export function apiIngress({ name, names, spec }: Instance): BodyOf<typeof Ingress> {
  const { host = '', className, tlsSecretName, annotations } = ingressOf(spec) ?? {}
  const backend = { service: { name: names.api, port: { number: 8080 } } }
  return {
    metadata: { labels: labelsOf(name, 'api'), annotations },
    spec: {
      ingressClassName: className,
      tls: tlsSecretName ? [{ hosts: [host], secretName: tlsSecretName }] : undefined,
      rules: [{ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }],
    },
  }
}

export function apiRoute({ name, names, spec: { route } }: Instance): BodyOf<typeof Route> {
  return {
    metadata: { labels: { ...labelsOf(name, 'api'), ...route?.labels } },
    spec: {
      host: route?.host || undefined,
      path: '/',
      to: { kind: 'Service', name: names.api },
      port: { targetPort: 8080 },
      tls: { termination: 'edge', insecureEdgeTerminationPolicy: 'Redirect' },
    },
  }
}

export function checkExposure({ spec, found, url }: Instance): Finding | undefined {
  if (spec.route && !found.routesServed)
    return warning(
      'RouteNotServed',
      'spec.route is set, but this cluster does not serve OpenShift Routes (route.openshift.io/v1). Use spec.ingress.',
    )
  return spec.route || ingressOf(spec) ? fine('Exposed', `Exposed at ${url}.`) : undefined
}
