/**
 * Keeps status in the kstatus convention, and writes it only when it changed.
 *
 * `Reconciling` and `Stalled` are present only while true. Where controllers share a kind, one keeps those and `Ready`,
 * and each of the others shows its failure in a condition of its own.
 */
import { type StandardStatus, withCondition } from '../../resource/conditions.ts'
import { fieldOf } from '../../resource/json.ts'
import type { Frozen } from '../../resource/object.ts'
import type { ConditionInput, Health } from '../api/context.ts'
import type { StatusUpdate } from '../api/middleware.ts'
import type { Parent } from './parent.ts'

type Status = Frozen<StandardStatus>

/** Which conditions a controller keeps: the standard ones, one of its own by this name while it fails, or none. */
export type KeptConditions = 'standard' | `${string}Failing` | undefined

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

export function saysReadiness({ ready, stalled }: Health): boolean {
  return ready !== undefined || stalled === true
}

function keptConditions(kept: KeptConditions, health: Health, failed: boolean): Health['conditions'] {
  const { ready, stalled, message, reason = stalled ? 'Stalled' : ready ? 'Reconciled' : 'Progressing' } = health
  const said: ConditionInput = { status: true, reason, message }
  if (kept !== 'standard') return kept && { [kept]: failed || stalled ? said : undefined }
  const isReady = ready === true && !stalled
  return {
    Ready: { ...said, status: isReady },
    Reconciling: isReady || stalled ? undefined : said,
    Stalled: stalled ? said : undefined,
    RetryScheduled: undefined,
  }
}

/** `status` with the conditions of `health`, and with the controller's own if `health` says whether the object is ready. */
export function nextStatus(
  { status, health, failed }: Omit<StatusUpdate, 'old'>,
  kept: KeptConditions,
  observedGeneration: number | undefined,
  mask: (text: string) => string,
): Status {
  const inputs = { ...(saysReadiness(health) && keptConditions(kept, health, failed)), ...health.conditions }
  const conditions = Object.entries(inputs).reduce((all, [type, input]) => {
    if (!input) return all.filter((each) => each.type !== type)
    const message = mask(input.message ?? '').slice(0, LONGEST_MESSAGE)
    const reason = asReason(input.reason)
    const status = input.status === 'Unknown' ? 'Unknown' : input.status ? 'True' : 'False'
    return withCondition(all, { type, status, reason, message, observedGeneration })
  }, status.conditions ?? [])
  return {
    ...status,
    ...((conditions.length > 0 || status.conditions) && { conditions }),
    ...(kept === 'standard' && saysReadiness(health) && { observedGeneration }),
  }
}

/** Writes one reconcile's status, and remembers what its handler has said about readiness. */
export class StatusWriter {
  /** What middleware has added with `onStatus`. */
  readonly changes: ((update: StatusUpdate) => Status)[] = []
  readonly #parent: Pick<Parent, 'edit' | 'generation'>
  readonly #kept: KeptConditions
  readonly #mask: (text: string) => string
  #health: Health = {}

  constructor(parent: Pick<Parent, 'edit' | 'generation'>, kept: KeptConditions, mask: (text: string) => string) {
    this.#parent = parent
    this.#kept = kept
    this.#mask = mask
  }

  get health(): Health {
    return this.#health
  }

  note({ conditions: _, ...health }: Health): void {
    this.#health = saysReadiness(health) ? health : { ...this.#health, ...health }
  }

  write(fields: object, health: Health, failed: boolean = false): Promise<void> {
    return this.#parent.edit('status', (latest) => {
      const old = (fieldOf(latest, 'status') ?? {}) as Status
      const given = { status: { ...old, ...fields }, health, failed }
      const status = nextStatus(given, this.#kept, this.#parent.generation, this.#mask)
      if (!saysReadiness(health)) return status
      return this.changes.reduce((each, change) => change({ old, status: each, health, failed }), status)
    })
  }
}
