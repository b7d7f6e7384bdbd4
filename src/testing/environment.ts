/** Sets up a cluster for one test of one operator, and takes it down again. */
import { randomBytes } from 'node:crypto'
import type { Client } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { applyObjects, ensureNamespace } from '../cluster/install.ts'
import { untilAuthorized } from '../cluster/service-account.ts'
import { Namespace } from '../kinds/core.ts'
import { crdsOf, definedKinds } from '../manifests/crds.ts'
import { managerName } from '../manifests/manifest.ts'
import { namedNamespaces } from '../manifests/rules.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import type { StartOptions } from '../operator/options.ts'
import { ConfigError } from '../resource/errors.ts'
import type { AnyObject, KubeObject } from '../resource/object.ts'
import { childKinds } from './child-kinds.ts'
import type { TestCluster } from './cluster.ts'
import { storedKind } from './conversions.ts'
import { isolatedInstall, TEST_LABEL } from './isolation.ts'
import type { TestOptions } from './kit-api.ts'
import type { OperatorInPod } from './named/operator-in-pod.ts'
import { objectsIn, type TestScope } from './settle/pending-work.ts'

/** The operator replaces port 0 with the one that it binds. */
const WEBHOOKS = { webhookBindAddress: '127.0.0.1:0', webhookUrl: 'https://127.0.0.1:0' }

export interface TestEnvironment {
  readonly namespace: string
  readonly operatorNamespace: string
  readonly scope: TestScope
  /** The path of the kubeconfig of the operator's ServiceAccount. */
  readonly kubeconfig: string
  readonly startOptions: StartOptions
  /** Present if the operator runs as its image. */
  readonly pod?: OperatorInPod
  /** Deletes what was set up, and those among `created` that the cluster would not lose with the namespace. */
  teardown(created: readonly KubeObject[]): Promise<void>
}

export async function setUpEnvironment(
  cluster: TestCluster,
  operator: OperatorDeclaration,
  options: TestOptions,
): Promise<TestEnvironment> {
  const { client } = cluster
  const { namespaceSelector, watchNamespaces: watch = namespaceSelector ? 'all' : [] } = options
  if (options.image || (options.image === undefined && !options.cluster && process.env.SETPOINT_TEST_IMAGE))
    throw new ConfigError(
      'No container runs on the local cluster, so it cannot run an image. Name a cluster with namedCluster(), or with ' +
        'SETPOINT_TEST_KUBECONFIG and SETPOINT_TEST_CONTEXT.',
    )
  const hasWebhooks = operator.webhooks.length > 0
  const namespace = options.namespace ?? (await cluster.namespace(options.namespaceLabels))
  // Webhooks on built-in kinds skip the operator's own namespace.
  const operatorNamespace = hasWebhooks ? await cluster.namespace() : namespace
  const ownNamespaces = [...new Set([namespace, operatorNamespace])].filter((name) => name !== options.namespace)
  const namespaces = [...new Set([namespace, ...(watch === 'all' ? [] : watch)])]
  const loops = [...operator.controllers, ...operator.watchers]
  const clusterLabels = { [TEST_LABEL]: namespace }
  const kinds = [...loops.flatMap((loop) => [loop.kind, ...childKinds(loop)]), ...definedKinds(operator)]
  const scope = { namespaces, clusterLabels, kinds }
  const installed: KubeObject[] = []
  const named = (['filter', 'access'] as const).flatMap((use) => [...namedNamespaces(operator, use).keys()])
  const isNamed = (name: string | undefined): name is string => named.some((each) => each === name)

  async function teardown(created: readonly KubeObject[]): Promise<void> {
    const removeAll = (objects: readonly KubeObject[]): Promise<unknown> =>
      Promise.all(objects.map((object) => forceDelete(client, object)))
    await removeAll(installed.filter(({ metadata }) => !metadata.namespace || isNamed(metadata.namespace)))
    await Promise.all(ownNamespaces.map((name) => client.delete(Namespace, { name })))
    if (options.namespace) return
    const stored = await Promise.all(kinds.map((kind) => storedKind(client, kind)))
    const left = await objectsIn(client, { kinds: stored, namespaces: [namespace] })
    const held = left.filter(({ kind, metadata }) => metadata.finalizers || kinds.some((each) => each.kind === kind))
    const unscoped = created.filter(({ kind, metadata }) => !metadata.namespace && kind !== 'CustomResourceDefinition')
    await removeAll([...held, ...unscoped])
  }

  try {
    const instance = `test-${randomBytes(4).toString('hex')}`
    const install = {
      namespace: operatorNamespace,
      watchNamespaces: namespaces,
      namespaceSelector,
      instance,
      ...WEBHOOKS,
    }
    await client.patch(Namespace, { name: namespace }, { metadata: { labels: clusterLabels } })
    await cluster.installCrds(...crdsOf(operator, install))
    for (const object of isolatedInstall(namespace, operator, install, watch === 'all')) {
      // Other tests may use such a namespace too, so it stays when this one ends.
      if (isNamed(object.metadata.namespace)) await ensureNamespace(client, object.metadata.namespace)
      installed.push(...(await applyObjects(client, [object])))
    }
    await untilAuthorized(client, installed)
    return {
      namespace,
      operatorNamespace,
      scope,
      kubeconfig: await cluster.kubeconfigFor({ name: managerName(operator.name), namespace: operatorNamespace }),
      startOptions: {
        operatorNamespace,
        namespaceSelector,
        ...(watch !== 'all' && { namespaces }),
        ...(hasWebhooks && WEBHOOKS),
      },
      teardown,
    }
  } catch (error) {
    await teardown([]).catch(() => {})
    throw error
  }
}

/** Deletes an object and drops its finalizers, since no operator is left to do so. */
export async function forceDelete(client: Client, { apiVersion, kind: name, metadata }: AnyObject): Promise<void> {
  const kind = await client.discover(apiVersion, name)
  if (!kind || !metadata.uid) return
  try {
    await client.delete(kind, metadata, { uid: metadata.uid })
    const left = await client.find(kind, metadata, { metadataOnly: true })
    if (left?.metadata.uid === metadata.uid && left.metadata.finalizers)
      await client.patch(kind, metadata, { metadata: { finalizers: null } })
  } catch (error) {
    // Whatever the cluster refuses to let go must not fail a test that has passed.
    if (!isApiError(error)) throw error
  }
}
