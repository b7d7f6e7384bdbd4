import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { dirname, join } from 'node:path'
import type { Client } from '../client/api.ts'
import { connect } from '../client/connect.ts'
import { findBinaries } from '../cluster/binaries.ts'
import { type Access, readAccess, writeKubeconfig } from '../cluster/credentials.ts'
import { installCrds } from '../cluster/install.ts'
import { tokenFor } from '../cluster/service-account.ts'
import { Namespace, ServiceAccount } from '../kinds/core.ts'
import { ConfigError } from '../resource/errors.ts'
import type { Kind } from '../resource/kind.ts'
import type { ObjectKey } from '../resource/object.ts'
import { crdOf } from '../schema/crd.ts'
import { runKubeconfig } from './run-cluster.ts'

/** A local cluster, as its administrator. */
export interface TestCluster {
  /** The path of its kubeconfig. */
  readonly kubeconfig: string
  readonly client: Client
  /** Makes a fresh namespace, and gives its name. */
  namespace(labels?: Readonly<Record<string, string>>): Promise<string>
  /** Runs kubectl and gives its output. A non-zero exit throws, with kubectl's message. */
  kubectl(args: readonly string[], input?: string): Promise<string>
  /** Installs kinds from `defineKind`, or CRD objects, and waits until they are served. */
  installCrds(...crds: readonly (Kind | object)[]): Promise<void>
  /** The path of a kubeconfig for a ServiceAccount, which is created if need be. */
  kubeconfigFor(serviceAccount: Required<ObjectKey>): Promise<string>
}

let shared: Promise<TestCluster> | undefined

/**
 * The cluster that all tests of this run share. It starts on first use and ends with the run, unless
 * `SETPOINT_TEST_KUBECONFIG` names one from `setpoint cluster`. Your own kubeconfig is never read.
 */
export function testCluster(): Promise<TestCluster> {
  return (shared ??= Promise.resolve(process.env.SETPOINT_TEST_KUBECONFIG || runKubeconfig()).then(attachCluster))
}

/** The same handle, on a local cluster of your own. Close its `client` when you are done. */
export async function attachCluster(kubeconfig: string): Promise<TestCluster> {
  const access = await accessOf(kubeconfig)
  const client = await connect({ kubeconfig, fieldManager: 'setpoint-test' })
  const folder = dirname(kubeconfig)
  return {
    kubeconfig,
    client,
    async namespace(labels) {
      const { name } = (await client.create(Namespace, { metadata: { generateName: 'test-', labels } })).metadata
      // A pod is refused until this exists, and the controller that makes it takes a moment.
      await client.apply(ServiceAccount, { metadata: { name: 'default', namespace: name } })
      return name
    },
    async kubectl(args, input) {
      const { kubectl } = await findBinaries()
      if (!kubectl) throw new ConfigError('Cannot find kubectl. Put it on PATH.')
      const env = { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: join(folder, 'kubectl'), KUBERC: 'off' }
      return new Promise((resolve, reject) => {
        const child = execFile(kubectl, args, { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
          if (!error) return resolve(stdout)
          const failure = new Error(`kubectl ${args[0]} failed: ${stderr.trim() || `exit code ${error.code}`}`)
          reject(Object.assign(failure, { code: error.code, stdout, stderr }))
        })
        child.stdin?.on('error', () => {}).end(input)
      })
    },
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
export async function adminKubeconfig({ kubeconfig }: TestCluster, namespace: string): Promise<string> {
  const access = await accessOf(kubeconfig)
  return writeKubeconfig(join(dirname(kubeconfig), `${randomUUID()}.kubeconfig`), { ...access, namespace })
}

async function accessOf(kubeconfig: string): Promise<Access> {
  const access = await readAccess(kubeconfig)
  if (!access)
    throw new ConfigError(
      `${kubeconfig} is not the kubeconfig of a running local cluster, and tests run on no other. ` +
        'Unset SETPOINT_TEST_KUBECONFIG, or set it to the path that `setpoint cluster` prints.',
    )
  return access
}
