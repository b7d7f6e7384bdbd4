/** Lists the pods behind each Service that has a selector, in one EndpointSlice and in the older Endpoints. */
import { Endpoints, Pod, Service } from '../../kinds/core.ts'
import { EndpointSlice } from '../../kinds/networking.ts'
import { hashJson } from '../../resource/json.ts'
import type { DraftOf } from '../../resource/kind.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import {
  childrenOf,
  type Context,
  type Controller,
  controllerFor,
  isSame,
  isTerminating,
  referenceTo,
  remove,
} from './controller.ts'
import { hasEnded, isReady, type PodObject } from './pods.ts'

type ServiceObject = DraftOf<typeof Service>

interface Port {
  readonly name: string
  readonly port: number
  readonly protocol?: 'SCTP' | 'TCP' | 'UDP'
}

const MANAGED_BY = 'endpoints.kubernetes.io/managed-by'

export const services: Controller = controllerFor(
  Service,
  { owns: [EndpointSlice], watches: [Pod] },
  async (service, context) => {
    const { selector, type } = service.spec ?? {}
    if (!selector || type === 'ExternalName' || isTerminating(service)) return
    const requirements = requirementsOf({ matchLabels: selector })
    const pods = context.objects
      .list(Pod, service.metadata.namespace)
      .filter((pod) => matchesLabels(requirements, pod.metadata.labels) && pod.status?.podIP && !hasEnded(pod))
    const ports = portsOf(service, pods)
    await keepSlice(service, pods, ports, context)
    await keepEndpoints(
      service,
      pods.filter((pod) => !isTerminating(pod)),
      ports,
      context,
    )
  },
)

/** Endpoints have no owner reference, so the garbage collector does not take them with their Service. */
export const leftoverEndpoints: Controller = controllerFor(
  Endpoints,
  { watches: [Service] },
  async (object, context) => {
    const { metadata } = object
    if (metadata.labels?.[MANAGED_BY] !== 'endpoint-controller' || context.objects.find(Service, metadata)) return
    if (!(await context.client.find(Service, metadata))) await remove(context, Endpoints, object)
  },
)

/** A named target port is taken from the first pod that has it. */
function portsOf({ spec }: ServiceObject, pods: readonly PodObject[]): Port[] {
  const named = pods.flatMap((pod) => pod.spec?.containers ?? []).flatMap(({ ports = [] }) => ports)
  return (pods.length > 0 ? (spec?.ports ?? []) : []).flatMap(({ name = '', protocol, targetPort }) => {
    const port =
      typeof targetPort === 'number' ? targetPort : named.find((each) => each.name === targetPort)?.containerPort
    return port ? [{ name, protocol, port }] : []
  })
}

function placeOf(
  service: ServiceObject,
  { metadata: { name, namespace, uid }, spec }: PodObject,
): { hostname?: string; nodeName?: string; targetRef: Record<'kind' | 'name' | 'namespace' | 'uid', string> } {
  const hostname = spec?.subdomain === service.metadata.name ? spec.hostname : undefined
  return { hostname, nodeName: spec?.nodeName, targetRef: { kind: 'Pod', name, namespace, uid } }
}

async function keepSlice(
  service: ServiceObject,
  pods: readonly PodObject[],
  ports: Port[],
  context: Context,
): Promise<unknown> {
  const endpoints = pods.map((pod) => ({
    ...placeOf(service, pod),
    addresses: [pod.status?.podIP ?? ''],
    conditions: {
      ready: service.spec?.publishNotReadyAddresses || (isReady(pod) && !isTerminating(pod)),
      serving: isReady(pod),
      terminating: isTerminating(pod),
    },
  }))
  const { name, namespace, uid } = service.metadata
  const [slice] = childrenOf(context, service, EndpointSlice)
  if (slice && isSame([slice.endpoints, slice.ports], [endpoints, ports])) return
  if (slice) return context.client.update(EndpointSlice, { ...slice, endpoints, ports })
  const labels = {
    ...service.metadata.labels,
    'kubernetes.io/service-name': name,
    'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
  }
  const metadata = {
    name: `${name}-${hashJson(uid).slice(0, 5)}`,
    namespace,
    labels,
    ownerReferences: [referenceTo(service)],
  }
  return context.client.create(EndpointSlice, { metadata, addressType: 'IPv4', endpoints, ports })
}

async function keepEndpoints(
  service: ServiceObject,
  pods: readonly PodObject[],
  ports: Port[],
  context: Context,
): Promise<void> {
  const { name, namespace } = service.metadata
  const [addresses, notReadyAddresses] = [true, false].map((ready) =>
    pods
      .filter((pod) => (service.spec?.publishNotReadyAddresses || isReady(pod)) === ready)
      .map((pod) => ({ ...placeOf(service, pod), ip: pod.status?.podIP ?? '' })),
  )
  const subsets = pods.length > 0 ? [{ addresses, notReadyAddresses, ports }] : []
  const labels = { ...service.metadata.labels, [MANAGED_BY]: 'endpoint-controller' }
  const found = context.objects.find(Endpoints, { name, namespace })
  if (!found) await context.client.create(Endpoints, { metadata: { name, namespace, labels }, subsets })
  else if (!isSame([found.subsets, found.metadata.labels], [subsets, labels]))
    await context.client.update(Endpoints, { ...found, metadata: { ...found.metadata, labels }, subsets })
}
