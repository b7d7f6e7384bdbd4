import { createAuthority, issueCertificate, type KeyPair } from '../webhook/certificates/x509.ts'

/** A throw-away authority, and a server certificate that it signed. */
export interface LoopbackCertificates {
  readonly authority: KeyPair
  readonly server: KeyPair
}

/** Certificates for a server on `localhost`, `127.0.0.1`, `::1` and any further `hosts`. */
export async function loopbackCertificates(hosts: readonly string[] = []): Promise<LoopbackCertificates> {
  const authority = await createAuthority('setpoint-local-ca')
  const server = await issueCertificate(authority, {
    commonName: 'localhost',
    hosts: ['localhost', '127.0.0.1', '::1', ...hosts],
  })
  return { authority, server }
}
