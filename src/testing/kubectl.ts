import { execFile } from 'node:child_process'
import { findBinaries, type VersionChoice } from '../cluster/binaries.ts'
import { ConfigError } from '../resource/errors.ts'

export interface KubectlOptions extends VersionChoice {
  readonly kubeconfig: string
  /** Where kubectl keeps its cache, in place of the user's home. */
  readonly cache: string
  /** Default: the local cluster's. */
  readonly program?: string
  readonly input?: string
}

/** The environment in which kubectl sees one kubeconfig and none of the user's preferences. */
export function kubectlEnvironment({ kubeconfig, cache }: KubectlOptions): NodeJS.ProcessEnv {
  return { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: cache, KUBERC: 'off' }
}

/** Runs kubectl and gives its output. A non-zero exit throws, with kubectl's message. */
export async function runKubectl(args: readonly string[], options: KubectlOptions): Promise<string> {
  const program = options.program ?? (await findBinaries({ kubernetesVersion: options.kubernetesVersion })).kubectl
  if (!program) throw new ConfigError('Cannot find kubectl. Put it on PATH.')
  const env = kubectlEnvironment(options)
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout)
      const failure = new Error(`kubectl ${args[0]} failed: ${stderr.trim() || `exit code ${error.code}`}`)
      reject(Object.assign(failure, { code: error.code, stdout, stderr }))
    })
    child.stdin?.on('error', () => {}).end(options.input)
  })
}
