/**
 * Older API servers, such as 1.30, do not validate the pod of a StatefulSet. They store a probe with our handler and
 * someone else's, and then no pod can be made from it. So the pod is put to the server as a PodTemplate, in a dry run.
 */
import type { Client } from '../../client/api.ts'
import { ApiError, isApiError } from '../../client/errors.ts'
import { PodTemplate } from '../../kinds/core.ts'
import type { Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'
import { setAt, valueAt } from './field-set.ts'
import { isInvalid, namesField } from './refusal.ts'

/** Whether others have set fields in a pod that the server may store without validating it. */
export function hasUncheckedEdits({ group, kind }: Kind, theirs: unknown): boolean {
  return group === 'apps' && kind === 'StatefulSet' && setAt(theirs, 'spec', 'template', 'spec') !== undefined
}

/** The server's refusal of a StatefulSet's pod, with its fields named as they are in the StatefulSet. */
export async function podRefusalOf(client: Client, set: { metadata: ObjectKey }): Promise<ApiError | undefined> {
  const listAt = (...path: string[]): unknown[] => [valueAt(set, 'spec', ...path) ?? []].flat()
  const own = listAt('template', 'spec', 'volumes')
  // The StatefulSet's controller adds a volume for each claim template.
  const claims = listAt('volumeClaimTemplates')
    .map((claim) => valueAt(claim, 'metadata', 'name'))
    .filter((name) => !own.some((volume) => valueAt(volume, 'name') === name))
    .map((name) => ({ name, persistentVolumeClaim: { claimName: name } }))
  const spec = Object.assign({}, valueAt(set, 'spec', 'template', 'spec'), { volumes: [...own, ...claims] })
  const { namespace } = set.metadata
  const body = { metadata: { generateName: 'dry-run-', namespace }, template: { spec } }
  const call: ReconcileCall = { verb: 'create', kind: PodTemplate, namespace, body, dryRun: true, raw: true }
  try {
    await client.call(call)
    return undefined
  } catch (error) {
    if (!isApiError(error) || error.code >= 500 || error.code === 429) throw error
    // A quota or a policy about PodTemplates says nothing about the pod.
    if (!isInvalid(error) || !namesField(error)) return undefined
    const causes = error.status.details?.causes?.map((cause) => ({ ...cause, field: `spec.${cause.field}` }))
    return new ApiError(error.message, error.target, { ...error.status, code: error.code, details: { causes } })
  }
}
