/** Rewrites `managedFields`, to take fields over from others or to give one up. */
import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ManagedFieldsEntry } from '../../resource/object.ts'
import { repairManager } from '../api/marks.ts'
import { restrictedTo, unionOf } from './field-set.ts'

const CONFLICT_TRIES = 10

export function isOurs({ manager, operation, subresource }: ManagedFieldsEntry, operator: string): boolean {
  return !subresource && (manager === repairManager(operator) || (manager === operator && operation === 'Apply'))
}

/**
 * Makes the fields of other managers the operator's own, so that the next apply removes those that it does not set.
 * A forced apply alone would leave them: a renamed container would become a second one.
 *
 * @param body - If given, the operator gives up the content that it does not have, which keeps its value.
 * @returns The object as it is now, if anything was changed.
 */
export async function takeOverFields(
  client: Client,
  kind: Kind,
  live: AnyObject,
  operator: string,
  managers: readonly string[],
  body?: object,
): Promise<AnyObject | undefined> {
  for (let tries = 1; ; tries++) {
    const { metadata } = await client.get(kind, live.metadata, { metadataOnly: true })
    const { uid, resourceVersion, managedFields = [] } = metadata
    const isTaken = ({ manager = '', subresource }: ManagedFieldsEntry): boolean =>
      !subresource && managers.includes(manager)
    const isMerged = (entry: ManagedFieldsEntry): boolean => isTaken(entry) || isOurs(entry, operator)
    if (uid !== live.metadata.uid || !(body || managedFields.some(isTaken))) return undefined
    const all = unionOf(managedFields.filter(isMerged))
    const fieldsV1 = body ? restrictedTo(all, { ...body, metadata }) : all
    const merged = {
      manager: operator,
      operation: 'Apply',
      apiVersion: kind.apiVersion,
      fieldsType: 'FieldsV1',
      fieldsV1,
    }
    const others = managedFields.filter((entry) => !isMerged(entry))
    try {
      return await client.patch(kind, live.metadata, {
        metadata: { resourceVersion, managedFields: [...others, merged] },
      })
    } catch (error) {
      // The child's own controller writes its status just after each of our writes.
      if (!isApiError(error, 409) || tries === CONFLICT_TRIES) throw error
    }
  }
}
