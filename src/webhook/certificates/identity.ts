import { createPrivateKey, X509Certificate } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { isIP } from 'node:net'
import { join } from 'node:path'
import { ConfigError, messageOf } from '../../resource/errors.ts'

/** A server's certificate and key, and the authorities through which to trust it, in PEM. */
export interface ServingCertificate {
  readonly cert: string
  readonly key: string
  /** Empty when someone else tells the API server whom to trust. */
  readonly authorities: readonly string[]
  /** When the certificate, its chain and its authority are all valid. */
  readonly notBefore: number
  readonly notAfter: number
  readonly hosts: readonly string[]
}

/** Each certificate in a PEM text, in one spelling, so that they can be compared. Other text is dropped. */
export function certificatesIn(pem: string): string[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block).toString()]
    } catch {
      return []
    }
  })
}

type Period = Pick<ServingCertificate, 'notBefore' | 'notAfter'>

const HOUR = 3_600_000
const YEAR = 365 * 24 * HOUR

function periodOf({ validFrom, validTo }: X509Certificate): Period {
  return { notBefore: Date.parse(validFrom), notAfter: Date.parse(validTo) }
}

export function isValidNow({ notBefore, notAfter }: Period): boolean {
  return notBefore <= Date.now() && Date.now() < notAfter
}

/** Throws unless the key and the certificate belong together. */
export function parseIdentity(cert: string, key: string, ca: string): ServingCertificate {
  const parsed = new X509Certificate(cert)
  if (!parsed.checkPrivateKey(createPrivateKey(key))) throw new Error('the key does not match the certificate')
  const authorities = certificatesIn(ca)
  const chain = certificatesIn(cert).map((each) => new X509Certificate(each))
  const signers = authorities
    .map((each) => new X509Certificate(each))
    .filter(({ publicKey }) => (chain.at(-1) ?? parsed).verify(publicKey))
  // An authority that was renewed with the same key is there twice, and a client needs only one of them.
  const signer = signers.find((each) => isValidNow(periodOf(each))) ?? signers[0]
  const periods = [parsed, ...chain, ...(signer ? [signer] : [])].map(periodOf)
  return {
    cert,
    key,
    authorities,
    notBefore: Math.max(...periods.map(({ notBefore }) => notBefore)),
    notAfter: Math.min(...periods.map(({ notAfter }) => notAfter)),
    hosts: [...(parsed.subjectAltName ?? '').matchAll(/(?:DNS|IP Address):([\w.:*-]+)/g)].map(([, host = '']) => host),
  }
}

/** Whether a client that trusts its authorities would accept it for all of these hosts. */
export function covers({ cert, authorities }: ServingCertificate, hosts: readonly string[]): boolean {
  const leaf = new X509Certificate(cert)
  const top = new X509Certificate(certificatesIn(cert).at(-1) ?? cert)
  return (
    hosts.every((host) => (isIP(host) ? leaf.checkIP(host) : leaf.checkHost(host, { subject: 'never' }))) &&
    authorities.some((authority) => top.verify(new X509Certificate(authority).publicKey))
  )
}

/**
 * A third of its life, up to four months, is left for a renewal that fails at first.
 * One that is not valid yet was issued under a clock that was ahead, and is overdue.
 */
export function renewalTime({ notBefore, notAfter }: Period): number {
  return Date.now() < notBefore ? -Infinity : notAfter - Math.min(notAfter - notBefore, YEAR) / 3
}

/**
 * A certificate for a year from a new authority, whose key is then forgotten so that it can sign nothing else.
 *
 * @param past - A moment that has passed on the client's clock. The certificate is valid from then, even if ours is ahead.
 */
export async function issueIdentity(
  commonName: string,
  hosts: readonly string[],
  past: number = Infinity,
): Promise<ServingCertificate> {
  const { createAuthority, issueCertificate } = await import('./x509.ts')
  const notBefore = new Date(Math.min(Date.now(), past) - HOUR)
  const authority = await createAuthority(`${commonName}-ca`, { notBefore })
  const { cert, key } = await issueCertificate(authority, { commonName, hosts, notBefore })
  return parseIdentity(cert, key, authority.cert)
}

/** Reads `tls.crt`, `tls.key` and, if there is one, `ca.crt`. */
export async function readIdentity(folder: string): Promise<ServingCertificate> {
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8')
  try {
    return parseIdentity(...(await Promise.all([read('tls.crt'), read('tls.key'), read('ca.crt').catch(() => '')])))
  } catch (error) {
    throw new ConfigError(
      `Cannot use the certificate in ${folder}: ${messageOf(error)}. The folder needs tls.crt and tls.key, in PEM.`,
    )
  }
}
