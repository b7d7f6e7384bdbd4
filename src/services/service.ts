/** What the engine knows of services. The code that runs them is reached through a declaration, so it is bundled only if one exists. */
import type { Registry } from 'prom-client'
import type { z } from 'zod'
import type { Logger } from '../telemetry/logger.ts'

/** The option `uses`: services, each under the name that it then has in `context.services`. */
export type Uses = Readonly<Record<string, Service>>

/** The started values of the services in `Used`. */
export type ServiceValues<Used extends Uses> = {
  readonly [Name in keyof Used]: Used[Name] extends Service<infer T> ? T : never
}

/** The default of `uses`. */
export type NoServices = Record<never, never>

/** What a service's `start` gets. */
export interface ServiceContext<Config = unknown, Used extends Uses = Uses> {
  /** Its settings, checked and with their defaults. */
  readonly config: Config
  /** The services in its own `uses`, which have started. */
  readonly services: ServiceValues<Used>
  /** Aborts if this attempt to start is given up, and otherwise just before `stop` is called. */
  readonly signal: AbortSignal
  readonly log: Logger
}

/** A declared service, whose started value is a `T`. */
export interface Service<T = unknown, Settings = unknown> {
  readonly name?: string
  readonly config?: z.ZodObject
  readonly secrets?: readonly string[]
  readonly uses?: Uses
  start(context: ServiceContext): T | Promise<T>
  stop?(value: T): unknown
  ready?(value: T): unknown
  /**
   * Gives the service its settings in code, in place of flags and variables. Pass the result in the option `services`.
   *
   * @example
   * ```ts
   * await operator.start({ services: [storage.withSettings({ endpoint: 'http://127.0.0.1:9000' })] })
   * ```
   */
  withSettings(settings: Partial<Settings>): ServiceOverride
  /**
   * Replaces the service with a value, such as a fake. The real one is then not configured, started or stopped. Pass
   * the result in the option `services`.
   *
   * @example
   * ```ts
   * await using t = await testOperator(operator, { services: [storage.withValue(fakeStorage)] })
   * ```
   */
  withValue(value: T): ServiceOverride
  /** It has no `start` of the author's. @internal */
  readonly isOnlySettings: boolean
  /** @internal */
  readonly runtime: ServiceRuntime
}

/** Settings or a replacement for one service. Made by its `withSettings` or `withValue`. */
export type ServiceOverride =
  { readonly service: Service; readonly settings: object } | { readonly service: Service; readonly value: unknown }

/** One of an operator's services, with the name that it has in flags, logs and metrics. @internal */
export interface NamedService {
  readonly name: string
  readonly service: Service
}

/** A command-line flag. @internal */
export interface Flag {
  /** What the value is called in the help. A switch has none. */
  readonly value?: string
  readonly help: string
}

/** Where settings come from, the strongest first. @internal */
export interface SettingSources {
  readonly overrides?: readonly ServiceOverride[]
  /** The values of each flag that was given, by its name without the dashes. */
  readonly flags?: ReadonlyMap<string, readonly string[]>
  /** Absent in a unit test, which takes settings only from `overrides`. */
  readonly env?: NodeJS.ProcessEnv
}

/** @internal */
export interface ServiceHostOptions extends SettingSources {
  readonly operator: string
  /** Each comes after those that it uses. */
  readonly services: readonly NamedService[]
  /** The services that a handler or a task uses itself. */
  readonly roots: readonly Service[]
  readonly log: Logger
}

/** @internal */
export interface ServiceRuntime {
  /** Checks every setting, and throws a `ConfigError` for the first bad one. Nothing starts yet. */
  host(options: ServiceHostOptions): ServiceHost
  flags(operator: string, services: readonly NamedService[]): [string, Flag][]
  /** The part of `--help` about settings. */
  help(operator: string, services: readonly NamedService[]): string
}

/** An operator's services, as their users see them. @internal */
export interface Services {
  /** The value of a started service. Throws if it has not started. */
  get<T>(service: Service<T>): T
  /** Why one of these cannot be used yet, if so. */
  whyUnavailable(services: readonly Service[]): string | undefined
  /** Resolves once each of these has started or has had its first few tries, or the operator stops. */
  tried(services: readonly Service[]): Promise<void>
  /** Resolves once these have all started. It stays pending if the operator stops first. */
  started(services: readonly Service[]): Promise<void>
}

/** An operator's services, as the operator sees them. @internal */
export interface ServiceHost extends Services {
  /** @param fatal - Gets the `ConfigError` of a service that no retry can start. */
  start(registry: Registry, fatal: (error: Error) => void): void
  /** Why a service is not ready. */
  problems(): string[]
  stop(): Promise<void>
}
