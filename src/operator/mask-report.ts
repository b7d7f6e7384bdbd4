/** Masks a report for `onReconcile`. A reconcile may copy a Secret's value into an object of any kind. */
import type { ReconcileReport, WriteRecord } from '../controller/api/report.ts'
import { fieldOf, isJsonObject } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isSecret, MASK } from '../resource/secrets.ts'
import type { Mask } from '../telemetry/masked-logger.ts'

export function maskReport(report: ReconcileReport, mask: Mask): ReconcileReport {
  const writes = report.writes.map((write): WriteRecord => {
    const { before, after } = write
    if (isSecret(write.kind)) return write
    return { ...write, before: before && maskObject(before, mask, after), after: after && maskObject(after, mask) }
  })
  return { ...report, writes }
}

/** Leaves what identifies the object. `successor` is what a write made of it. */
export function maskObject(object: AnyObject, mask: Mask, successor?: AnyObject): AnyObject {
  const { apiVersion, kind, metadata, ...content } = object
  const { labels, annotations } = metadata
  const masked = <T>(value: T, next: unknown): T => maskValue(value, mask, next) as T
  const free = { ...(labels && { labels }), ...(annotations && { annotations }) }
  const identity = { apiVersion, kind, metadata: { ...metadata, ...masked(free, successor?.metadata) } }
  return { ...identity, ...masked(content, successor) }
}

/** @param next - What a write put in the value's place. */
function maskValue(value: unknown, mask: Mask, next: unknown): unknown {
  if (Array.isArray(value)) return value.map((item, i) => maskValue(item, mask, Array.isArray(next) && next[i]))
  if (isJsonObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, maskValue(each, mask, fieldOf(next, key))]),
    )
  if (typeof value !== 'string') return value
  const masked = mask(value)
  // Where a Secret's value has come in, its former value may have gone out, and this process may never have seen that.
  const masks = (text: string): number => text.split(MASK).length
  return typeof next === 'string' && next !== value && masks(mask(next)) > masks(masked) ? MASK : masked
}
