import type { BodyOf, Kind } from '../resource/kind.ts'

/** An object to install, of any kind. */
export interface InstallObject {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: {
    readonly name: string
    readonly namespace?: string
    readonly labels?: Readonly<Record<string, string>>
    readonly annotations?: Readonly<Record<string, string>>
  }
}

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
