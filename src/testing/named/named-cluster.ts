/** A cluster that a person has named, with the path of a kubeconfig and a context in it. Neither has a default. */
import { randomUUID } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { connect } from '../../client/connect.ts'
import { findAccess } from '../../client/config/find-access.ts'
import { tokenFor } from '../../cluster/service-account.ts'
import { startSupervisor } from '../../cluster/supervisor.ts'
import { findProgram, pathFolders } from '../../cluster/tool-cache.ts'
import { ServiceAccount } from '../../kinds/core.ts'
import { ConfigError } from '../../resource/errors.ts'
import { crdOf } from '../../schema/crd.ts'
import type { TestCluster } from '../cluster.ts'
import { type KubectlOptions, runKubectl } from '../kubectl.ts'
import { createNamespace } from '../namespaces.ts'
import { Footprint, MADE_BY_TEST } from './footprint.ts'

/** The options of {@link namedCluster}. */
export interface NamedClusterOptions {
  /** The path of a kubeconfig. It is only read. */
  readonly kubeconfig: string
  /** The context to use, which needs an administrator's rights. The file's current context is ignored. */
  readonly context: string
  /** Runs each operator from this image, and not in the test's process. */
  readonly image?: string
  /** The address or name at which the API server reaches this machine, for the webhooks of an operator in this process. */
  readonly webhookHost?: string
}

/** What the kit needs to know of a named cluster. @internal */
export interface Named extends Pick<NamedClusterOptions, 'image' | 'webhookHost'> {
  readonly footprint: Footprint
  readonly kubectl: KubectlOptions & { readonly program: string }
  /** The path of an administrator's kubeconfig whose context is in `namespace`. */
  kubeconfigIn(namespace: string): Promise<string>
  /** Another handle, with a footprint of its own. */
  fork(): TestCluster
}

/** A kubeconfig as `kubectl config view --minify` prints it. */
interface Minified {
  readonly contexts: readonly [{ readonly context: object }]
  readonly users?: readonly [object] | null
}

/**
 * A cluster of your own, such as kind, for the `cluster` option of {@link testOperator}. Its pods are real.
 * Each test removes what it made there, and leaves what was there before as it was.
 *
 * @example
 * ```ts
 * const cluster = await namedCluster({ kubeconfig: 'kind.kubeconfig', context: 'kind-kind' })
 * await using t = await testOperator(operator, { cluster, image: 'sites:dev' })
 * ```
 */
export async function namedCluster(options: NamedClusterOptions): Promise<TestCluster> {
  const { kubeconfig: source, context, image, webhookHost } = options
  if (!source || !context)
    throw new ConfigError(
      'Name the cluster with both the path of a kubeconfig and a context in it: `kubeconfig` and `context`, or ' +
        'SETPOINT_TEST_KUBECONFIG and SETPOINT_TEST_CONTEXT. The kit never chooses either for you.',
    )
  // This names a missing file or context, where kubectl would go on with an empty configuration.
  ;(await findAccess({ kubeconfig: source, context })).credentials.close()
  const program = findProgram('kubectl', pathFolders())
  if (!program) throw new ConfigError('Tests on a named cluster need kubectl. Put it on PATH.')

  // The copies hold credentials, so their folder is one that goes with this process, however that ends.
  const supervisor = await startSupervisor()
  supervisor.unref()
  const cache = join(supervisor.folder, 'kubectl')
  // With one context left in the copy, nothing that is handed its path can reach another cluster.
  const view = ['config', 'view', '--minify', '--flatten', '--output=json', `--context=${context}`]
  const config = JSON.parse(await runKubectl(view, { program, kubeconfig: resolve(source), cache })) as Minified
  const copy = async (namespace: string, user?: object): Promise<string> => {
    const [entry] = config.contexts
    const contexts = [{ ...entry, context: { ...entry.context, namespace, ...(user && { user: 'test' }) } }]
    const users = user ? [{ name: 'test', user }] : config.users
    const path = join(supervisor.folder, `${randomUUID()}.kubeconfig`)
    await writeFile(path, JSON.stringify({ ...config, 'current-context': context, contexts, users }), { mode: 0o600 })
    return path
  }
  const kubeconfig = await copy('default')
  const kubectl = { program, kubeconfig, cache }
  const admin = await connect({ kubeconfig, fieldManager: 'setpoint-test' })

  function fork(): TestCluster {
    const footprint = new Footprint(admin)
    const client = admin.intercept(footprint.interceptor)
    return {
      kubeconfig,
      client,
      named: { image, webhookHost, footprint, kubectl, kubeconfigIn: copy, fork },
      namespace: (labels) => createNamespace(client, { ...labels, ...MADE_BY_TEST }),
      kubectl: (args, input) => runKubectl(args, { ...kubectl, input }),
      installCrds: (...crds) => footprint.installCrds(crds.map((crd) => ('plural' in crd ? crdOf([crd]) : crd))),
      async kubeconfigFor({ name, namespace }) {
        await client.apply(ServiceAccount, { metadata: { name, namespace } })
        return copy(namespace, { token: await tokenFor(client, { name, namespace }) })
      },
      cleanUp: () => footprint.remove(),
    }
  }
  return fork()
}
