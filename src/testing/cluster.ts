import { randomUUID } from 'node:crypto'
import { dirname, join } from 'node:path'
import type { Client } from '../client/api.ts'
import { connect } from '../client/connect.ts'
import type { VersionChoice } from '../cluster/binaries.ts'
import { type Access, readAccess, writeKubeconfig } from '../cluster/credentials.ts'
import { installCrds } from '../cluster/install.ts'
import { tokenFor } from '../cluster/service-account.ts'
import { parseVersion } from '../cluster/version.ts'
import { ServiceAccount } from '../kinds/core.ts'
import { ConfigError } from '../resource/errors.ts'
import type { Kind } from '../resource/kind.ts'
import type { ObjectKey } from '../resource/object.ts'
import { crdOf } from '../schema/crd.ts'
import { runKubectl } from './kubectl.ts'
import { type Named, namedCluster } from './named/named-cluster.ts'
import { createNamespace } from './namespaces.ts'
import { runKubeconfig } from './run-cluster.ts'

/** A cluster for tests, as its administrator. */
export interface TestCluster {
  /** The path of its kubeconfig. */
  readonly kubeconfig: string
  /** A client with an administrator's rights. */
  readonly client: Client
  /**
   * Makes a fresh namespace, and gives its name.
   *
   * @example
   * ```ts
   * const tenant = await t.cluster.namespace({ tenant: 'true' })
   * ```
   */
  namespace(labels?: Readonly<Record<string, string>>): Promise<string>
  /**
   * Runs kubectl and gives its output. A non-zero exit throws, with kubectl's message.
   *
   * @example
   * ```ts
   * const table = await t.cluster.kubectl(['get', 'sites', '--namespace', t.namespace])
   * expect(table).toContain('blog')
   * ```
   */
  kubectl(args: readonly string[], input?: string): Promise<string>
  /**
   * Installs kinds from `defineKind`, or CRD objects, and waits until they are served.
   *
   * @example
   * ```ts
   * const cluster = await testCluster()
   * await cluster.installCrds(Site)
   * ```
   */
  installCrds(...crds: readonly (Kind | object)[]): Promise<void>
  /**
   * The path of a kubeconfig for a ServiceAccount, which is created if need be.
   *
   * @example
   * ```ts
   * const kubeconfig = await t.cluster.kubeconfigFor({ namespace: t.namespace, name: 'visitor' })
   * const visitor = await connect({ kubeconfig })
   * await expect(visitor.list(Secret)).rejects.toMatchObject({ code: 403 })
   * ```
   */
  kubeconfigFor(serviceAccount: Required<ObjectKey>): Promise<string>
  /**
   * On a cluster from {@link namedCluster}, deletes what was created through this object. The local cluster needs no
   * cleanup, since it ends with the test run.
   *
   * @example
   * ```ts
   * const cluster = await namedCluster({ kubeconfig: 'kind.kubeconfig', context: 'kind-kind' })
   * await cluster.installCrds(Site)
   * await cluster.cleanUp()
   * ```
   */
  cleanUp(): Promise<void>
  /** Present unless the cluster is a local one. @internal */
  readonly named?: Named
}

let local: Promise<TestCluster> | undefined
let named: Promise<TestCluster> | undefined
const byVersion = new Map<string, Promise<TestCluster>>()

/**
 * Gives the cluster that all tests of this run share. By default it is a local one, which starts on first use and ends
 * with the run. Set `SETPOINT_TEST_KUBECONFIG` to use one from `setpoint cluster`, and also `SETPOINT_TEST_CONTEXT` to
 * use one of your own. No other kubeconfig is ever read.
 *
 * With `kubernetesVersion` it is always a local cluster, which the run's tests that ask for that version share.
 *
 * @example
 * ```ts
 * const cluster = await testCluster()
 * const namespace = await cluster.namespace()
 * await cluster.client.create(ConfigMap, { metadata: { namespace, name: 'settings' } })
 * ```
 */
export function testCluster({ kubernetesVersion }: VersionChoice = {}): Promise<TestCluster> {
  if (kubernetesVersion !== undefined) return clusterOfVersion(kubernetesVersion)
  const { SETPOINT_TEST_KUBECONFIG: kubeconfig = '', SETPOINT_TEST_CONTEXT: context } = process.env
  const { SETPOINT_TEST_IMAGE: image, SETPOINT_TEST_WEBHOOK_HOST: webhookHost } = process.env
  return context ? (named ??= namedCluster({ kubeconfig, context, image, webhookHost })) : localCluster()
}

async function clusterOfVersion(chosen: string): Promise<TestCluster> {
  const kubernetesVersion = parseVersion(chosen)
  const cluster =
    byVersion.get(kubernetesVersion) ??
    runKubeconfig(kubernetesVersion).then((kubeconfig) => attachCluster(kubeconfig, { kubernetesVersion }))
  byVersion.set(kubernetesVersion, cluster)
  return cluster
}

/** The path of the kubeconfig of a local cluster that is kept running, if the environment names one. */
export function runningLocalKubeconfig(): string | undefined {
  return process.env.SETPOINT_TEST_CONTEXT ? undefined : process.env.SETPOINT_TEST_KUBECONFIG || undefined
}

/** The run's local cluster, even if the environment names another cluster. */
export function localCluster(): Promise<TestCluster> {
  return (local ??= Promise.resolve(runningLocalKubeconfig() ?? runKubeconfig()).then(attachCluster))
}

/** The same handle, on a local cluster of your own. Close its `client` when you are done. */
export async function attachCluster(kubeconfig: string, choice: VersionChoice = {}): Promise<TestCluster> {
  const access = await accessOf(kubeconfig)
  const client = await connect({ kubeconfig, fieldManager: 'setpoint-test' })
  const folder = dirname(kubeconfig)
  return {
    kubeconfig,
    client,
    namespace: (labels) => createNamespace(client, labels),
    kubectl: (args, input) => runKubectl(args, { ...choice, kubeconfig, cache: join(folder, 'kubectl'), input }),
    cleanUp: async () => {},
    installCrds: (...crds) =>
      installCrds(
        client,
        crds.map((crd) => ('plural' in crd ? crdOf([crd]) : crd)),
      ),
    async kubeconfigFor({ name, namespace }) {
      await client.apply(ServiceAccount, { metadata: { name, namespace } })
      const token = await tokenFor(client, { name, namespace })
      return writeKubeconfig(join(folder, `${randomUUID()}.kubeconfig`), { ...access, token, namespace })
    },
  }
}

/** The path of an administrator's kubeconfig whose context is in `namespace`. */
export async function adminKubeconfig({ kubeconfig, named }: TestCluster, namespace: string): Promise<string> {
  if (named) return named.kubeconfigIn(namespace)
  const access = await accessOf(kubeconfig)
  return writeKubeconfig(join(dirname(kubeconfig), `${randomUUID()}.kubeconfig`), { ...access, namespace })
}

async function accessOf(kubeconfig: string): Promise<Access> {
  const access = await readAccess(kubeconfig)
  if (!access)
    throw new ConfigError(
      `${kubeconfig} is not the kubeconfig of a running local cluster. ` +
        'Unset SETPOINT_TEST_KUBECONFIG, or set it to the path that `setpoint cluster` prints. ' +
        'To run tests on a cluster of your own, also name its context in SETPOINT_TEST_CONTEXT.',
    )
  return access
}
