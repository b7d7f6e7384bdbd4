import type { z } from 'zod'
import { ConfigError } from '../resource/errors.ts'
import { isDnsLabel } from '../resource/names.ts'
import { settingFlags, settingsHelp } from './help.ts'
import { createServiceHost } from './host.ts'
import type { NoServices, Service, ServiceContext, ServiceRuntime, Uses } from './service.ts'

/** The options of {@link defineService} that declare settings. */
export interface SettingsOptions<Config extends z.ZodObject> {
  /** Names it in flags, variables, Helm values, logs and metrics. Default: its key in `uses`. */
  readonly name?: string
  /** Its settings. Each field becomes a flag, a variable and a Helm value, and `describe` gives its help. */
  readonly config?: Config
  /** The fields of `config` that are secret. They come only from a variable or a file, and are masked in all output. */
  readonly secrets?: readonly NoInfer<keyof Config['shape'] & string>[]
}

/** The options of {@link defineService}. */
export interface ServiceOptions<T, Config extends z.ZodObject, Used extends Uses> extends SettingsOptions<Config> {
  /** Other services, which start before it and stop after it. */
  readonly uses?: Used
  /** Makes the value that handlers get. If it throws it is tried again, but a `ConfigError` stops the operator. */
  start(context: ServiceContext<z.output<Config>, Used>): T | Promise<T>
  /** Runs when the operator stops, after the last handler has returned. */
  stop?(value: T): unknown
  /** Runs every few seconds. While it throws or gives `false`, `/readyz` fails. Handlers still run. */
  ready?(value: T): unknown
}

/** A flag shows in `ps`, in the pod's spec and in Helm's release, so a field with such a name needs a decision. */
const SOUNDS_SECRET = /(password|passphrase|token|secret|credentials?|(api|access|private|secret)_?key)$/i

const runtime: ServiceRuntime = { host: createServiceHost, flags: settingFlags, help: settingsHelp }

/**
 * Declares something that handlers share and that lives as long as the operator, such as the client of an outside system.
 * Without `start`, its value is its settings.
 *
 * @example
 * ```ts
 * const storage = defineService({
 *   config: z.object({ endpoint: z.url(), token: z.string() }),
 *   secrets: ['token'],
 *   start: ({ config }) => openStorage(config.endpoint, config.token),
 *   stop: (connection) => connection.close(),
 * })
 * const snapshots = defineController(Site, {
 *   uses: { storage },
 *   async reconcile({ metadata, status }, { services, setStatus }) {
 *     if (!status?.snapshot) await setStatus({ snapshot: await services.storage.snapshot(metadata.name) })
 *   },
 * })
 * ```
 */
export function defineService<T, Config extends z.ZodObject = z.ZodObject<NoServices>, Used extends Uses = NoServices>(
  options: ServiceOptions<T, Config, Used>,
): Service<T, z.input<Config>>
/** Declares settings alone. Handlers get them checked, with their defaults. */
export function defineService<Config extends z.ZodObject>(
  options: SettingsOptions<Config> & { readonly config: Config; readonly start?: undefined },
): Service<z.output<Config>, z.input<Config>>
export function defineService(options: Partial<ServiceOptions<unknown, z.ZodObject, Uses>>): Service {
  const { name, config, secrets } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define ${name ? `service ${JSON.stringify(name)}` : 'a service'}: ${problem}.`)
  }
  if (name !== undefined && !isDnsLabel(name)) refuse('its name must be up to 63 lower-case letters, digits and dashes')
  if (config !== undefined && !config?.shape) refuse('its "config" must be a z.object()')
  if (!config && !options.start) refuse('it needs a "start" function or a "config"')
  const keys = Object.keys(config?.shape ?? {})
  for (const key of keys)
    if (!/^[a-z][a-zA-Z\d]*$/.test(key)) refuse(`its setting ${JSON.stringify(key)} must be named in camelCase`)
  for (const key of secrets ?? [])
    if (!keys.includes(key)) refuse(`"secrets" lists ${JSON.stringify(key)}, which is not a field of its "config"`)
  const file = secrets?.find((key) => keys.includes(`${key}File`))
  if (file) refuse(`the secret "${file}" can already be read from a file, so leave out "${file}File"`)
  const suspect = secrets ? undefined : keys.find((key) => SOUNDS_SECRET.test(key))
  if (suspect)
    refuse(`"${suspect}" would become a flag. Add secrets: ['${suspect}'], or secrets: [] if it is no secret`)
  const service: Service = {
    ...options,
    start: options.start ?? ((context) => context.config),
    withSettings: (settings) => ({ service, settings }),
    withValue: (value) => ({ service, value }),
    isOnlySettings: !options.start,
    runtime,
  }
  return service
}
