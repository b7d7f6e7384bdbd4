/** Installs an operator for one test on a named cluster, beside whatever else is there. */
import { randomBytes } from 'node:crypto'
import { isIP, isIPv6 } from 'node:net'
import { ignoreStatus } from '../../client/errors.ts'
import { applyObjects } from '../../cluster/install.ts'
import { untilAuthorized } from '../../cluster/service-account.ts'
import { Namespace } from '../../kinds/core.ts'
import { crdsOf, definedKinds } from '../../manifests/crds.ts'
import { installObjects } from '../../manifests/install.ts'
import { type InstallObject, managerName, parseImage } from '../../manifests/manifest.ts'
import { namedNamespaces } from '../../manifests/rules.ts'
import type { OperatorDeclaration } from '../../operator/declaration.ts'
import type { StartOptions } from '../../operator/options.ts'
import { ConfigError } from '../../resource/errors.ts'
import { type AnyObject, formatKey } from '../../resource/object.ts'
import { childKinds } from '../child-kinds.ts'
import type { TestCluster } from '../cluster.ts'
import type { TestEnvironment } from '../environment.ts'
import { admissionsOf } from '../../webhook/names.ts'
import { isolatedInstall, TEST_LABEL } from '../isolation.ts'
import type { TestOptions } from '../kit-api.ts'
import { MADE_BY_TEST } from './footprint.ts'
import type { Named } from './named-cluster.ts'
import { OperatorInPod } from './operator-in-pod.ts'

function webhookOptions(
  { name }: OperatorDeclaration,
  host: string | undefined,
): Pick<StartOptions, 'webhookBindAddress' | 'webhookUrl'> {
  if (!host)
    throw new ConfigError(
      `The API server must reach the webhooks of ${name}. Set \`webhookHost\` or SETPOINT_TEST_WEBHOOK_HOST to this ` +
        "machine's address as the cluster sees it, or run the operator as its image.",
    )
  const inUrl = isIPv6(host) ? `[${host}]` : host
  // The operator replaces port 0 with the one that it binds. A name may resolve only inside the cluster.
  return { webhookBindAddress: `${isIP(host) ? inUrl : ''}:0`, webhookUrl: `https://${inUrl}:0` }
}

/** An image cannot be told to see only a test's objects of a cluster-scoped kind, so there must be no others. */
async function refuseStrangers({ client }: TestCluster, operator: OperatorDeclaration): Promise<void> {
  const scaling = admissionsOf(operator.webhooks, 'validator').filter(({ scaled }) => scaled)
  for (const { kind } of [...operator.controllers, ...operator.watchers, ...scaling]) {
    if (kind.scope !== 'Cluster') continue
    const [stranger] = (await client.list(kind, { metadataOnly: true }).catch(ignoreStatus(404))) ?? []
    if (stranger)
      throw new ConfigError(
        `As an image, ${operator.name} would also handle the ${kind.kind} ${stranger.metadata.name}, which is not this ` +
          "test's. Run the operator in the test's process, where it sees only the test's own.",
      )
  }
}

function isMadeByTest({ metadata }: AnyObject): boolean {
  return Object.keys(MADE_BY_TEST).every((key) => metadata.labels?.[key])
}

/** The operator would put its finalizer on these, and nothing would take it off after the test. */
async function refuseOthersObjects(
  { client }: TestCluster,
  operator: OperatorDeclaration,
  namespace: string,
): Promise<void> {
  const found = await client.find(Namespace, { name: namespace })
  if (!found || isMadeByTest(found)) return
  for (const { kind, labels, fields } of [...operator.controllers, ...operator.watchers]) {
    if (kind.scope === 'Cluster') continue
    const options = { namespace, labels, fields, metadataOnly: true } as const
    const [other] = (await client.list(kind, options).catch(ignoreStatus(404))) ?? []
    if (other)
      throw new ConfigError(
        `${operator.name} would also handle the ${kind.kind} ${formatKey(other.metadata)}, which no test made. ` +
          'Use a namespace from cluster.namespace().',
      )
  }
}

async function refuseOthersNamespaces(
  { client }: TestCluster,
  labels: Readonly<Record<string, string>>,
): Promise<void> {
  const matching = await client.list(Namespace, { labels })
  const other = matching.find((each) => !isMadeByTest(each))
  if (other)
    throw new ConfigError(
      `The namespaceSelector matches the namespace ${other.metadata.name}, which no test made. Select a label of the test's own.`,
    )
}

/** @param cluster - A handle that only this test uses. */
export async function setUpOnNamedCluster(
  cluster: TestCluster,
  { footprint, ...named }: Named,
  operator: OperatorDeclaration,
  options: TestOptions,
): Promise<TestEnvironment> {
  const { client } = cluster
  const { watchNamespaces: watch = [], namespaceSelector, image = named.image } = options
  if (watch === 'all')
    throw new ConfigError(
      "With watchNamespaces: 'all' the operator would change objects on the named cluster that are not the test's. List the namespaces.",
    )
  if (image && !parseImage(image)) throw new ConfigError(`"${image}" is not an image, such as ${operator.name}:dev.`)
  const webhooks = !image && operator.webhooks.length > 0 ? webhookOptions(operator, named.webhookHost) : {}
  const loops = [...operator.controllers, ...operator.watchers]
  const kinds = [...loops.flatMap((loop) => [loop.kind, ...childKinds(loop)]), ...definedKinds(operator)]

  try {
    if (image) await refuseStrangers(cluster, operator)
    if (namespaceSelector) await refuseOthersNamespaces(cluster, namespaceSelector)
    for (const name of [options.namespace ?? [], watch].flat()) await refuseOthersObjects(cluster, operator, name)
    const namespace = options.namespace ?? (await cluster.namespace(options.namespaceLabels))
    const operatorNamespace = await cluster.namespace()
    const namespaces = [...new Set([namespace, ...watch])]
    const clusterLabels = { [TEST_LABEL]: namespace }
    if (!options.namespace) await client.patch(Namespace, { name: namespace }, { metadata: { labels: clusterLabels } })
    const watched = namespaceSelector ? { namespaceSelector } : { watchNamespaces: namespaces }
    const instance = `test-${randomBytes(4).toString('hex')}`
    const install = { namespace: operatorNamespace, ...watched, instance, image, ...webhooks }
    await cluster.installCrds(...crdsOf(operator, install))
    footprint.addUnattended([...loops.map(({ kind }) => kind), ...definedKinds(operator)])

    // A Role may land in a namespace in which the operator is also installed for real, so it too gets a name of its own.
    const objects = isolatedInstall(namespace, operator, install, false, /^(Cluster)?Role/).map(labelled)
    const declared = (['filter', 'access'] as const).flatMap((use) => [...namedNamespaces(operator, use).keys()])
    for (const name of new Set(declared))
      if (objects.some(({ metadata }) => metadata.namespace === name)) await footprint.ensureNamespace(name)
    const services = image ? installObjects(operator, install).filter(({ kind }) => kind === 'Service') : []
    await untilAuthorized(client, await applyObjects(client, [...objects, ...services]))

    const scope = { namespaces, clusterLabels, kinds }
    return {
      namespace,
      operatorNamespace,
      scope,
      kubeconfig: await cluster.kubeconfigFor({ name: managerName(operator.name), namespace: operatorNamespace }),
      startOptions: image
        ? {}
        : { operatorNamespace, ...(namespaceSelector ? { namespaceSelector } : { namespaces }), ...webhooks },
      pod: image ? new OperatorInPod(client, { operator, install, footprint, kubectl: named.kubectl }) : undefined,
      async teardown(created) {
        for (const object of created) footprint.add(object)
        await cluster.cleanUp()
      },
    }
  } catch (error) {
    await cluster.cleanUp().catch(() => {})
    throw error
  }
}

function labelled(object: InstallObject): InstallObject {
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...MADE_BY_TEST } } }
}
