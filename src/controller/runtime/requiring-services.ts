import type { Services } from '../../services/service.ts'
import { usedBy } from '../../services/uses.ts'
import type { Controller } from '../api/define-controller.ts'
import type { Middleware } from '../api/middleware.ts'
import { retryDelay } from './classify.ts'

/** Nothing triggers an object when a service starts, so it looks at least this often. */
const LONGEST_POLL = 15_000

/** The layer, if one is needed, that runs nothing of a controller's until its services have started, and says so on the object. */
export function requiringServices(controller: Controller, services: Services): Middleware[] {
  const used = usedBy(controller)
  const requiring: Middleware = async ({ failures }, next) => {
    const message = services.whyUnavailable(used)
    if (message === undefined) return next()
    const requeueAfter = Math.min(retryDelay(controller.retry, failures + 1), LONGEST_POLL)
    return { outcome: 'waiting', reason: 'ServiceUnavailable', message, requeueAfter }
  }
  return used.length > 0 ? [requiring] : []
}
