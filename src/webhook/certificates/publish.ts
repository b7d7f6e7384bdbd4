/**
 * Writes the caBundle and the address of each webhook. Until asked to prune it only adds authorities,
 * so no replica ever takes away one that another still serves under.
 */
import { ignoreStatus } from '../../client/errors.ts'
import { equalJson } from '../../resource/json.ts'
import { type BodyOf, type Kind, resourceName } from '../../resource/kind.ts'
import {
  type ClientConfig,
  clientConfigOf,
  configurationsOf,
  type InstallObject,
  type WebhookInstall,
} from '../configuration.ts'
import { certificatesIn } from './identity.ts'
import type { WebhookHost } from '../webhook.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import type { KubeObject } from '../../resource/object.ts'
import { disownConversion } from '../conversion/crd-ownership.ts'
import { groupVersions } from '../conversion/conversion.ts'
import { admissionPath, conversionPath, webhookName } from '../names.ts'

/** Marks what `--webhook-url` redirected, so that the operator in the cluster can point it back at its Service. */
const REDIRECTED = 'setpoint.dev/webhook-url'
const INJECTORS = /^(cert-manager\.io\/inject-|service\.beta\.openshift\.io\/inject-cabundle)/
/** Keeps the bundle small during a crash loop in which every start issues a new authority. */
const MOST_FORMER_AUTHORITIES = 8

interface Publication {
  readonly authorities: readonly string[]
  /** Drop every other authority. */
  readonly prune: boolean
  /** Whether this is the first time since the process started. */
  readonly first: boolean
  /** Also repoint webhooks that another process has redirected. Only now and then, or the two would fight without pause. */
  readonly reclaim: boolean
  readonly signal: AbortSignal
}

/** Resolves with whether it had to write. */
export async function publish(host: WebhookHost, caller: Caller, publication: Publication): Promise<boolean> {
  const { client, log, url } = host
  const { kind, name } = caller
  const { first, reclaim, signal } = publication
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
    const mayMove = url ? reclaim || !place.url || new URL(place.url).port === '0' : first && REDIRECTED in annotations
    const target = wanted && mayMove ? wanted : place
    const next = { ...target, caBundle: isInjected ? caBundle : bundleWith(caBundle, publication) }
    moved ||= !equalJson(target, place)
    changed ||= !equalJson(next, current)
    return next
  })
  if (!changed) {
    await disown(host, caller, stored, signal)
    return !found
  }
  const metadata = { resourceVersion, annotations: moved ? { [REDIRECTED]: url ?? null } : undefined }
  const written = await client.patch(kind, { name }, { metadata, ...fields }, { signal, fieldManager: host.operator })
  if (moved) log.info(`Pointed ${kind.kind} "${name}" at ${url ?? 'its Service'}`)
  await disown(host, caller, written, signal)
  return true
}

/** This takes a write of its own, because a write always gives its author the fields that it changes. */
async function disown(
  host: WebhookHost,
  { kind }: Caller,
  { metadata }: KubeObject,
  signal: AbortSignal,
): Promise<void> {
  const { name, resourceVersion } = metadata
  const managedFields = disownConversion(metadata.managedFields, host.operator)
  if (managedFields)
    await host.client.patch(kind, { name }, { metadata: { resourceVersion, managedFields } }, { signal })
}

async function create(host: WebhookHost, caller: Caller, { signal }: Publication): Promise<StoredCaller | undefined> {
  const { kind, name, manifest } = caller
  if (!manifest) return undefined
  const body: BodyOf<Kind> = { ...manifest, metadata: { name, annotations: { [REDIRECTED]: host.url ?? '' } } }
  const created = await host.client.create(kind, body, { signal }).catch(ignoreStatus(403))
  if (created) host.log.info(`Created ${kind.kind} "${name}". It outlives this process: delete it when you are done.`)
  return created
}

/** The same text if nothing needs to change. */
function bundleWith(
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

/** A stored configuration or CRD. */
interface StoredCaller extends KubeObject {
  webhooks?: { name: string; clientConfig: ClientConfig }[]
  spec?: { conversion?: { webhook?: { clientConfig?: ClientConfig } } }
}

/** One webhook in a caller: where it points now, and where it should if the operator declares it. */
interface Route {
  readonly current: ClientConfig
  readonly wanted?: ClientConfig
}

/** An object that makes the API server call this operator: a webhook configuration, or a CRD with conversions. */
interface Caller {
  readonly kind: Kind
  readonly name: string
  /** The whole object, for those that the operator may create. */
  readonly manifest?: InstallObject
  /** The declared webhooks that `stored` would never call. */
  missing(stored: StoredCaller): string[]
  /** The fields of a merge patch that gives each webhook what `change` returns. */
  patch(stored: StoredCaller, change: (route: Route) => ClientConfig): object
}

export function callersOf(install: WebhookInstall): Caller[] {
  const configurations = configurationsOf(install).map(({ kind, manifest, admissions }): Caller => {
    const wanted = new Map(
      admissions.map((each) => [
        webhookName(install.operator, each),
        clientConfigOf(install, each.type, admissionPath(each)),
      ]),
    )
    return {
      kind,
      manifest,
      name: manifest.metadata.name,
      missing: ({ webhooks = [] }) => [...wanted.keys()].filter((name) => !webhooks.some((each) => each.name === name)),
      patch: ({ webhooks = [] }, change) => ({
        webhooks: webhooks.map((entry) => ({
          ...entry,
          clientConfig: change({ current: entry.clientConfig, wanted: wanted.get(entry.name) }),
        })),
      }),
    }
  })
  const crds = groupVersions([], install.webhooks).map(({ storage }): Caller => ({
    kind: CustomResourceDefinition,
    name: resourceName(storage),
    missing: ({ spec }) => (spec?.conversion?.webhook?.clientConfig ? [] : ['conversion']),
    patch({ spec }, change) {
      const current = spec?.conversion?.webhook?.clientConfig
      if (!current) return {}
      const next = change({ current, wanted: clientConfigOf(install, 'conversion', conversionPath(storage)) })
      return { spec: { conversion: { webhook: { clientConfig: { url: null, service: null, ...next } } } } }
    },
  }))
  return [...configurations, ...crds]
}
