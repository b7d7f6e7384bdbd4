import type { Client } from '../../client/api.ts'
import { isJsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ManagedFieldsEntry } from '../../resource/object.ts'

function union(a: object, b: object): object {
  const merged = new Map<string, unknown>(Object.entries(a))
  for (const [key, value] of Object.entries(b)) {
    const known = merged.get(key)
    merged.set(key, isJsonObject(known) && isJsonObject(value) ? union(known, value) : value)
  }
  return Object.fromEntries(merged)
}

/**
 * Makes the fields of the former managers the operator's own, so that the next apply removes those that it does not
 * set. A forced apply alone would leave them: a renamed container would become a second one.
 */
export async function takeOverFields(
  client: Client,
  kind: Kind,
  live: AnyObject,
  operator: string,
  formerManagers: readonly string[],
): Promise<void> {
  const {
    uid,
    resourceVersion,
    managedFields = [],
  } = (await client.get(kind, live.metadata, { metadataOnly: true })).metadata
  const isFormer = ({ manager = '', subresource }: ManagedFieldsEntry): boolean =>
    !subresource && formerManagers.includes(manager)
  const isMerged = (entry: ManagedFieldsEntry): boolean =>
    isFormer(entry) || (entry.manager === operator && entry.operation === 'Apply' && !entry.subresource)
  if (uid !== live.metadata.uid || !managedFields.some(isFormer)) return
  const fieldsV1 = managedFields.filter(isMerged).reduce<object>((all, entry) => union(all, entry.fieldsV1 ?? {}), {})
  const merged = {
    manager: operator,
    operation: 'Apply',
    apiVersion: kind.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1,
  }
  const metadata = { resourceVersion, managedFields: [...managedFields.filter((entry) => !isMerged(entry)), merged] }
  await client.patch(kind, live.metadata, { metadata })
}
