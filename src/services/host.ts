/** Runs an operator's services: each starts after those that it uses, and stops before them. */
import { Gauge } from 'prom-client'
import { type Clock, realClock } from '../resource/clock.ts'
import { ConfigError } from '../resource/errors.ts'
import { maskerOf } from '../telemetry/masked-logger.ts'
import { readSettings } from './read-settings.ts'
import { RunningService } from './running-service.ts'
import type { Service, ServiceHost, ServiceHostOptions, ServiceOverride } from './service.ts'
import { noServices, usedBy, valuesOf } from './uses.ts'

/** `dev`, `plan` and `verify` compile overrides apart from the operator, so there only a name can tell which service is meant. */
function serviceFor({ service }: ServiceOverride, { operator, services }: ServiceHostOptions): Service {
  const found = services.find((each) => each.service === service || each.name === service?.name)
  if (found) return found.service
  const known = services.map(({ name }) => name).join(', ') || 'none'
  throw new ConfigError(
    service?.name
      ? `Cannot set or replace service "${service.name}", which ${operator} does not use. It uses: ${known}.`
      : `Cannot tell which service of ${operator} is to be set or replaced. Give its defineService a "name". It uses: ${known}.`,
  )
}

export function createServiceHost(options: ServiceHostOptions, clock: Clock = realClock): ServiceHost {
  const { operator, services, roots, log } = options
  const overrides = (options.overrides ?? []).map((each) => ({ ...each, service: serviceFor(each, options) }))
  // The last entry for a service decides, so that one start can undo the replacement that a test made for all.
  const latest = new Map(overrides.map((override) => [override.service, override]))
  const replaced = new Map([...latest].flatMap(([service, each]) => ('value' in each ? [[service, each.value]] : [])))
  // What only a replaced service uses is not needed either.
  const needed = new Set(roots.filter((service) => !replaced.has(service)))
  for (const service of needed) for (const used of usedBy(service)) if (!replaced.has(used)) needed.add(used)

  const running = new Map<Service, RunningService>()
  const among = (some: readonly Service[]): RunningService[] => some.flatMap((each) => running.get(each) ?? [])
  const get = <T>(service: Service<T>): T => {
    if (replaced.has(service)) return replaced.get(service) as T
    const found = running.get(service)
    if (!found) return noServices.get(service)
    if (!found.current) throw new Error(found.problem)
    return found.current.value as T
  }
  const masker = maskerOf(log)
  for (const named of services.filter(({ service }) => needed.has(service)))
    running.set(
      named.service,
      new RunningService({
        ...named,
        config: readSettings(operator, named, { ...options, overrides }, masker),
        services: valuesOf(named.service.uses, { get }),
        needs: among(usedBy(named.service)),
        log: log.child({ service: named.name }),
        mask: (text) => masker.mask(text),
        clock,
      }),
    )
  const all = [...running.values()]

  return {
    get,
    whyUnavailable: (some) => among(some).find(({ current }) => !current)?.problem,
    tried: (some) => Promise.all(among(some).map(({ tried }) => tried)).then(() => {}),
    started: (some) => Promise.all(among(some).map(({ started }) => started)).then(() => {}),
    problems: () => all.flatMap(({ problem }) => problem ?? []),
    start(registry, fatal) {
      const ready: Gauge = new Gauge({
        name: 'setpoint_service_ready',
        help: 'Whether a service has started and passes its readiness check: 1 if so, else 0.',
        labelNames: ['name'],
        registers: [registry],
        collect: () => all.forEach(({ name, problem }) => ready.set({ name }, Number(!problem))),
      })
      for (const each of all) each.run().catch(fatal)
    },
    async stop() {
      for (const each of all) each.halt()
      for (const each of all.toReversed()) await each.stop()
    },
  }
}
