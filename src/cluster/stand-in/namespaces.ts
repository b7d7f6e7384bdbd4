/** Gives a namespace its default ServiceAccount and the cluster's certificate, and empties it when it is deleted. */
import { ignoreStatus } from '../../client/errors.ts'
import { ConfigMap, Event, Namespace, Pod, ServiceAccount } from '../../kinds/core.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { type DraftOf, resourceName, sameKind } from '../../resource/kind.ts'
import {
  type Context,
  type Controller,
  controllerFor,
  isTerminating,
  remove,
  setCondition,
  uidsOf,
  writeStatus,
} from './controller.ts'
import type { Entry } from './objects.ts'

/** Kubernetes waits as long, so that no write which was admitted just before the deletion is left behind. */
const GRACE = 5000

export const namespaces: Controller = {
  ...controllerFor(Namespace, {}, (namespace, context) => {
    const { name, deletionTimestamp } = namespace.metadata
    if (!deletionTimestamp) return furnish(name, context)
    return context.hasCome(Date.parse(deletionTimestamp) + GRACE) ? empty(namespace, context) : Promise.resolve()
  }),
  affected({ kind, object: { metadata }, deleted }, objects) {
    if (sameKind(kind, Namespace)) return [metadata.uid]
    // What holds a namespace up may be of a kind that is no longer served.
    if (sameKind(kind, CustomResourceDefinition)) return uidsOf(objects.list(Namespace).filter(isTerminating))
    const namespace = deleted ? objects.find(Namespace, { name: metadata.namespace ?? '' }) : undefined
    return namespace ? [namespace.metadata.uid] : []
  },
}

async function furnish(namespace: string, { client, objects, ca }: Context): Promise<void> {
  const account = { name: 'default', namespace }
  const certificate = { name: 'kube-root-ca.crt', namespace }
  if (!objects.find(ServiceAccount, account))
    await client.create(ServiceAccount, { metadata: account }).catch(ignoreStatus(409))
  if (!objects.find(ConfigMap, certificate))
    await client.create(ConfigMap, { metadata: certificate, data: { 'ca.crt': ca } })
}

async function empty(namespace: DraftOf<typeof Namespace>, context: Context): Promise<void> {
  const { client, objects } = context
  const { name } = namespace.metadata
  const finalizers = namespace.spec?.finalizers ?? []
  if (!finalizers.includes('kubernetes')) return
  const kinds = objects.kinds.filter(({ scope }) => scope === 'Namespaced')
  const content = (among: typeof kinds): Entry[] =>
    among.flatMap((kind) => objects.list(kind, name).map((object) => ({ kind, object })))
  // Pods go first, so that none runs on without its NetworkPolicy.
  for (const stage of [[Pod], kinds]) {
    await Promise.all(content(stage).map(({ kind, object }) => remove(context, kind, object)))
    if (content(stage).length > 0) return report(namespace, content(stage), context)
  }
  // Only the server can prove that nothing is left.
  const lists = [...kinds, Event].map(async (kind) => {
    const left = (await client.list(kind, { namespace: name, metadataOnly: true }).catch(ignoreStatus(404))) ?? []
    for (const object of left) await remove(context, kind, object)
    return kind === Event ? [] : left
  })
  if ((await Promise.all(lists)).flat().length > 0) return
  const body = { ...namespace, spec: { finalizers: finalizers.filter((each) => each !== 'kubernetes') } }
  await client.call({ verb: 'update', kind: Namespace, name, subresource: 'finalize', body })
}

async function report(namespace: DraftOf<typeof Namespace>, left: readonly Entry[], context: Context): Promise<void> {
  const resources = [...new Set(left.map(({ kind }) => resourceName(kind)))].join(', ')
  const finalizers = [...new Set(left.flatMap(({ object }) => object.metadata.finalizers ?? []))].join(', ')
  let conditions = setCondition(namespace.status?.conditions, {
    type: 'NamespaceContentRemaining',
    status: 'True',
    reason: 'SomeResourcesRemain',
    message: `Some resources are remaining: ${resources}`,
  })
  conditions = setCondition(conditions, {
    type: 'NamespaceFinalizersRemaining',
    status: finalizers ? 'True' : 'False',
    reason: finalizers ? 'SomeFinalizersRemain' : 'ContentHasNoFinalizers',
    message: finalizers && `Some content in the namespace has finalizers remaining: ${finalizers}`,
  })
  await writeStatus(context, Namespace, namespace, { ...namespace.status, conditions })
}
