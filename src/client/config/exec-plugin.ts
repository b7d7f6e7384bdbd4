/** Runs a kubeconfig's credential plugin without blocking the event loop. Its output never reaches an error. */
import { parseDocuments } from '../../documents/read.ts'
import { ConfigError } from '../../resource/errors.ts'
import { fieldOf } from '../../resource/json.ts'
import type { Environment } from './access.ts'
import { bearer, fileProblem, type Identity } from './credentials.ts'
import type { Section } from './kubeconfig-file.ts'

const V1 = 'client.authentication.k8s.io/v1'
const V1BETA1 = 'client.authentication.k8s.io/v1beta1'
/** Long enough to log in through a browser. Every request waits for the one run, so it must end. */
const TIME_LIMIT = 120_000
const OUTPUT_LIMIT = 1 << 20

interface Launch {
  readonly command: string
  readonly args: string[]
  readonly env: Environment
  readonly interactive: boolean
  readonly installHint: string | undefined
}

export function execPlugin(
  exec: Section,
  cluster: Section,
  env: Environment,
): (ca: string | undefined, signal: AbortSignal) => Promise<Identity> {
  const command = exec.command('command') ?? exec.refuse('has no "command"')
  const apiVersion = exec.text('apiVersion') ?? ''
  if (apiVersion !== V1 && apiVersion !== V1BETA1) exec.refuse(`needs "apiVersion" to be ${V1} or ${V1BETA1}`)
  const mode = exec.text('interactiveMode') ?? (apiVersion === V1BETA1 ? 'IfAvailable' : '')
  if (!['Never', 'IfAvailable', 'Always'].includes(mode))
    exec.refuse('needs "interactiveMode" to be Never, IfAvailable or Always')
  const args = exec.texts('args')
  const variables = Object.fromEntries(
    exec.sections('env').map((each) => [each.text('name') ?? each.refuse('has no "name"'), each.text('value') ?? '']),
  )
  const providesCluster = exec.flag('provideClusterInfo')

  return async (ca, signal) => {
    const interactive = mode !== 'Never' && (await import('node:tty')).isatty(0)
    if (mode === 'Always' && !interactive) exec.refuse('has "interactiveMode: Always", but there is no terminal')
    const spec = { interactive, cluster: providesCluster ? clusterInfo(cluster, ca) : undefined }
    const info = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec })
    const launch = { command, args, interactive, installHint: exec.text('installHint') }
    const output = await run({ ...launch, env: { ...env, ...variables, KUBERNETES_EXEC_INFO: info } }, signal)
    const [printed] = await parseDocuments(output, command).catch(() => [])
    return identityOf(printed?.value, command, apiVersion)
  }
}

function clusterInfo(cluster: Section, ca: string | undefined): object {
  const extension = cluster
    .sections('extensions')
    .find((each) => each.text('name') === 'client.authentication.k8s.io/exec')
  return {
    server: cluster.text('server'),
    'tls-server-name': cluster.text('tls-server-name'),
    'insecure-skip-tls-verify': cluster.flag('insecure-skip-tls-verify') || undefined,
    'certificate-authority-data': ca && Buffer.from(ca.endsWith('\n') ? ca : `${ca}\n`).toString('base64'),
    'proxy-url': cluster.text('proxy-url'),
    'disable-compression': cluster.flag('disable-compression') || undefined,
    config: extension?.fields.extension ?? null,
  }
}

function failure(command: string, problem: string): ConfigError {
  return new ConfigError(`Cannot get credentials from the exec plugin ${command}: ${problem}`)
}

async function run({ command, args, env, interactive, installHint }: Launch, signal: AbortSignal): Promise<Buffer> {
  const { spawn } = await import('node:child_process')
  return new Promise((resolve, reject) => {
    // As in kubectl, the plugin talks to the user on standard error.
    const child = spawn(command, args, {
      env,
      signal,
      killSignal: 'SIGKILL',
      stdio: [interactive ? 0 : 'ignore', 'pipe', 2],
    })
    const fail = (problem: string): void => {
      clearTimeout(timer)
      child.kill('SIGKILL')
      child.stdout?.destroy()
      reject(failure(command, problem))
    }
    const timer = setTimeout(
      fail,
      TIME_LIMIT,
      `it did not finish in ${TIME_LIMIT / 1000} s. Run it by hand to see why.`,
    )
    const chunks: Buffer[] = []
    let size = 0
    child.stdout?.on('data', (chunk: Buffer) => {
      chunks.push(chunk)
      if ((size += chunk.length) > OUTPUT_LIMIT) fail('it printed more than 1 MiB.')
    })
    child.on('error', (error) => fail(`${fileProblem(error)}. ${installHint ?? 'Install it, or correct "command".'}`))
    child.on('close', (code, killedBy) => {
      if (code !== 0)
        return fail(`it ended with ${killedBy ?? `exit code ${code}`}. Its own messages are on standard error.`)
      clearTimeout(timer)
      resolve(Buffer.concat(chunks))
    })
  })
}

function identityOf(credential: unknown, command: string, apiVersion: string): Identity {
  if (fieldOf(credential, 'apiVersion') !== apiVersion)
    throw failure(command, `it did not print an ExecCredential of ${apiVersion}, the kubeconfig's "apiVersion".`)
  const [token, cert, key, expiry] = ['token', 'clientCertificateData', 'clientKeyData', 'expirationTimestamp'].map(
    (name) => {
      const value = fieldOf(fieldOf(credential, 'status'), name)
      return typeof value === 'string' && value ? value : undefined
    },
  )
  if (!cert !== !key || (!token && !cert))
    throw failure(command, 'it gave neither a token nor a certificate with its key.')
  const expires = expiry ? Date.parse(expiry) : Infinity
  if (Number.isNaN(expires)) throw failure(command, 'its "expirationTimestamp" is not an RFC 3339 time.')
  return { headers: token ? { authorization: bearer(token, `the exec plugin ${command}`) } : {}, cert, key, expires }
}
