import type { Client, RequestOptions } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { ConfigError, messageOf } from '../../resource/errors.ts'
import { resourceName, type DraftOf, type Kind } from '../../resource/kind.ts'
import { formatKey, type ObjectKey } from '../../resource/object.ts'

/** What {@link migrateStoredObjects} did. */
export interface Migration {
  /** How many objects it found, all of which are now in the storage version. */
  readonly objects: number
  /** The versions that it took off `status.storedVersions`, which the CRD may now drop. */
  readonly retired: readonly string[]
}

const WRITERS = 4

/**
 * Rewrites every object of a kind in the storage version, then trims the CRD's `status.storedVersions`.
 * It changes no content, and is safe to interrupt and to repeat. The operator must be running, to convert.
 *
 * @param kind - The storage version.
 */
export async function migrateStoredObjects(
  client: Client,
  kind: Kind,
  options: RequestOptions = {},
): Promise<Migration> {
  const name = resourceName(kind)
  const readCrd = async (): Promise<DraftOf<typeof CustomResourceDefinition>> => {
    const crd = await client.get(CustomResourceDefinition, { name }, options)
    const storage = crd.spec.versions.find((version) => version.storage)?.name
    if (storage === kind.version) return crd
    throw new ConfigError(
      `Cannot migrate ${name} to ${kind.version}: the cluster stores it as ${storage}. Apply the new CRD first.`,
    )
  }
  const before = await readCrd()

  const keys: ObjectKey[] = []
  await client.listEach(kind, { ...options, metadataOnly: true }, ({ metadata: { name, namespace } }) => {
    keys.push({ name, namespace })
  })
  const failures: string[] = []
  const pending = keys.values()
  const rewrite = async (): Promise<void> => {
    for (const key of pending) {
      // The server encodes the object afresh, and writes it only if the bytes differ from those stored.
      await client.patch(kind, key, {}, options).catch((error: unknown) => {
        if (!isApiError(error)) throw error
        if (error.code !== 404 || error.status.details?.name !== key.name)
          failures.push(`${formatKey(key)}: ${messageOf(error)}`)
      })
    }
  }
  await Promise.all(Array.from({ length: WRITERS }, rewrite))
  if (failures.length > 0)
    throw new Error(
      `Cannot migrate ${failures.length} of ${keys.length} ${name}, so storedVersions is unchanged. ` +
        `Fix these and migrate again:\n${failures.slice(0, 10).join('\n')}`,
    )

  const { metadata, status } = await readCrd()
  if (metadata.generation !== before.metadata.generation)
    throw new Error(`The CRD of ${name} changed during the migration, so storedVersions is unchanged. Migrate again.`)
  const trimmed = {
    metadata: { resourceVersion: metadata.resourceVersion },
    status: { storedVersions: [kind.version] },
  }
  await client.patch(CustomResourceDefinition, { name }, trimmed, { ...options, subresource: 'status' })
  return { objects: keys.length, retired: (status?.storedVersions ?? []).filter((version) => version !== kind.version) }
}
