import type { ConditionInput } from 'setpoint'

/** A condition, and how much it matters when it is false. */
export interface Condition extends ConditionInput {
  readonly message: string
  /** A `warning` gives a Warning Event. `stalled` also makes the instance not ready until a person acts. */
  readonly severity?: 'warning' | 'stalled'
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
