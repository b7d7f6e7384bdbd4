import type { Client } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { notingSecrets } from '../client/noting-secrets.ts'
import type { WriteRecord } from '../controller/api/report.ts'
import type { Manifest } from '../documents/read.ts'
import { errorAt } from '../documents/text.ts'
import { omit } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import type { KubeObject, ManagedFieldsEntry } from '../resource/object.ts'
import { type Masker, maskSecret } from '../resource/secrets.ts'
import { SERVER_FIELDS } from './changes.ts'
import type { DryRun } from './dry-run.ts'
import { afterHandover } from './handover.ts'
import { INSTALL_CRDS } from './installed.ts'

/** The stored object, and what `kubectl apply` would make of it. */
async function afterKubectlApply(
  client: Client,
  kind: Kind,
  body: KubeObject,
): Promise<{ before?: KubeObject; after: KubeObject }> {
  const { name, namespace } = body.metadata
  const before = await client.find(kind, { name, namespace })
  const call = { kind, name, namespace, dryRun: true, fieldManager: 'kubectl' }
  const isKubectl = ({ manager }: ManagedFieldsEntry): boolean => /^kubectl(-client-side-apply)?$/.test(manager ?? '')
  // This one also checks for unknown fields, which an update would drop in silence.
  const after = await client.call({ ...call, verb: 'apply', force: true, body })
  if (!before?.metadata.managedFields?.some(({ manager }) => manager === 'kubectl-client-side-apply'))
    return { before, after }
  return { before, after: await client.call({ ...call, verb: 'update', body: afterHandover(before, body, isKubectl) }) }
}

/** Puts a manifest in the place of the stored object, and gives the write that applying it would be. */
export async function tryManifest(
  client: Client,
  dryRun: DryRun,
  secrets: Masker,
  { object: { status: _, ...object }, file, line }: Manifest,
  fallback: string,
): Promise<WriteRecord> {
  const { apiVersion, metadata: { name, ...given } = {} } = object
  if (typeof name !== 'string' || !name) throw errorAt(file, line, `this ${object.kind} needs metadata.name, as text.`)
  const kind = await client.discover(apiVersion, object.kind)
  if (!kind)
    throw errorAt(
      file,
      line,
      `the cluster serves no ${object.kind} in ${apiVersion}. If it is the operator's: ${INSTALL_CRDS}`,
    )
  const namespace = kind.scope === 'Cluster' ? undefined : given.namespace || fallback
  const own = omit(given, (key) => SERVER_FIELDS.includes(key))
  const body = { ...object, metadata: { ...own, name, namespace } } as KubeObject
  const { before, after } = await afterKubectlApply(client.intercept(notingSecrets(secrets)), kind, body).catch(
    (error: unknown) => {
      if (!isApiError(error)) throw error
      const hint = /field not declared in schema/.test(error.message)
        ? ` If the field is new in this version: ${INSTALL_CRDS}`
        : ''
      throw errorAt(file, line, secrets.mask(error.message) + hint)
    },
  )
  return {
    verb: 'apply',
    kind,
    name,
    namespace,
    before: before && maskSecret(before),
    after: maskSecret(dryRun.simulate(kind, after)),
  }
}
