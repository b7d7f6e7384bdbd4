import type { OperatorState } from '../../resource/conditions.ts'
import { equalJson, type JsonObject } from '../../resource/json.ts'
import type { Middleware } from './middleware.ts'

const LONGEST_DESCRIPTION = 4096

function masked(details: JsonObject, mask: (text: string) => string): JsonObject {
  return JSON.parse(
    JSON.stringify(details, (_, value: unknown) => (typeof value === 'string' ? mask(value) : value)),
  ) as JsonObject
}

/** Records each evaluation in `status.operatorStates`, under `key`. */
export function recordingOperatorState(key: string): Middleware {
  return (reconcile, next) => {
    reconcile.onStatus(({ old, status, health, failed }) => {
      const { stalled, ready, details, descriptiveState = health.message } = health
      const state: OperatorState['state'] = failed || stalled ? 'failed' : ready ? 'success' : 'in_progress'
      const description = descriptiveState && reconcile.mask(descriptiveState).slice(0, LONGEST_DESCRIPTION)
      const evaluation = { state, details: details && masked(details, reconcile.mask), descriptiveState: description }
      const last = status.operatorStates?.[key]
      // Recording moves the resourceVersion, so a reconcile that found nothing new must not record, or none would be quiet.
      const isNews = !equalJson(old, status) || reconcile.edited || reconcile.handler.name === 'update'
      if (last && !isNews && equalJson({ ...last, lastEvaluation: undefined }, evaluation)) return status
      const lastEvaluation = reconcile.object.metadata.resourceVersion
      return { ...status, operatorStates: { ...status.operatorStates, [key]: { ...evaluation, lastEvaluation } } }
    })
    return next()
  }
}
