/** The objects that make the API server call this operator: its two configurations, and its CRDs with conversions. */
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { resourceName, type Kind } from '../../resource/kind.ts'
import type { KubeObject } from '../../resource/object.ts'
import {
  clientConfigOf,
  configurationsOf,
  type ClientConfig,
  type Manifest,
  type WebhookInstall,
} from '../configuration.ts'
import { groupVersions } from '../conversion/conversion.ts'
import { admissionPath, conversionPath, webhookName } from '../names.ts'

/** A stored configuration or CRD. */
export interface StoredCaller extends KubeObject {
  webhooks?: { name: string; clientConfig: ClientConfig }[]
  spec?: { conversion?: { webhook?: { clientConfig?: ClientConfig } } }
}

/** One webhook in a caller: where it points now, and where it should if the operator declares it. */
export interface Route {
  readonly current: ClientConfig
  readonly wanted?: ClientConfig
}

export interface Caller {
  readonly kind: Kind
  readonly name: string
  /** The whole object, for those that the operator may create. */
  readonly manifest?: Manifest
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
