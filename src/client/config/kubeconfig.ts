/** Gives a kubeconfig's context the meaning that it has to kubectl, or refuses it by name. */
import type { Access, Environment } from './access.ts'
import { bearer, Credentials, FILE_LIFETIME, rotatingFile, type Identity } from './credentials.ts'
import { execPlugin } from './exec-plugin.ts'
import type { Context, Section } from './kubeconfig-file.ts'
import { chooseProxy } from './proxy-rules.ts'

type Source = () => Promise<string | undefined>

export async function accessFromContext(context: Context, env: Environment): Promise<Access> {
  const { cluster, user, namespace = 'default' } = context
  const server = serverOf(cluster)
  const insecure = cluster.flag('insecure-skip-tls-verify')
  const impersonation = impersonationOf(user)
  const proxy = chooseProxy(server, cluster.text('proxy-url'), env)
  const access = { server, namespace, insecure, proxy, serverName: cluster.text('tls-server-name') }
  // kubectl sends no credentials in the clear.
  if (server.protocol === 'http:')
    return { ...access, credentials: new Credentials(async () => ({ headers: impersonation, expires: Infinity })) }

  const ca = pemOf(cluster, 'certificate-authority')
  if (ca && insecure) cluster.refuse('has both a certificate authority and "insecure-skip-tls-verify": remove one')
  const own = ownIdentity(user)
  const plugin = !own && user.has('exec') ? execPlugin(user.section('exec'), cluster, env) : undefined
  const credentials = new Credentials(async (signal) => {
    const authority = await ca?.()
    const identity = await (own?.() ?? plugin?.(authority, signal))
    const expires = identity?.expires ?? Date.now() + FILE_LIFETIME
    return { ...identity, ca: authority, headers: { ...identity?.headers, ...impersonation }, expires }
  })
  // A missing file is reported now. A plugin may prompt or take long, so it waits for the first request.
  await (plugin ? ca?.() : credentials.refresh())
  return { ...access, credentials }
}

function serverOf(cluster: Section): URL {
  const text = cluster.text('server') ?? cluster.refuse('has no "server"')
  const url = URL.parse(text.includes('://') ? text : `http://${text}`)
  return url && /^https?:$/.test(url.protocol)
    ? url
    : cluster.refuse('needs a URL such as https://host:6443 in "server"')
}

function pemOf(section: Section, key: string): Source | undefined {
  const [path, data] = [section.path(key), section.base64(`${key}-data`)]
  if (path && data) section.refuse(`has both "${key}" and "${key}-data": remove one`)
  if (!path && !data) return undefined
  const read = path ? rotatingFile(path, `${key} file`) : async (): Promise<string | undefined> => data
  return async () => {
    const pem = await read()
    return pem?.includes('-----BEGIN ') ? pem : section.refuse(`needs PEM in "${path ? key : `${key}-data`}"`)
  }
}

/** The credentials that the entry itself holds. As in kubectl, they win over a plugin. */
function ownIdentity(user: Section): (() => Promise<Identity>) | undefined {
  if (user.has('auth-provider'))
    user.refuse(
      `uses the auth-provider "${user.section('auth-provider').text('name')}", which is not supported. ` +
        'Use an exec plugin, such as kubelogin, or pass a KubeConfig from @kubernetes/client-node to connect()',
    )
  const [token, tokenFile] = [user.text('token'), user.path('tokenFile')]
  const [username, password = ''] = [user.text('username'), user.text('password')]
  if (username && (token || tokenFile)) user.refuse('has both a token and a "username": remove one')
  const cert = pemOf(user, 'client-certificate')
  const key = cert && (pemOf(user, 'client-key') ?? user.refuse('has a client certificate but no "client-key"'))
  if (!token && !tokenFile && !username && !cert) return undefined

  const readToken: Source = tokenFile ? rotatingFile(tokenFile, 'token file', token) : async () => token
  return async () => {
    const current = await readToken()
    const headers: Record<string, string> = {}
    if (current) headers.authorization = bearer(current, tokenFile ?? user.file)
    if (username) headers.authorization = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`
    return { headers, cert: await cert?.(), key: await key?.(), expires: Date.now() + FILE_LIFETIME }
  }
}

function impersonationOf(user: Section): Identity['headers'] {
  const headers: Record<string, string | string[]> = {}
  const add = (name: string, values: (string | undefined)[]): void => {
    if (values.some((value) => /\p{Cc}/u.test(value ?? '')))
      user.refuse('impersonates a name with a control character in it')
    // Node writes headers as Latin-1, and the server reads them as UTF-8.
    const bytes = values.flatMap((value) => (value ? Buffer.from(value).toString('latin1') : []))
    if (bytes.length > 0) headers[`impersonate-${name}`] = bytes
  }
  add('uid', [user.text('as-uid')])
  add('group', user.texts('as-groups'))
  const extra = user.section('as-user-extra')
  for (const key of Object.keys(extra.fields)) {
    const escaped = encodeURIComponent(key).replace(/[()]/g, (char) => `%${char.charCodeAt(0).toString(16)}`)
    add(`extra-${escaped.toLowerCase()}`, extra.texts(key))
  }
  if (Object.keys(headers).length > 0 && !user.has('as'))
    user.refuse('impersonates a UID, groups or extras without "as"')
  add('user', [user.text('as')])
  return headers
}
