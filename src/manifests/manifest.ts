import type { BodyOf, Kind } from '../resource/kind.ts'
import type { InstallObject, WebhookInstall } from '../webhook/configuration.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'

export type { InstallObject }

export function manifest<K extends Kind>(
  { apiVersion, kind }: K,
  metadata: InstallObject['metadata'],
  body: BodyOf<K>,
): InstallObject {
  return { apiVersion, kind, metadata, ...(body as object) }
}

/** Choices of an install. Namespaces and the image are opaque text here, so a chart can pass placeholders. */
export interface InstallOptions {
  /** Where the operator runs. Default `<name>-system`. */
  readonly namespace?: string
  /** The only namespaces that it watches, and in which it gets Roles. Default: all, with a ClusterRole. */
  readonly watchNamespaces?: readonly string[]
  /** In place of `watchNamespaces`: the labels of the namespaces that it works in. It gets a ClusterRole. */
  readonly namespaceSelector?: Readonly<Record<string, string>>
  /** Default `<name>:dev`. */
  readonly image?: string
  /** Points the webhooks here in place of their Services, for an operator that runs outside the cluster. */
  readonly webhookUrl?: string
  /** Names the webhook configurations in place of the operator, so that several copies can share a cluster. */
  readonly instance?: string
}

export function defaultNamespace(operator: string): string {
  return `${operator}-system`
}

/** The name of the operator's ServiceAccount and of its Deployment. */
export function managerName(operator: string): string {
  return `${operator}-controller-manager`
}

/** The labels of the operator's pods. */
export function podLabels(operator: string): Record<string, string> {
  return { 'control-plane': 'controller-manager', 'app.kubernetes.io/name': operator }
}

export function webhookInstall({ name, webhooks }: OperatorDeclaration, options: InstallOptions): WebhookInstall {
  const { namespace = defaultNamespace(name), watchNamespaces, namespaceSelector, webhookUrl, instance } = options
  return {
    operator: name,
    namespace,
    webhooks,
    namespaces: watchNamespaces,
    namespaceSelector,
    url: webhookUrl,
    instance,
  }
}

interface ImageReference {
  readonly repository: string
  readonly tag?: string
  readonly digest?: string
}

const HOST = String.raw`(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[\da-fA-F:]+\])(?::\d+)?`
const PART = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*'
const REFERENCE = new RegExp(
  String.raw`^((?:${HOST}/)?${PART}(?:/${PART})*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[\da-f]{64}))?$`,
)

/** The parts of `[host/]name[:tag][@digest]`, or `undefined` for anything else. */
export function parseImage(reference: string): ImageReference | undefined {
  const [, repository, tag, digest] = REFERENCE.exec(reference) ?? []
  return repository === undefined ? undefined : { repository, tag, digest }
}
