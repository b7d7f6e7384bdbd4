/** An operator's services. It holds none of their code, which comes with the first declaration. */
import type { NamedService, ServiceHost, SettingSources } from '../services/service.ts'
import { noServices, servicesOf, type ServiceUser, usedBy } from '../services/uses.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { OperatorDeclaration } from './declaration.ts'

function usersIn({ controllers, watchers, webhooks }: OperatorDeclaration): ServiceUser[] {
  return [...controllers, ...watchers, ...webhooks]
}

export function servicesIn(operator: OperatorDeclaration): NamedService[] {
  return servicesOf(usersIn(operator))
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
