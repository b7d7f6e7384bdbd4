import type { ZodType } from 'zod'
import type { KeptNulls, WithNulls } from './nulls.ts'
import type { Frozen, KubeObject, MetadataInput, ObjectMeta } from './object.ts'

/** Whether a kind's objects live in a namespace. */
export type Scope = 'Namespaced' | 'Cluster'

/** A column of `kubectl get`. */
export interface PrinterColumn {
  readonly name: string
  /** For example `.spec.replicas`. */
  readonly jsonPath: string
  /** By default, the type of the field that `jsonPath` names, or else `string`. */
  readonly type?: 'string' | 'integer' | 'number' | 'boolean' | 'date'
  readonly description?: string
  /** 1 shows the column only with `-o wide`. */
  readonly priority?: number
}

/** A CEL rule that the API server checks on every write. */
export interface ValidationRule {
  /** A CEL expression that must be true, such as `self.min <= self.max`. */
  readonly rule: string
  /** What the user sees when the rule is broken, on one line. It is also the fallback if `messageExpression` fails. */
  readonly message?: string
  /** CEL for a message that holds values, such as `'must be at most %d'.format([self.max])`. */
  readonly messageExpression?: string
  /** The field to blame, relative to where the rule is placed, such as `.replicas`. */
  readonly fieldPath?: string
}

/** What a kind's CRD is generated from. */
export interface KindDefinition {
  /** Schema of `spec`. The field is required unless this schema is optional or has a default. */
  readonly spec: ZodType
  /** Schema of your own status fields. All become optional, since status is written piecemeal. */
  readonly status?: ZodType
  /** The kind's description, which `kubectl explain` shows. */
  readonly description?: string
  /** Short names for kubectl, as `deploy` is for Deployments. */
  readonly shortNames?: readonly string[]
  /** Groups of kinds that it belongs to, such as `all` for `kubectl get all`. */
  readonly categories?: readonly string[]
  /** Labels for the CRD itself, and not for its objects. */
  readonly labels?: Readonly<Record<string, string>>
  /** Annotations for the CRD itself, and not for its objects. */
  readonly annotations?: Readonly<Record<string, string>>
  /** Up to 8 strings, integers or booleans that field selectors may name, as paths such as `.spec.node`. */
  readonly selectableFields?: readonly string[]
  /** Shown by `kubectl get`, beside the standard Ready and Age columns. */
  readonly columns?: readonly PrinterColumn[]
  /** Rules on the whole object, checked when it is created and whenever its `spec` changes. */
  readonly rules?: readonly ValidationRule[]
  /** Limits on `metadata.name`, for kinds whose children need a shorter or plainer name. */
  readonly name?: { readonly maxLength?: number; readonly pattern?: RegExp }
  /** Turns on the scale subresource. Values are paths such as `.spec.replicas`. */
  readonly scale?: { readonly specReplicas: string; readonly statusReplicas: string; readonly selector?: string }
  /** A warning for clients that still use this version. */
  readonly deprecated?: string
  /** Stores objects in this version. Default: the upper end of the conversions or, with none, the version that kubectl prefers. */
  readonly storage?: boolean
}

/** One version of a Kubernetes kind: where the API serves it, and the types of its objects. */
export interface Kind<
  T extends KubeObject = KubeObject,
  Body extends object = object,
  Id extends string = T['kind'] | `${T['kind']}.${string}`,
> {
  /** Empty for the core group. */
  readonly group: string
  readonly version: string
  readonly apiVersion: string
  readonly kind: T['kind']
  readonly plural: string
  readonly scope: Scope
  /** Whether status is written through its own subresource. */
  readonly hasStatus: boolean
  /** Set by {@link optional}. */
  readonly optional?: boolean
  /** Present on kinds from `defineKind`, whose CRD the operator installs. */
  readonly definition?: KindDefinition
  /** Present on kinds from `setpoint import`. Any other `null` in a body is left out when it is written. */
  readonly keptNulls?: KeptNulls
  /** Carries types only; it has no value at run time. */
  readonly '~types'?: { readonly object: T; readonly body: Body }
  /** Carries the type {@link GroupKindOf}; it has no value at run time. */
  readonly '~groupKind'?: Id
}

/** What the compiler tells kinds apart by: the name and group as kubectl writes them, such as `Deployment.apps` or `Pod`. */
export type GroupKindOf<K extends Kind> = K['~groupKind'] & string

/** A stored object of a kind that you may change: a reply from the client, or a copy made for you. */
export type DraftOf<K extends Kind> = NonNullable<K['~types']>['object']

/** A stored object of a kind, read-only, as handlers receive it. */
export type ObjectOf<K extends Kind> = Frozen<DraftOf<K>>

/** What you write for an object of a kind. `apiVersion` and `kind` are filled in, and defaulted fields may be left out. */
export type BodyOf<K extends Kind> = Frozen<
  NonNullable<K['~types']>['body'] & {
    metadata?: K extends { readonly keptNulls: KeptNulls } ? ImportedMetadata : MetadataInput
  }
>

/** The `metadata` of an imported kind's body, in which `null` stands for an absent field. */
export interface ImportedMetadata extends Omit<MetadataInput, 'labels' | 'annotations'> {
  labels?: Record<string, string> | null
  annotations?: Record<string, string> | null
  creationTimestamp?: string | null
}

/** The `status` of a kind's objects. */
export type StatusOf<K extends Kind> = 'status' extends keyof DraftOf<K>
  ? Frozen<NonNullable<DraftOf<K>['status' & keyof DraftOf<K>]>>
  : never

/** The fields that the server adds to a kind's own. */
export interface Stored<Name extends string, S extends Scope> {
  apiVersion: string
  kind: Name
  metadata: S extends 'Namespaced' ? ObjectMeta & { namespace: string } : ObjectMeta
}

/** An object's own fields. This is not `Omit`, which loses the named fields of a type that has an index signature. */
export type Content<T> = { [P in keyof T as Exclude<P, 'apiVersion' | 'kind' | 'metadata'>]: T[P] }

/**
 * The kind that {@link externalKind} returns for objects of type `T`.
 * Its group comes from the type of `T`'s `apiVersion`. Without one it is `?`, which differs from every known group.
 */
export type ExternalKind<T extends { kind: string }, S extends Scope = 'Namespaced'> = Kind<
  Stored<T['kind'], S> & Content<T>,
  Content<T>,
  T extends { apiVersion: `${infer Group}/${string}` }
    ? `${T['kind']}.${Group}`
    : T extends { apiVersion: 'v1' }
      ? T['kind']
      : `${T['kind']}.?`
>

/** Where the API serves a kind that someone else defines. */
export interface ExternalKindOptions<Name extends string, S extends Scope> {
  readonly group: string
  readonly version: string
  readonly kind: Name
  readonly plural: string
  readonly scope: S
  /** Whether the kind has a status subresource, and so whether `isReady` waits for a status. Default false. */
  readonly hasStatus?: boolean
}

/**
 * Declares a kind that someone else defines. No CRD is generated and no status convention is added.
 * If you have its CRD, `setpoint import` writes the whole declaration.
 *
 * @example
 * ```ts
 * const Route = externalKind<{ apiVersion: 'route.openshift.io/v1'; kind: 'Route'; spec: { host?: string } }>({
 *   group: 'route.openshift.io',
 *   version: 'v1',
 *   kind: 'Route',
 *   plural: 'routes',
 *   scope: 'Namespaced',
 * })
 * ```
 */
export function externalKind<T extends { kind: string }, S extends Scope = 'Namespaced'>(
  options: ExternalKindOptions<T['kind'], S>,
): ExternalKind<T, S> {
  const kind = { hasStatus: false, ...options, apiVersion: apiVersionOf(options) }
  expectsStatus.set(typeKey(kind), kind.hasStatus)
  return kind
}

/** The kind that {@link importedKind} returns. Its bodies may hold `null`, and its stored objects only where `T` says so. */
export type ImportedKind<T extends { kind: string }, S extends Scope = 'Namespaced'> = Kind<
  Stored<T['kind'], S> & Content<T>,
  WithNulls<Content<T>>,
  GroupKindOf<ExternalKind<T, S>>
> & { readonly keptNulls: KeptNulls }

/**
 * What `setpoint import` writes: an {@link externalKind} whose bodies may have `null` for an absent field, as manifests do.
 * Such a field is left out when the body is written.
 *
 * @example
 * ```ts
 * const Release = importedKind<{ kind: 'Release'; spec: { chart?: string; values?: { [key: string]: unknown } } }>({
 *   group: 'example.com',
 *   version: 'v1',
 *   kind: 'Release',
 *   plural: 'releases',
 *   scope: 'Namespaced',
 *   keptNulls: { properties: { spec: { properties: { values: { open: true } } } } },
 * })
 * ```
 */
export function importedKind<T extends { kind: string }, S extends Scope = 'Namespaced'>(
  options: ExternalKindOptions<T['kind'], S> & { readonly keptNulls: KeptNulls },
): ImportedKind<T, S> {
  // The two differ only in types, which have no value at run time.
  return externalKind<T, S>(options) as Kind as ImportedKind<T, S>
}

/**
 * Marks a kind whose CRD may not be installed. The operator starts without it, and notices when the CRD is installed or
 * removed. A handler asks with `served`.
 *
 * @example
 * ```ts
 * const monitors = defineController(Site, {
 *   owns: [optional(ServiceMonitor)],
 *   async reconcile({ metadata }, { served, apply }) {
 *     if (served(ServiceMonitor)) await apply(ServiceMonitor, metadata.name, { spec: { jobLabel: 'site' } })
 *   },
 * })
 * ```
 */
export function optional<K extends Kind>(kind: K): K {
  return { ...kind, optional: true }
}

export function apiVersionOf({ group, version }: Pick<Kind, 'group' | 'version'>): string {
  return group ? `${group}/${version}` : version
}

/** The name that kubectl and RBAC errors use, such as `deployments.apps`. The same for all versions. */
export function resourceName({ group, plural }: Pick<Kind, 'group' | 'plural'>): string {
  return group ? `${plural}.${group}` : plural
}

export function sameKind(a: Kind, b: Kind): boolean {
  return a.plural === b.plural && a.apiVersion === b.apiVersion
}

/** Identifies one version of a kind by the two fields that its objects carry too. */
export function typeKey({ apiVersion, kind }: Pick<Kind, 'apiVersion' | 'kind'>): string {
  return `${apiVersion} ${kind}`
}

/** By `typeKey`, whether an object that has no status is waiting for its controller. `isReady` reads it. */
export const expectsStatus: Map<string, boolean> = new Map()
