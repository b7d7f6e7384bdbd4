/** Gives etcd an address that only this user can use. It holds every Secret, and has no authorization of its own. */
import { existsSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { issueCertificate } from '../webhook/certificates/x509.ts'
import { loopbackCertificates } from './certificates.ts'
import { ETCD, ETCD_PEER, type EtcdUrls } from './flags.ts'
import { reservePort } from './port.ts'

export interface EtcdAddress extends EtcdUrls {
  /** False while a dial is sure to fail. */
  mayAnswer(): boolean
  /** Removes what a killed etcd has left, and would keep the next from listening. */
  clear(): Promise<void>
  release(): void
}

export function etcdOnSockets(folder: string): EtcdAddress {
  const fileOf = (url: string): string => join(folder, new URL(url).host)
  return {
    client: ETCD,
    peer: ETCD_PEER,
    mayAnswer: () => existsSync(fileOf(ETCD)),
    async clear() {
      for (const url of [ETCD, ETCD_PEER]) await rm(fileOf(url), { force: true })
    },
    release() {},
  }
}

/** For Windows, which allows no colon in a file's name, while etcd demands one in that of its socket. */
export async function etcdOnPorts(folder: string): Promise<EtcdAddress> {
  const { authority, server } = await loopbackCertificates()
  const apiServer = await issueCertificate(authority, { commonName: 'kube-apiserver' })
  const files = {
    'etcd-ca.crt': authority.cert,
    'etcd.crt': server.cert,
    'etcd.key': server.key,
    'etcd-client.crt': apiServer.cert,
    'etcd-client.key': apiServer.key,
  }
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text, { mode: 0o600 })
  const client = await reservePort()
  const peer = await reservePort().catch((error: unknown) => {
    client.release()
    throw error
  })
  return {
    client: `https://127.0.0.1:${client.port}`,
    peer: `https://127.0.0.1:${peer.port}`,
    mayAnswer: () => true,
    clear: async () => {},
    release: () => [client, peer].forEach((port) => port.release()),
  }
}
