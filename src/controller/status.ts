/**
 * Keeps status in the kstatus convention, and writes it only when it changed.
 *
 * `Reconciling` and `Stalled` are present only while true. Where loops share a kind, one keeps those and `Ready`,
 * and each of the others shows its failure in a condition of its own.
 */
import { type Condition, type OperatorState, type StandardStatus, withCondition } from '../resource/conditions.ts'
import { equalJson, fieldOf } from '../resource/json.ts'
import type { Frozen } from '../resource/object.ts'
import type { ConditionInput, Health } from './context.ts'
import type { Pass } from './pass.ts'

type Status = Frozen<StandardStatus>
type Conditions = NonNullable<Status['conditions']>

/** How a pass ended. */
export interface Verdict extends Health {
  readonly failed?: boolean
}

const LONGEST_MESSAGE = 4096

/** Bends text to the pattern that the API demands of a reason, so that a failure to report cannot hide a failure. */
export function asReason(text: string): string {
  if (/^[A-Z]\w{0,127}$/.test(text)) return text
  const words = text.split(/[^A-Za-z0-9_]+/).map((word) => word.charAt(0).toUpperCase() + word.slice(1))
  return (
    words
      .join('')
      .replace(/^[^A-Za-z]+/, '')
      .slice(0, 128) || 'Unknown'
  )
}

function setConditions(pass: Pass, conditions: Conditions, inputs: Health['conditions'] = {}): Conditions {
  return Object.entries(inputs).reduce((all, [type, input]): Conditions => {
    if (!input) return all.filter((each) => each.type !== type)
    const status: Condition['status'] = input.status ? 'True' : 'False'
    const message = pass.redact(input.message ?? '').slice(0, LONGEST_MESSAGE)
    const observedGeneration = pass.generation
    return withCondition(all, { type, status, reason: asReason(input.reason), message, observedGeneration })
  }, conditions)
}

function standardConditions(
  { setup }: Pass,
  { ready, stalled, failed, reason, message }: Verdict,
): Health['conditions'] {
  const said: ConditionInput = {
    status: true,
    reason: reason ?? (stalled ? 'Stalled' : ready ? 'Reconciled' : 'Progressing'),
    message,
  }
  if (setup.conditions) {
    const isReady = ready === true && !stalled
    return {
      Ready: { ...said, status: isReady },
      Reconciling: isReady || stalled ? undefined : said,
      Stalled: stalled ? said : undefined,
    }
  }
  if (!setup.declaration.kind.definition) return {}
  return { [`${asReason(setup.declaration.name)}Failing`]: failed || stalled ? said : undefined }
}

function withOperatorState(pass: Pass, status: Status, verdict: Verdict, changed: boolean): Status {
  const {
    operator,
    declaration: { operatorState, name },
  } = pass.setup
  if (!operatorState) return status
  const key = operatorState === true ? `${operator}/${name}` : operatorState
  const { failed, stalled, ready, details, descriptiveState = verdict.message } = verdict
  const state: OperatorState['state'] = failed || stalled ? 'failed' : ready ? 'success' : 'in_progress'
  const next = {
    state,
    details,
    descriptiveState: descriptiveState && pass.redact(descriptiveState).slice(0, LONGEST_MESSAGE),
  }
  const old = status.operatorStates?.[key]
  // Recording moves the resourceVersion, so a pass that found nothing new must not record, or none would be quiet.
  const isNews = changed || pass.memory.edited || pass.handler === 'update'
  if (old && !isNews && equalJson({ ...old, lastEvaluation: undefined }, next)) return status
  const lastEvaluation = pass.object.metadata.resourceVersion
  return { ...status, operatorStates: { ...status.operatorStates, [key]: { ...next, lastEvaluation } } }
}

/** Writes the author's fields and conditions, and with a verdict that says whether it is ready, the standard ones. */
export function writeStatus(pass: Pass, fields: object, verdict: Verdict): Promise<void> {
  return pass.edit('status', (object) => {
    const old = (fieldOf(object, 'status') ?? {}) as Status
    const decided = verdict.ready !== undefined || verdict.stalled === true
    let status: Status = { ...old, ...fields }
    const inputs = { ...(decided && standardConditions(pass, verdict)), ...verdict.conditions }
    const conditions = setConditions(pass, status.conditions ?? [], inputs)
    if (conditions.length > 0 || status.conditions) status = { ...status, conditions }
    if (!decided) return status
    if (pass.setup.conditions) status = { ...status, observedGeneration: pass.generation }
    return withOperatorState(pass, status, verdict, !equalJson(old, status))
  })
}
