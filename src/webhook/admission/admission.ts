import type { Duration } from '../../resource/duration.ts'
import type { DraftOf, Kind, ObjectOf } from '../../resource/kind.ts'
import type { Frozen, MetadataInput, ObjectKey } from '../../resource/object.ts'
import type { Labels } from '../../resource/selector.ts'
import type { NoServices, ServiceValues, Uses } from '../../services/service.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Webhook } from '../webhook.ts'

/** A refusal. Made by {@link deny}. */
export interface Denial {
  readonly denied: string
}

/**
 * Return this from a validator or a mutator to refuse the request. The user sees the message.
 *
 * @example
 * ```ts
 * if (site.spec.replicas > 10) return deny('spec.replicas must be at most 10.')
 * ```
 */
export function deny(message: string): Denial {
  return { denied: message }
}

/** Who made a request. */
export interface AdmissionUser {
  readonly username: string
  readonly uid?: string
  readonly groups: readonly string[]
  readonly extra?: Readonly<Record<string, readonly string[]>>
}

/** The request under review. The functions are bound, so destructure freely. */
export interface AdmissionContext<K extends Kind, Read extends Kind = never, Used extends Uses = NoServices> {
  readonly operation: 'CREATE' | 'UPDATE' | 'DELETE'
  readonly subresource?: string
  /** Who made the request. */
  readonly user: AdmissionUser
  /** The stored object. Absent on `CREATE`. */
  readonly old?: ObjectOf<K>
  /** Whether nothing will be stored. */
  readonly dryRun: boolean
  /**
   * Shows the user a warning, whether or not the request is allowed.
   *
   * @example
   * ```ts
   * defineValidator(Site, {
   *   validate({ spec }, { warn }) {
   *     if (spec.replicas === 1) warn('With one replica, the site is down during each restart.')
   *   },
   * })
   * ```
   */
  warn(message: string): void
  /**
   * Reads an object of a kind in `reads` from the API server. A bare name is in the request's namespace.
   *
   * @example
   * ```ts
   * defineValidator(Site, {
   *   reads: [Secret],
   *   async validate({ spec }, { get }) {
   *     if (spec.host && !(await get(Secret, 'tls'))) return deny('Create the Secret tls before you set spec.host.')
   *   },
   * })
   * ```
   */
  get<R extends Read>(kind: R, name: string | ObjectKey): Promise<ObjectOf<R> | undefined>
  /**
   * Like `get`, for every object that matches. Default: all namespaces.
   *
   * @example
   * ```ts
   * defineValidator(Site, {
   *   operations: ['CREATE'],
   *   reads: [Site],
   *   async validate({ spec: { host } }, { list }) {
   *     if (host && (await list(Site)).some(({ spec }) => spec.host === host)) return deny(`${host} is taken.`)
   *   },
   * })
   * ```
   */
  list<R extends Read>(
    kind: R,
    query?: { readonly namespace?: string; readonly labels?: Labels },
  ): Promise<ObjectOf<R>[]>
  /** The started services in `uses`. */
  readonly services: ServiceValues<Used>
  readonly log: Logger
  /** Fires when time is up or the API server has gone away. */
  readonly signal: AbortSignal
}

/** The options that validators and mutators share. */
export interface AdmissionOptions<Read extends readonly Kind[] = readonly Kind[], Used extends Uses = Uses> {
  /** Names it in messages, logs and metrics. Default: the kind, in lower case. */
  readonly name?: string
  /** Default: `CREATE` and `UPDATE`. */
  readonly operations?: readonly ('CREATE' | 'UPDATE' | 'DELETE')[]
  /** Subresources whose writes it also sees. */
  readonly subresources?: readonly ('status' | 'ephemeralcontainers' | 'resize')[]
  /** Default: all; but for a kind that someone else defines, neither the operator's own nor the system's. */
  readonly namespaces?: readonly string[]
  /** Only objects in namespaces with these labels. */
  readonly namespaceLabels?: Labels
  /** Only objects that have these labels, before or after the change. */
  readonly labels?: Labels
  /**
   * CEL expressions by name, which must all hold for the API server to call it.
   * Default, for a kind from `defineKind`: skip updates that leave spec, labels and annotations as they are.
   */
  readonly matchConditions?: Readonly<Record<string, string>>
  /** What happens while the operator is down. Default: `Fail` for a kind from `defineKind`, else `Ignore`. */
  readonly failurePolicy?: 'Fail' | 'Ignore'
  /** How long the API server waits, from 1 to 30 seconds. Default 10. */
  readonly timeout?: Duration
  /** Kinds that it reads through `get` and `list`. */
  readonly reads?: Read
  /** Services that it gets in `context.services`. Until they have started, it refuses requests. */
  readonly uses?: Used
}

/** The options of {@link defineValidator}. */
export interface ValidatorOptions<
  K extends Kind,
  Read extends readonly Kind[] = [],
  Used extends Uses = NoServices,
> extends AdmissionOptions<Read, Used> {
  /** Returns nothing to allow, or `deny(...)`. On `DELETE`, `object` is the stored one. */
  validate(
    object: ObjectOf<K>,
    context: AdmissionContext<K, Read[number], Used>,
  ): Denial | void | Promise<Denial | void>
}

/** An object on its way in: a new one has no UID yet, and with `generateName` no name. */
export type IncomingOf<K extends Kind> = Omit<DraftOf<K>, 'metadata'> & { metadata: MetadataInput }

/** The options of {@link defineMutator}. */
export interface MutatorOptions<
  K extends Kind,
  Read extends readonly Kind[] = [],
  Used extends Uses = NoServices,
> extends AdmissionOptions<Read, Used> {
  /** Default: both. */
  readonly operations?: readonly ('CREATE' | 'UPDATE')[]
  /** Returns the changed object, or changes `object` in place, or returns `deny(...)`. It may see its own result. */
  mutate(
    object: IncomingOf<K>,
    context: AdmissionContext<K, Read[number], Used>,
  ): Frozen<IncomingOf<K>> | Denial | void | Promise<Frozen<IncomingOf<K>> | Denial | void>
}

/** A validator or a mutator, with defaults filled in. */
export interface Admission extends Webhook, AdmissionOptions {
  readonly type: 'validator' | 'mutator'
  readonly name: string
  readonly timeoutSeconds: number
  /** On the webhook that reviews writes to `scale` for a validator: a version of its kind that has that subresource. */
  readonly scaled?: Kind
  handle(object: object, context: AdmissionContext<Kind, Kind>): unknown
}

export function isAdmission(webhook: Webhook): webhook is Admission {
  return webhook.type !== 'conversion'
}
