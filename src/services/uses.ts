/** Finds the services that declarations use, and hands their values to handlers. */
import { ConfigError } from '../resource/errors.ts'
import type { NamedService, Service, ServiceHost, Services, ServiceValues, Uses } from './service.ts'

/** A declaration that may have `uses`, itself or on an external that it owns. */
export interface ServiceUser {
  readonly uses?: Uses
  readonly externals?: readonly ServiceUser[]
}

/** The host of an operator that has no services. */
export const noServices: ServiceHost = {
  get() {
    throw new TypeError('Cannot use a service that is in no "uses" of the operator.')
  },
  whyUnavailable: () => undefined,
  tried: () => Promise.resolve(),
  started: () => Promise.resolve(),
  start() {},
  problems: () => [],
  stop: () => Promise.resolve(),
}

function entriesOf({ uses = {}, externals = [] }: ServiceUser): [string, Service][] {
  return [...Object.entries(uses), ...externals.flatMap(entriesOf)]
}

/** The services that must have started before a declaration's code can run. */
export function usedBy(user: ServiceUser): Service[] {
  return entriesOf(user).map(([, service]) => service)
}

export function kebabCase(name: string): string {
  return name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_/g, '-').toLowerCase()
}

/** Every service that these use, each after those that it uses itself. One without a name goes by its key in `uses`. */
export function servicesOf(users: readonly ServiceUser[]): NamedService[] {
  const names = new Map<Service, string>()
  const visit = ([key, service]: [string, Service]): void => {
    if (typeof service?.withValue !== 'function')
      throw new ConfigError(`Cannot use "${key}" in "uses": it must come from defineService.`)
    const [name, known] = [service.name ?? kebabCase(key), names.get(service)]
    // Otherwise the order of the controllers would decide what its flags are called.
    if (known !== undefined && known !== name && service.config)
      throw new ConfigError(`One service is used as "${known}" and as "${name}". Give it a "name", for its flags.`)
    if (known !== undefined) return
    entriesOf(service).forEach(visit)
    if ([...names.values()].includes(name))
      throw new ConfigError(`Two services are named "${name}". Give one of them another "name".`)
    names.set(service, name)
  }
  users.flatMap(entriesOf).forEach(visit)
  return [...names].map(([service, name]) => ({ name, service }))
}

/** The `services` of a context. Each value is looked up when it is read, so this can be made before any has started. */
export function valuesOf(uses: Uses = {}, services: Pick<Services, 'get'>): ServiceValues<Uses> {
  const values = {}
  for (const [key, service] of Object.entries(uses))
    Object.defineProperty(values, key, { enumerable: true, get: () => services.get(service) })
  return Object.freeze(values)
}
