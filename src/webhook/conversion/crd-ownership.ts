/**
 * Leaves a CRD's conversion to whoever installs the CRD.
 *
 * Server-side apply keeps a field that another manager owns. If the writer of the caBundle owned it, the release that
 * drops the conversion would leave half a webhook behind, which the API server refuses. A caBundle that nobody owns
 * stays while the conversion does, and goes with it.
 */
import { fieldOf, isJsonObject } from '../../resource/json.ts'
import type { ManagedFieldsEntry } from '../../resource/object.ts'

/** The entries without the share in the conversion of each manager that did not install it. Undefined if none has one. */
export function disownConversion(
  entries: readonly ManagedFieldsEntry[] = [],
  only?: string,
): ManagedFieldsEntry[] | undefined {
  const next = entries.map((entry) => {
    const spec = fieldOf(entry.fieldsV1, 'f:spec')
    const webhook = fieldOf(fieldOf(spec, 'f:conversion'), 'f:webhook')
    const isGuest = webhook !== undefined && fieldOf(webhook, 'f:conversionReviewVersions') === undefined
    if (!isGuest || !isJsonObject(spec) || (only !== undefined && entry.manager !== only)) return entry
    const rest = Object.entries(spec).filter(([key]) => key !== 'f:conversion')
    return {
      ...entry,
      fieldsV1: { ...entry.fieldsV1, 'f:spec': rest.length > 0 ? Object.fromEntries(rest) : undefined },
    }
  })
  return next.some((entry, index) => entry !== entries[index]) ? next : undefined
}
