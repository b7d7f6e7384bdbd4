import { isApiError } from '../../client/errors.ts'
import type { WriteRecord } from '../../controller/report.ts'
import type { Manifest } from '../../documents/read.ts'
import { errorAt } from '../../documents/text.ts'
import type { KubeObject } from '../../resource/object.ts'
import { maskSecret } from '../../resource/secrets.ts'
import { INSTALL_CRDS } from './installed.ts'
import type { Rehearsal } from './rehearsal.ts'

/** What `kubectl get -o yaml` adds, and an apply would refuse. */
const SERVER_FIELDS = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink']

/** Puts a manifest in the place of the stored object, and gives the write that applying it would be. */
export async function tryManifest(
  rehearsal: Rehearsal,
  { object: { status: _, ...object }, file, line }: Manifest,
  fallback: string,
): Promise<WriteRecord> {
  const { apiVersion, metadata: { name, ...given } = {} } = object
  if (typeof name !== 'string' || !name) throw errorAt(file, line, `this ${object.kind} needs metadata.name, as text.`)
  const kind = await rehearsal.client.discover(apiVersion, object.kind)
  if (!kind)
    throw errorAt(
      file,
      line,
      `the cluster serves no ${object.kind} in ${apiVersion}. If it is the operator's: ${INSTALL_CRDS}`,
    )
  const namespace = kind.scope === 'Cluster' ? undefined : given.namespace || fallback
  const own = Object.fromEntries(Object.entries(given).filter(([key]) => !SERVER_FIELDS.includes(key)))
  const body = { ...object, metadata: { ...own, name, namespace } } as KubeObject
  const { before, after } = await rehearsal.try(kind, body).catch((error: unknown) => {
    if (!isApiError(error)) throw error
    const hint = /field not declared in schema/.test(error.message)
      ? ` If the field is new in this version: ${INSTALL_CRDS}`
      : ''
    throw errorAt(file, line, rehearsal.secrets.mask(error.message) + hint)
  })
  return { verb: 'apply', kind, name, namespace, before: before && maskSecret(before), after: maskSecret(after) }
}
