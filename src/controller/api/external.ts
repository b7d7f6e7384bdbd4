/** The types of things outside the cluster. Their code is in `externals/`, which only `defineExternal` brings into a bundle. */
import type { Duration } from '../../resource/duration.ts'
import type { BodyOf, GroupKindOf, Kind, ObjectOf } from '../../resource/kind.ts'
import type { AnyObject, Frozen } from '../../resource/object.ts'
import type { ChildOptions, Context, DeclaredInOwns, NameOrKey } from './context.ts'
import type { Reconcile, Result } from './middleware.ts'
import type { NoServices, ServiceValues, Uses } from '../../services/service.ts'

/** What `observe` found under a name. */
export interface Observation<Spec, Status> {
  /** The mark that `create` or `update` stored with it, or `undefined` if it has none. */
  readonly mark: string | undefined
  /** Its settings, in the form that `apply` is given. Any difference is drift. */
  readonly spec: Spec
  /** What else a handler may want to know, such as its address. */
  readonly status?: Status
  /** The system is still working on it, so the engine waits and sends no write. */
  readonly busy?: boolean
}

/** What the functions of an external get. */
export interface ExternalContext<Used extends Uses = NoServices, Read extends Kind = never> extends Pick<
  Context<Kind>,
  'log' | 'signal'
> {
  /** The started services in `uses`. */
  readonly services: ServiceValues<Used>
  /** The Kubernetes object whose reconcile applied this external. */
  readonly parent: AnyObject
  /**
   * Reads a kind in `reads`, such as the Secret with the credentials that the parent names. If a call fails during
   * cleanup because that has been deleted too, the call is repeated with the copy that was last read.
   */
  readonly get: Context<never, never, Read>['get']
}

/** What `create` and `update` get. */
export interface ExternalWriteContext<
  Used extends Uses = NoServices,
  Read extends Kind = never,
> extends ExternalContext<Used, Read> {
  /**
   * Identifies the parent as the owner. Store it with the thing, as a tag or a comment, and return it from `observe`.
   * It is 47 lower-case letters, digits and dashes, and is not secret.
   */
  readonly mark: string
}

/** The names of a spec's fields. Any name passes until the compiler has inferred the spec from `observe`. */
export type FieldOf<Spec> = [keyof Spec] extends [never] ? string : keyof Spec & string

/** The options of `defineExternal`. */
export interface ExternalOptions<Name extends string, Spec, Status, Used extends Uses, Read extends Kind> {
  /** Names the type in messages and in each parent's record, so never change it. */
  readonly name: Name
  /** Services that its functions get in `context.services`. */
  readonly uses?: Used
  /** Kinds that its functions may `get`. */
  readonly reads?: readonly Read[]
  /** Fields of the spec whose values are never shown, wherever they came from. */
  readonly sensitive?: readonly NoInfer<FieldOf<Spec>>[]
  /** How often each parent is reconciled to look for drift. Default 5 minutes. */
  readonly pollInterval?: Duration
  /** Spaces out this replica's calls. Externals that are given the same object share the limit. */
  readonly rateLimit?: { readonly perSecond: number }
  /**
   * Reads the thing, and changes nothing. Gives `undefined` only if it certainly does not exist.
   *
   * @param wanted - For a value that can be checked but not read, such as a password. Absent before a deletion.
   */
  observe(
    name: string,
    context: ExternalContext<Used, Read>,
    wanted?: Spec,
  ): Promise<Observation<Spec, Status> | undefined>
  /** Makes the thing together with its mark, and fails if the name is taken. */
  create(name: string, spec: Spec, context: ExternalWriteContext<Used, Read>): Promise<unknown>
  /** Makes the thing match `spec`, and stores the mark. */
  update(
    name: string,
    spec: Spec,
    context: ExternalWriteContext<Used, Read>,
    found: Observation<Spec, Status>,
  ): Promise<unknown>
  /** Deletes the thing. It is called again until `observe` finds nothing. */
  delete(name: string, context: ExternalContext<Used, Read>, found: Observation<Spec, Status>): Promise<unknown>
}

/** A type of thing outside the cluster, for `owns` and `apply`. */
export interface External<Name extends string = string, Spec = unknown, Status = unknown> {
  readonly name: Name
  readonly uses: Uses
  readonly reads: readonly Kind[]
  /** The middleware that keeps all of a controller's externals. @internal */
  keep(reconcile: Reconcile, next: () => Promise<Result>): Promise<Result>
  /** Carries types only; it has no value at run time. */
  readonly '~external'?: { readonly spec: Spec; readonly status: Status }
}

/** The options of `apply` for an external. */
export interface ExternalApplyOptions {
  /** Take a thing that has no mark, or that was left by an earlier parent of this name. Another parent's is never taken. */
  readonly adopt?: boolean
  /** The thing outlives its parent, and `prune` leaves it. */
  readonly retain?: boolean
  /** Only read it, whoever it belongs to. The reconcile waits until it exists. */
  readonly observeOnly?: boolean
}

/** A thing outside the cluster, as it was last observed. */
export interface ExternalObject<Spec, Status> {
  readonly name: string
  readonly spec: Spec
  /** Absent under `setpoint plan` for a thing that does not exist yet. */
  readonly status?: Status
}

/** What a {@link Context} gains when the controller's `owns` lists an external. */
export interface ExternalCalls<Name extends string> {
  /**
   * Creates or updates a thing outside the cluster so that it matches `spec`. Its name is recorded on the parent before
   * it is created, so that a crash cannot lose it.
   *
   * @example
   * ```ts
   * const bucket = await apply(Bucket, `${site.metadata.namespace}.${site.metadata.name}`, { versioned: true })
   * await setStatus({ url: bucket.status?.url })
   * ```
   */
  apply<Spec, Status>(
    external: External<Name, Spec, Status>,
    name: string,
    spec: NoInfer<Spec | Frozen<Spec>>,
    options?: ExternalApplyOptions,
  ): Promise<ExternalObject<Spec, Status>>
  /**
   * The names of the things of this type that are recorded on this parent, dependencies first.
   *
   * @example
   * ```ts
   * const names = children(Bucket).map(({ name }) => name)
   * ```
   */
  children(external: External<Name>): { readonly name: string }[]
  /**
   * Deletes a thing outside the cluster. Does nothing if there is none, or if it is someone else's.
   *
   * @example
   * ```ts
   * await remove(Bucket, `${site.metadata.namespace}.${site.metadata.name}`)
   * ```
   */
  remove(external: External<Name>, name: string): Promise<void>
  /** Carries types only, so that a function cannot be given a context that lacks an external which it needs. */
  readonly '~externals': (name: Name) => void
}

/** What the externals among `Owned` add to a context. */
export type WithExternals<Owned, Parent extends Kind> = [Extract<Owned, External>] extends [never]
  ? unknown
  : ExternalCalls<Extract<Owned, External>['name']> & {
      // Both forms in one signature. TypeScript explains a failed call by its last overload alone, so without this a
      // mistake in a Deployment's body would be reported as "a Deployment is not an external".
      apply<T extends DeclaredInOwns<GroupKindOf<Extract<Owned, Kind>>> | External<Extract<Owned, External>['name']>>(
        type: T,
        name: T extends Kind ? NameOrKey<Parent, T> : string,
        body: T extends Kind ? BodyOf<T> : T extends External<string, infer Spec> ? Frozen<Spec> : never,
        options?: T extends Kind ? ChildOptions : ExternalApplyOptions,
      ): Promise<
        T extends Kind
          ? ObjectOf<T>
          : T extends External<string, infer Spec, infer Status>
            ? ExternalObject<Spec, Status>
            : never
      >
    }

/** One write to an outside system. @internal */
export interface ExternalWrite {
  readonly verb: 'create' | 'update' | 'delete'
  readonly type: string
  readonly name: string
}

export function isExternal(entry: Kind | External): entry is External {
  return 'keep' in entry
}
