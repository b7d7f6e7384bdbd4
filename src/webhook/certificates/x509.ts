// @peculiar/x509 needs this polyfill to be loaded first.
import 'reflect-metadata'
import * as x509 from '@peculiar/x509'
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto'
import { isIP } from 'node:net'

/** A certificate and its private key, in PEM, as `node:tls` takes them. */
export interface KeyPair {
  readonly cert: string
  readonly key: string
}

/** When a certificate is valid. */
export interface Validity {
  /** Default: an hour ago, for peers whose clocks are behind. */
  readonly notBefore?: Date
  /** Default: in a year. */
  readonly notAfter?: Date
}

/** Who a certificate is for. */
export interface CertificateSubject extends Validity {
  /** To the API server, a client's user name. */
  readonly commonName: string
  /** To the API server, a client's groups. */
  readonly organizations?: readonly string[]
  /** DNS names and IP addresses. With any, it is a server's certificate; with none, a client's. */
  readonly hosts?: readonly string[]
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
const HOUR = 3_600_000

/** A self-signed certificate authority. */
export async function createAuthority(commonName: string, validity: Validity = {}): Promise<KeyPair> {
  const keys = await generateKeys()
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...commonFields(validity),
    name: [{ CN: [commonName] }],
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  })
  return toPem(certificate, keys)
}

/** A new key, and a certificate for it signed by an authority from {@link createAuthority}. */
export async function issueCertificate(authority: KeyPair, subject: CertificateSubject): Promise<KeyPair> {
  const { commonName, organizations = [], hosts = [] } = subject
  const keys = await generateKeys()
  const issuer = new x509.X509Certificate(authority.cert)
  const signingKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' })
  const names = hosts.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value }))
  const certificate = await x509.X509CertificateGenerator.create({
    ...commonFields(subject),
    subject: [...organizations.map((name) => ({ O: [name] })), { CN: [commonName] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', signingKey, ALGORITHM, false, ['sign']),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[names.length ? 'serverAuth' : 'clientAuth']]),
      // Tells apart two authorities of one name, as during a rotation.
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  })
  return toPem(certificate, keys)
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify'])
}

function commonFields({
  notBefore = new Date(Date.now() - HOUR),
  notAfter = new Date(Date.now() + 365 * 24 * HOUR),
}: Validity): Required<Validity> & { serialNumber: string; signingAlgorithm: typeof ALGORITHM } {
  // The leading 01 keeps the serial number positive, which Go insists on.
  return { notBefore, notAfter, serialNumber: `01${randomBytes(15).toString('hex')}`, signingAlgorithm: ALGORITHM }
}

function toPem(certificate: x509.X509Certificate, { privateKey }: webcrypto.CryptoKeyPair): KeyPair {
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString()
  return { cert: `${certificate.toString('pem')}\n`, key }
}
