/**
 * Tells the API server whom to trust and where to call. Until asked to prune it only adds authorities,
 * so no replica ever takes away one that another still serves under.
 */
import { isApiError } from '../../client/errors.ts'
import { equalJson } from '../../resource/json.ts'
import type { BodyOf, Kind } from '../../resource/kind.ts'
import type { Caller, Route, StoredCaller } from '../server/callers.ts'
import type { ClientConfig } from '../configuration.ts'
import { certificatesIn } from './identity.ts'
import type { WebhookHost } from '../webhook.ts'

/** Marks what `--webhook-url` redirected, so that the operator in the cluster can point it back at its Service. */
const REDIRECTED = 'setpoint.dev/webhook-url'
const INJECTORS = /^(cert-manager\.io\/inject-|service\.beta\.openshift\.io\/inject-cabundle)/
/** Bounds a bundle through a crash loop in which every start issues. */
const MOST_FORMER_AUTHORITIES = 8

export interface Publication {
  readonly authorities: readonly string[]
  /** Drop every other authority. */
  readonly prune: boolean
  /** The first since this process started. */
  readonly first: boolean
  /** Take the webhooks from another URL too. Not on every pass, or two processes would fight without pause. */
  readonly insist: boolean
  readonly signal: AbortSignal
}

/** Resolves with whether it had to write. */
export async function publish(host: WebhookHost, caller: Caller, publication: Publication): Promise<boolean> {
  const { client, log, url } = host
  const { kind, name } = caller
  const { first, insist, signal } = publication
  const found: StoredCaller | undefined = await client.find(kind, { name }, { signal })
  const stored = found ?? (first && url ? await create(host, caller, publication) : undefined)
  const missing = stored && caller.missing(stored)
  if (first && missing?.length !== 0)
    log.warn(
      `${kind.kind} "${name}" ${missing ? `lacks ${missing.join(', ')}` : 'is not installed'}, so the API server ` +
        'does not call it. Apply the manifests from `setpoint generate`; outside the cluster, pass --webhook-url.',
    )
  if (!stored) return false

  const { annotations = {}, resourceVersion } = stored.metadata
  const isInjected = host.certPath !== undefined && Object.keys(annotations).some((key) => INJECTORS.test(key))
  let changed = false
  let moved = false
  const fields = caller.patch(stored, ({ current, wanted }: Route): ClientConfig => {
    const { caBundle, ...place } = current
    const mayMove = url ? insist || !place.url : first && REDIRECTED in annotations
    const target = wanted && mayMove ? wanted : place
    const next = { ...target, caBundle: isInjected ? caBundle : bundleWith(caBundle, publication) }
    moved ||= !equalJson(target, place)
    changed ||= !equalJson(next, current)
    return next
  })
  if (!changed) return !found
  const metadata = { resourceVersion, annotations: moved ? { [REDIRECTED]: url ?? null } : undefined }
  await client.patch(kind, { name }, { metadata, ...fields }, { signal })
  if (moved) log.info(`Pointed ${kind.kind} "${name}" at ${url ?? 'its Service'}`)
  return true
}

async function create(host: WebhookHost, caller: Caller, { signal }: Publication): Promise<StoredCaller | undefined> {
  const { kind, name, manifest } = caller
  if (!manifest) return undefined
  const body: BodyOf<Kind> = { ...manifest, metadata: { name, annotations: { [REDIRECTED]: host.url ?? '' } } }
  try {
    const created = await host.client.create(kind, body, { signal })
    host.log.info(`Created ${kind.kind} "${name}". It outlives this process: delete it when you are done.`)
    return created
  } catch (error) {
    if (isApiError(error, 403)) return undefined
    throw error
  }
}

/** The same text if nothing needs to change. */
export function bundleWith(
  caBundle: string | undefined,
  { authorities, prune }: Pick<Publication, 'authorities' | 'prune'>,
): string | undefined {
  const present = certificatesIn(Buffer.from(caBundle ?? '', 'base64').toString())
  const former = present.filter((authority) => !authorities.includes(authority))
  const isComplete = authorities.every((authority) => present.includes(authority))
  if (authorities.length === 0 || (isComplete && !(prune && former.length > 0))) return caBundle
  const kept = prune ? [] : former.slice(0, MOST_FORMER_AUTHORITIES)
  return Buffer.from([...new Set(authorities), ...kept].join('')).toString('base64')
}
