/** Where the certificate comes from. Writes to the shared Secret carry a resourceVersion, so one issuer wins. */
import { ignoreStatus } from '../../client/errors.ts'
import { Secret } from '../../kinds/core.ts'
import type { DraftOf } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import { covers, issueIdentity, parseIdentity, readIdentity, renewalTime, type ServingCertificate } from './identity.ts'
import { INSTANCE_ANNOTATION, secretName, serviceName } from '../names.ts'
import type { WebhookHost } from '../webhook.ts'

/** Two replicas whose clocks are months apart each find the other's certificate invalid, and must not keep replacing it. */
const CLOCK_SKEW_PAUSE = 60_000

export interface CertificateSource {
  /** What the configurations are named after. Known after the first `read`. */
  readonly instance: string | undefined
  /** The certificate that every replica should be serving. */
  read(signal: AbortSignal): Promise<ServingCertificate>
}

export function secretKey({ operator, namespace }: WebhookHost): ObjectKey {
  return { name: secretName(operator), namespace }
}

/** Files that someone else renews. */
export class MountedCertificate implements CertificateSource {
  instance: string | undefined
  readonly #host: WebhookHost
  readonly #folder: string
  #asked = false

  constructor(host: WebhookHost, folder: string) {
    this.#host = host
    this.#folder = folder
  }

  async read(signal: AbortSignal): Promise<ServingCertificate> {
    if (!this.#asked) {
      const secret = await this.#host.client
        .find(Secret, secretKey(this.#host), { signal, metadataOnly: true })
        .catch(ignoreStatus(403))
      this.instance = secret?.metadata.annotations?.[INSTANCE_ANNOTATION]
      this.#asked = true
    }
    return readIdentity(this.#folder)
  }
}

/** Issues a new certificate whenever the Secret's is missing, damaged, not valid yet, due for renewal, or lacks a host. */
export class SharedCertificate implements CertificateSource {
  instance: string | undefined
  readonly #host: WebhookHost
  readonly #hosts: readonly string[]
  /** Issued and not stored yet. Kept, so that a write that keeps failing does not issue again each time. */
  #unsaved: ServingCertificate | undefined
  /** When this replica last replaced a certificate for not being valid yet. */
  #skewSeenAt = -Infinity

  constructor(host: WebhookHost) {
    const { operator, namespace, webhooks, url } = host
    const services = webhooks.map(({ type }) => `${serviceName(operator, type)}.${namespace}.svc`)
    this.#host = host
    this.#hosts = [...new Set([...services, ...(url ? [new URL(url).hostname.replace(/^\[|\]$/g, '')] : [])])]
  }

  async read(signal: AbortSignal): Promise<ServingCertificate> {
    const { client, log, operator, namespace } = this.#host
    const key = secretKey(this.#host)
    const secret = (await client.find(Secret, key, { signal })) ?? (await this.#create(signal))
    this.instance = secret?.metadata.annotations?.[INSTANCE_ANNOTATION] ?? this.instance
    const stored = identityIn(secret)
    if (stored && this.#isGood(stored, this.#hosts)) {
      this.#unsaved = undefined
      return stored
    }

    const isEarly = stored !== undefined && Date.now() < stored.notBefore
    if (isEarly && performance.now() < this.#skewSeenAt + CLOCK_SKEW_PAUSE)
      throw new Error(`Secret "${key.name}" again holds a certificate that is not valid yet. Check the nodes' clocks.`)

    // Other replicas' hosts stay in, or each would replace the other's certificate for ever.
    const hosts = [...new Set([...this.#hosts, ...(stored?.hosts ?? [])])]
    if (!this.#unsaved || !this.#isGood(this.#unsaved, this.#hosts)) {
      // The API server judges the certificate by its own clock, which also stamped the Secret.
      const created = secret?.metadata.creationTimestamp
      this.#unsaved = await issueIdentity(operator, hosts, created ? Date.parse(created) : undefined)
      if (!secret) log.warn(`Namespace "${namespace}" does not exist, so the webhook certificate is kept in memory.`)
    }
    const issued = this.#unsaved
    if (!secret) return issued
    const encode = (text: string): string => Buffer.from(text).toString('base64')
    const data = {
      'ca.crt': encode(issued.authorities.join('')),
      'tls.crt': encode(issued.cert),
      'tls.key': encode(issued.key),
    }
    const metadata = { resourceVersion: secret.metadata.resourceVersion }
    await client.patch(Secret, key, { metadata, data }, { signal })
    this.#unsaved = undefined
    if (isEarly) this.#skewSeenAt = performance.now()
    log.info({ secret: key.name, expires: new Date(issued.notAfter).toISOString() }, 'Issued a webhook certificate')
    return issued
  }

  #isGood(identity: ServingCertificate, hosts: readonly string[]): boolean {
    return Date.now() < renewalTime(identity) && covers(identity, hosts)
  }

  /** By server-side apply, the only way to create that RBAC can limit by name. */
  async #create(signal: AbortSignal): Promise<DraftOf<typeof Secret> | undefined> {
    const annotations = this.instance ? { [INSTANCE_ANNOTATION]: this.instance } : undefined
    const metadata = { ...secretKey(this.#host), annotations }
    return this.#host.client.apply(Secret, { metadata }, { signal }).catch(ignoreStatus(404))
  }
}

function identityIn(secret: DraftOf<typeof Secret> | undefined): ServingCertificate | undefined {
  const field = (name: string): string => Buffer.from(secret?.data?.[name] ?? '', 'base64').toString()
  try {
    return parseIdentity(field('tls.crt'), field('tls.key'), field('ca.crt'))
  } catch {
    return undefined
  }
}
