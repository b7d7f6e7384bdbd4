/** Masks a report for `onReconcile` and the inspector. A reconcile may copy a Secret's value into an object of any kind. */
import { childId, type ReconcileReport, type WriteRecord } from '../controller/api/report.ts'
import { maskFormerValues } from '../resource/former-values.ts'
import { equalJson, isJsonObject } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isSecret } from '../resource/secrets.ts'
import type { Mask } from '../telemetry/masked-logger.ts'

/** Between one and two times this many children are remembered. To forget one only masks more. */
const REMEMBERED_CHILDREN = 20_000

/**
 * Masks what writes take out of objects that an earlier process wrote. A child's old values can be shown once
 * a handler in this process has described it with no Secret's value in it. The operator may forget such a value.
 */
export class FormerValues {
  #known: Set<string> = new Set()
  #knownEarlier: Set<string> = new Set()

  mask(report: ReconcileReport, mask: Mask, hasSeenSecret: boolean): ReconcileReport {
    const parent = childId(report.object.kind, report.object)
    const lastWrites = new Map(report.writes.map((write) => [childId(write.kind, write), write]))
    const writes = report.writes.map((write): WriteRecord => {
      if (isSecret(write.kind)) return write
      const id = childId(write.kind, write)
      // An apply can take several writes, and the first ones leave the old text in place.
      const successor = lastWrites.get(id)?.after
      const isKnown = id === parent || (successor !== undefined && this.#isKnown(id, write.before))
      const [before, after] = [write.before, write.after].map(
        (object) => object && maskFormerValues(object, { successor, mask, isKnown }),
      )
      return { ...write, before, after }
    })
    if (!hasSeenSecret) for (const child of report.skipped) this.#remember(childId(child.kind, child))
    for (const [id, { verb, subresource, after, external }] of lastWrites)
      if (after && !equalJson(maskObject(after, mask), after)) this.#forget(id)
      else if (after && !subresource && (verb === 'apply' || verb === 'create' || external)) this.#remember(id)
    return { ...report, writes }
  }

  /** `ensure` skips a child without describing it. */
  #isKnown(id: string, object: AnyObject | undefined): boolean {
    const labels = Object.entries(object?.metadata.labels ?? {})
    const isEnsured = labels.some(([key, how]) => key.endsWith('.setpoint.dev/child') && /^(ensured|used)$/.test(how))
    return !isEnsured && (this.#known.has(id) || this.#knownEarlier.has(id))
  }

  #forget(id: string): void {
    for (const known of [this.#known, this.#knownEarlier]) known.delete(id)
  }

  #remember(id: string): void {
    if (this.#known.size >= REMEMBERED_CHILDREN) [this.#knownEarlier, this.#known] = [this.#known, new Set()]
    this.#known.add(id)
  }
}

export function maskReport(report: ReconcileReport, mask: Mask): ReconcileReport {
  const writes = report.writes.map((write): WriteRecord => {
    const { before, after } = write
    if (isSecret(write.kind)) return write
    return { ...write, before: before && maskObject(before, mask), after: after && maskObject(after, mask) }
  })
  return { ...report, writes }
}

/** Leaves what identifies the object. */
export function maskObject(object: AnyObject, mask: Mask): AnyObject {
  const { apiVersion, kind, metadata, ...content } = object
  const { labels, annotations } = metadata
  const masked = <T>(value: T): T => maskValue(value, mask) as T
  const free = { ...(labels && { labels }), ...(annotations && { annotations }) }
  return { apiVersion, kind, metadata: { ...metadata, ...masked(free) }, ...masked(content) }
}

function maskValue(value: unknown, mask: Mask): unknown {
  if (Array.isArray(value)) return value.map((item) => maskValue(item, mask))
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, maskValue(each, mask)]))
  return typeof value === 'string' ? mask(value) : value
}
