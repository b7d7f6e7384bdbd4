import type { Frozen } from './object.ts'

/** One aspect of an object's state, in the Kubernetes convention. */
export interface Condition {
  type: string
  status: 'True' | 'False' | 'Unknown'
  reason: string
  message: string
  lastTransitionTime: string
  observedGeneration?: number
}

/** An operator's last evaluation of an object. */
export interface OperatorState {
  /** The resourceVersion that was evaluated. */
  lastEvaluation: string
  state: 'success' | 'in_progress' | 'failed'
  descriptiveState?: string
  details?: Record<string, unknown>
}

/** The status fields that every kind from `defineKind` gets. */
export interface StandardStatus {
  observedGeneration?: number
  conditions?: Condition[]
  operatorStates?: Record<string, OperatorState>
}

/** RFC 3339 to the second, as `metav1.Time` is stored. */
export function timestamp(date: Date = new Date()): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z')
}

/** Adds or replaces a condition. Its transition time moves only when its status does. */
export function withCondition(
  conditions: Frozen<Condition[]>,
  next: Omit<Condition, 'lastTransitionTime'>,
): Frozen<Condition[]> {
  const old = conditions.find(({ type }) => type === next.type)
  const condition = { ...next, lastTransitionTime: old?.status === next.status ? old.lastTransitionTime : timestamp() }
  return old ? conditions.map((each) => (each === old ? condition : each)) : [...conditions, condition]
}
