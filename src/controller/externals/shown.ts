/** How a write to an outside system appears in a report, and so in a plan and the inspector. */
import { equalJson, fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { MASK } from '../../resource/secrets.ts'
import type { WriteRecord } from '../api/report.ts'

/** A thing before or after a write. */
export interface Side {
  readonly mark: string | undefined
  readonly spec: object
}

export function stringsIn(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)]
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(stringsIn) : []
}

/**
 * A field that holds a Secret's value is hidden on both sides. So is one that the new spec lacks, since the value that
 * was observed may be from a Secret that this process never read.
 */
export function sidesOf(
  kind: Kind,
  name: string,
  [before, after]: readonly [Side | undefined, Side | undefined],
  sensitive: readonly string[],
  mask: (text: string) => string,
): Pick<WriteRecord, 'before' | 'after'> {
  const isHidden = (field: string): boolean => {
    const values = [before, after].map((side) => fieldOf(side?.spec, field))
    return sensitive.includes(field) || values[1] === undefined || stringsIn(values).some((it) => mask(it) !== it)
  }
  const shown = (side: Side): AnyObject => {
    const fields = Object.entries(side.spec).filter(([, value]) => value !== undefined)
    const spec: JsonObject = Object.fromEntries(
      fields.map(([field, value]) => {
        const isNew = side === after && before && !equalJson(value, fieldOf(before.spec, field))
        return [field, !isHidden(field) ? structuredClone(value) : isNew ? '(masked, and changed)' : MASK]
      }),
    )
    // A mark is random, so it is shown only where a write changes it.
    const isTakenOver = before && after && before.mark !== after.mark
    const holder = isTakenOver && { heldBy: side === after ? 'this object' : side.mark ? 'another object' : 'nobody' }
    const metadata = { name, uid: '', resourceVersion: '' }
    return { apiVersion: kind.apiVersion, kind: kind.kind, metadata, ...holder, ...(after && { spec }) }
  }
  return { before: before && shown(before), after: after && shown(after) }
}
