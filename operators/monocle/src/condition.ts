import type { Condition as Stored, ConditionInput, DurationText } from 'setpoint'

/** A condition, and how much it matters when it is false. */
export interface Condition extends ConditionInput {
  readonly message: string
  /** A `warning` gives a Warning Event. `stalled` also makes the instance not ready until a person acts. */
  readonly severity?: 'warning' | 'stalled'
  /** When to look again, if nothing that is watched would tell of a change. */
  readonly recheck?: DurationText
}

export function ok(reason: string, message: string): Condition {
  return { status: true, reason, message }
}

export function progressing(reason: string, message: string): Condition {
  return { status: false, reason, message }
}

export function warning(reason: string, message: string): Condition {
  return { status: false, reason, message, severity: 'warning' }
}

export function stalled(reason: string, message: string): Condition {
  return { status: false, reason, message, severity: 'stalled' }
}

export function recheck(after: DurationText, condition: Condition): Condition {
  return { ...condition, recheck: after }
}

/** Reads a result back. It is kept in a condition, because only there are the values of Secrets masked. */
export function storedCondition(
  conditions: readonly Stored[] | undefined,
  type: string,
  severity?: Condition['severity'],
): Condition | undefined {
  const found = conditions?.find((each) => each.type === type)
  if (!found) return undefined
  const { status, reason, message } = found
  return status === 'True' ? ok(reason, message) : { status: false, reason, message, severity }
}
