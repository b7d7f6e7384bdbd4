/**
 * `blockOwnerDeletion` makes a foreground deletion wait for the child. Where OwnerReferencesPermissionEnforcement is on,
 * the server refuses it for up to 30 s after the owner's CRD is installed, until it has refreshed its list of kinds.
 * A child made then does without, which is better than making a first install wait.
 */
import { isApiError } from '../client/errors.ts'
import type { MetadataInput } from '../resource/object.ts'

export function isBlockRefused(error: unknown): boolean {
  return isApiError(error, 403) && /cannot set blockOwnerDeletion .* cannot find RESTMapping/.test(error.message)
}

export function withoutOwnerBlock<T extends { readonly metadata?: MetadataInput }>(body: T): T {
  const ownerReferences = body.metadata?.ownerReferences?.map((owner) => ({ ...owner, blockOwnerDeletion: undefined }))
  return { ...body, metadata: { ...body.metadata, ownerReferences } }
}
