/** The services of one `reconcileOnce`. None starts unasked, so that a unit test never reaches an outside system by accident. */
import { Registry } from 'prom-client'
import type { Controller } from '../../controller/api/define-controller.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { Service, ServiceOverride, ServiceValues, Uses } from '../../services/service.ts'
import { noServices, servicesOf, valuesOf } from '../../services/uses.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Refuse } from './objects.ts'

export async function withServices<T>(
  controller: Controller,
  { overrides, log, refuse }: { overrides: readonly ServiceOverride[]; log: Logger; refuse: Refuse },
  use: (values: ServiceValues<Uses>) => Promise<T>,
): Promise<T> {
  const all = servicesOf([controller])
  const isNamed = (service: Service): boolean => overrides.some((each) => each.service === service)
  // One list of overrides may serve the tests of several controllers.
  const relevant = overrides.filter((override) => all.some(({ service }) => service === override.service))
  const roots = Object.values(controller.uses ?? {}).filter((service) => isNamed(service) || service.isOnlySettings)
  const options = { operator: controller.name, services: all, roots, overrides: relevant, log }
  const host = roots[0]?.runtime.host(options) ?? noServices
  const get = <Value>(service: Service<Value>): Value => {
    if (roots.includes(service)) return host.get(service)
    const name = all.find((each) => each.service === service)?.name
    return refuse(`it needs service "${name}". Add its withValue(fake) to "services", or withSettings({}) to start it`)
  }
  try {
    await new Promise((resolve, reject) => {
      host.start(new Registry(), reject)
      void host.tried(roots).then(resolve)
    })
    const unavailable = host.whyUnavailable(roots)
    if (unavailable) throw new ConfigError(unavailable)
    return await use(valuesOf(controller.uses, { get }))
  } finally {
    await host.stop()
  }
}
