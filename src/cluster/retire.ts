/** Does for `dev` and the test kit what an administrator does before applying a CRD that drops versions. */
import type { Client } from '../client/api.ts'
import { CustomResourceDefinition } from '../kinds/extension.ts'
import { ConfigError } from '../resource/errors.ts'
import type { DraftOf, ObjectOf } from '../resource/kind.ts'
import { disownConversion } from '../webhook/conversion/crd-ownership.ts'
import { migrateStoredObjects } from '../webhook/conversion/migrate.ts'
import { servedKind } from '../kinds/served-kind.ts'

type LiveCrd = DraftOf<typeof CustomResourceDefinition>

/** Makes it safe to apply `next` over `live`. It deletes nothing, and refuses if objects could be left unreadable. */
export async function retireVersions(
  client: Client,
  live: LiveCrd,
  next: ObjectOf<typeof CustomResourceDefinition>['spec'],
): Promise<void> {
  const { name } = live.metadata
  const managedFields = next.conversion?.webhook ? undefined : disownConversion(live.metadata.managedFields)
  if (managedFields) await client.patch(CustomResourceDefinition, { name }, { metadata: { managedFields } })
  const isKept = (version: { name: string }): boolean => next.versions.some((each) => each.name === version.name)
  const kind = servedKind(live)
  const storage = next.versions.find((version) => version.storage)
  if (!kind || !storage || live.spec.versions.every(isKept)) return
  const objects = await client.list(kind, { metadataOnly: true })
  if (objects.length === 0) {
    // The server demands that the storage version be among storedVersions, and those among the versions.
    const dropped = live.spec.versions.filter((version) => !isKept(version))
    const versions = [...next.versions, ...dropped.map((version) => ({ ...version, storage: false }))]
    const body = { metadata: { name }, spec: { ...next, versions } }
    await client.apply(CustomResourceDefinition, body, { force: true })
    const status = { storedVersions: [storage.name] }
    await client.patch(CustomResourceDefinition, { name }, { status }, { subresource: 'status' })
    return
  }
  if (!isKept({ name: kind.version }))
    throw new ConfigError(
      `Cannot drop ${kind.version} of ${name}: objects are stored in it. ` +
        `First run the operator with both ${kind.version} and ${storage.name}, and \`storage: true\` on ${storage.name}.`,
    )
  await migrateStoredObjects(client, kind, { keep: live.spec.versions.filter(isKept).map((version) => version.name) })
}
