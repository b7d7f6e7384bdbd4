import type { ManifestObject } from '../../documents/read.ts'

/** What a bundle says that the declarations do not: its version, and how a catalog presents it. */
export interface BundleAbout {
  /** Semantic, such as `1.2.0`. */
  readonly version: string
  /** Default `<name>:dev`. */
  readonly image?: string
  /** The processors that the image runs on, as Go names them. Default: amd64 and arm64. */
  readonly architectures?: readonly string[]
  /** The first is the default. Default: `stable`. */
  readonly channels?: readonly string[]
  readonly displayName?: string
  /** One line. */
  readonly summary?: string
  /** Markdown. */
  readonly description?: string
  readonly provider?: string
  readonly maintainers?: readonly { readonly name: string; readonly email: string }[]
  readonly links?: readonly { readonly name: string; readonly url: string }[]
  readonly keywords?: readonly string[]
  readonly categories?: readonly string[]
  readonly capabilities?: string
  readonly icon?: { readonly base64data: string; readonly mediatype: string }
  /** The version that this one upgrades. */
  readonly replaces?: string
  readonly skipRange?: string
  readonly minKubeVersion?: string
  /** The images that the operator runs, by name, for those who mirror a catalog. */
  readonly relatedImages?: Readonly<Record<string, string>>
  /** Grants in every namespace what the declarations ask for in a named one. */
  readonly clusterWideAccess?: boolean
  /** Those of other kinds than the operator's are ignored. */
  readonly samples?: readonly ManifestObject[]
}
