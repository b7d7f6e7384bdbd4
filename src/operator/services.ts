/** An operator's services. It holds none of their code, which comes with the first declaration. */
import type { Flag, NamedService, ServiceHost, SettingSources } from '../services/service.ts'
import { noServices, servicesOf, type ServiceUser, usedBy } from '../services/uses.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { OperatorDeclaration } from './declaration.ts'

function usersIn({ controllers, watchers, webhooks, tasks = [] }: OperatorDeclaration): ServiceUser[] {
  return [...controllers, ...watchers, ...webhooks, ...tasks]
}

export function servicesIn(operator: OperatorDeclaration): NamedService[] {
  return servicesOf(usersIn(operator))
}

export function settingFlags(operator: OperatorDeclaration): [string, Flag][] {
  const services = servicesIn(operator)
  return services[0]?.service.runtime.flags(operator.name, services) ?? []
}

export function helpWithSettings(operator: OperatorDeclaration): string | undefined {
  const services = servicesIn(operator)
  return services[0]?.service.runtime.help(operator.name, services)
}

/**
 * Checks the settings of an operator's services, and starts none.
 * @param users - Those that will run, if not all of the operator's will.
 */
export function hostServices(
  operator: OperatorDeclaration,
  sources: Omit<SettingSources, 'env'>,
  log: Logger,
  users: readonly ServiceUser[] = usersIn(operator),
): ServiceHost {
  const services = servicesIn(operator)
  const runtime = (services[0] ?? sources.overrides?.[0])?.service.runtime
  const roots = users.flatMap(usedBy)
  return runtime?.host({ ...sources, operator: operator.name, services, roots, log, env: process.env }) ?? noServices
}
