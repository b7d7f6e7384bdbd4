import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { KeyPair } from '../webhook/certificates/x509.ts'
import { loopbackCertificates } from './certificates.ts'

const NAME = 'setpoint'

/** How to reach a cluster as one user. */
export interface Access {
  readonly server: string
  /** The authority's certificate, in PEM. */
  readonly ca: string
  readonly token: string
  readonly namespace?: string
}

/** Writes a kubeconfig that only this user can read. It is JSON, which needs no YAML parser. */
export async function writeKubeconfig(path: string, { server, ca, token, namespace }: Access): Promise<string> {
  const name = NAME
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  }
  await writeFile(path, `${JSON.stringify(config, null, 2)}\n`, { mode: 0o600 })
  return path
}

/** Reads what {@link writeKubeconfig} wrote. Any other file gives `undefined`. */
export async function readAccess(path: string): Promise<Access | undefined> {
  try {
    const { clusters, users } = JSON.parse(await readFile(path, 'utf8')) as {
      clusters: [{ name: string; cluster: { server: string; 'certificate-authority-data': string } }]
      users: [{ user: { token: string } }]
    }
    const [{ name, cluster }] = clusters
    const ca = Buffer.from(cluster['certificate-authority-data'], 'base64').toString()
    return name === NAME ? { server: cluster.server, ca, token: users[0].user.token } : undefined
  } catch {
    return undefined
  }
}

/** Makes a cluster's random credentials, and writes the files that its programs' flags name. */
export async function writeCredentials(
  folder: string,
  server: string,
  serviceAddress: string,
): Promise<{ admin: Access; authority: KeyPair }> {
  const certificates = await loopbackCertificates([serviceAddress, 'kubernetes.default.svc'])
  const [token, controllerToken] = [randomBytes(24).toString('hex'), randomBytes(24).toString('hex')]
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const files = {
    'ca.crt': certificates.authority.cert,
    'server.crt': certificates.server.cert,
    'server.key': certificates.server.key,
    'service-accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'tokens.csv':
      `${token},admin,admin,system:masters\n` +
      `${controllerToken},system:kube-controller-manager,controller-manager,system:masters\n`,
  }
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text, { mode: 0o600 })
  const admin = { server, ca: certificates.authority.cert, token }
  await writeKubeconfig(join(folder, 'controller-manager.kubeconfig'), { ...admin, token: controllerToken })
  return { admin, authority: certificates.authority }
}
