import { homedir } from 'node:os'
import { delimiter, join } from 'node:path'
import { ConfigError } from '../../resource/errors.ts'
import type { Access, Environment } from './access.ts'
import { accessFromPod } from './in-cluster.ts'
import { readKubeconfig, selectContext, type Context } from './kubeconfig-file.ts'
import { accessFromObject, type KubeConfigObject } from './kubeconfig-object.ts'
import { accessFromContext } from './kubeconfig.ts'

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'
const REMEDY = 'Set KUBECONFIG or pass --kubeconfig; `setpoint cluster` starts a local cluster.'

/** Looks in the given kubeconfig, or else in KUBECONFIG, the pod and the home file, in that order. */
export async function findAccess(
  { kubeconfig, context }: { readonly kubeconfig?: string | KubeConfigObject; readonly context?: string },
  env: Environment = process.env,
  serviceAccount: string = SERVICE_ACCOUNT,
): Promise<Access> {
  if (typeof kubeconfig === 'object') return accessFromObject(kubeconfig, context, env)
  if (kubeconfig) return accessFromContext(await readContext(kubeconfig, context), env)

  const fromFiles = async (paths: string[]): Promise<Access | undefined> => {
    const files = (await Promise.all(paths.map(readKubeconfig))).filter((file) => file !== undefined)
    const selected = selectContext(files, context)
    return selected && accessFromContext(selected, env)
  }
  refuseContent(env.KUBECONFIG ?? '', 'KUBECONFIG')
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean)
  const home = join(env.HOME || homedir(), '.kube', 'config')
  // A KUBECONFIG that leads nowhere must not fall through to the home file, which may be production.
  const access =
    (await fromFiles(listed)) ??
    (context ? undefined : await accessFromPod(env, serviceAccount)) ??
    (listed.length > 0 ? undefined : await fromFiles([home]))
  if (access) return access
  const pod = env.KUBERNETES_SERVICE_HOST && !context ? 'this pod mounts no ServiceAccount token, ' : ''
  throw new ConfigError(
    listed.length > 0
      ? `Cannot find a cluster: ${pod}KUBECONFIG names only missing or empty files (${listed.join(', ')}). ${REMEDY}`
      : `Cannot find a kubeconfig: ${pod}KUBECONFIG is not set, and ${home} is missing or empty. ${REMEDY}`,
  )
}

/** Errors quote paths, so a kubeconfig's text, plain or as a Secret holds it, must never be taken for one. */
function refuseContent(path: string, what: string): void {
  const isContent = (text: string): boolean => /\b(clusters|users)("\s*:|:\s)/.test(text)
  if (/\n./s.test(path) || isContent(path) || isContent(Buffer.from(path, 'base64').toString()))
    throw new ConfigError(
      `Cannot use ${what}: it must be a file's path, and looks like a file's content. ` +
        'Write it to a file, or pass a KubeConfig from @kubernetes/client-node to connect().',
    )
}

/** A context of one file, which must exist. */
async function readContext(path: string, context?: string): Promise<Context> {
  refuseContent(path, 'the kubeconfig')
  const file = await readKubeconfig(path)
  if (!file) throw new ConfigError(`Cannot read the kubeconfig ${path}: there is no such file. Correct the path.`)
  return selectContext([file], context) ?? file.refuse('defines no cluster')
}
