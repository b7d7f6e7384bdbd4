/**
 * Takes versions out of use. Three things name a version: an object's stored form, its managedFields, and the owner
 * references to it. `storedVersions`, which is what lets a CRD drop a version, is trimmed only once none of them does.
 */
import type { Client, RequestOptions } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { servedKind } from '../../kinds/served-kind.ts'
import * as builtIn from '../../kinds/index.ts'
import { ConfigError, messageOf } from '../../resource/errors.ts'
import { resourceName, type DraftOf, type Kind } from '../../resource/kind.ts'
import {
  formatKey,
  type KubeObject,
  type ObjectKey,
  type ObjectMeta,
  type OwnerReference,
} from '../../resource/object.ts'
import type { OpenApiSchema } from '../../schema/open-api.ts'
import { disownConversion } from './crd-ownership.ts'
import { movedManagedFields } from './managed-fields.ts'

/** The options of {@link migrateStoredObjects}. */
export interface MigrationOptions extends RequestOptions {
  /** Other versions that stay in use, such as `v2`. Their managedFields and owner references are left as they are. */
  readonly keep?: readonly string[]
  /** The kinds whose objects may have an owner of this kind. Default: every stable built-in kind and every custom one. */
  readonly dependents?: readonly Kind[]
}

/** What {@link migrateStoredObjects} did. */
export interface Migration {
  /** How many objects it found, all of which are now in the storage version. */
  readonly objects: number
  /** The versions that it took off `status.storedVersions`, which the CRD may now drop. */
  readonly retired: readonly string[]
}

type LiveCrd = DraftOf<typeof builtIn.CustomResourceDefinition>
type Outcome = Promise<string | undefined>

const CONCURRENCY = 4
const ATTEMPTS = 10

/**
 * Moves every object of a kind, its managedFields and the owner references to it to the storage version, then trims the
 * CRD's `status.storedVersions`. It changes no content, and is safe to interrupt and to repeat.
 * If the kind has conversions, the operator must be running.
 *
 * @param kind - The storage version.
 * @example
 * ```ts
 * const { objects, retired } = await migrateStoredObjects(await connect(), Site)
 * ```
 */
export async function migrateStoredObjects(
  client: Client,
  kind: Kind,
  { keep = [], dependents, ...options }: MigrationOptions = {},
): Promise<Migration> {
  const admin = client.intercept({}, options)
  const name = resourceName(kind)
  const readCrd = async (): Promise<LiveCrd> => {
    const crd = await admin.get(builtIn.CustomResourceDefinition, { name })
    const storage = crd.spec.versions.find((version) => version.storage)?.name
    if (storage === kind.version) return crd
    throw new ConfigError(
      `Cannot migrate ${name} to ${kind.version}: the cluster stores it as ${storage}. Apply the new CRD first.`,
    )
  }
  const before = await readCrd()
  const unknown = keep.find((version) => !before.spec.versions.some((each) => each.name === version))
  if (unknown !== undefined) throw new ConfigError(`Cannot keep ${unknown}: ${name} has no such version.`)
  const isRetired = (apiVersion: string = ''): boolean =>
    ![kind.version, ...keep].some((version) => apiVersion === `${kind.group}/${version}`)
  const isStale = (reference: OwnerReference): boolean =>
    reference.kind === kind.kind && reference.apiVersion.startsWith(`${kind.group}/`) && isRetired(reference.apiVersion)
  const hasStaleOwner = ({ ownerReferences = [] }: ObjectMeta): boolean => ownerReferences.some(isStale)
  const oldManager = ({ managedFields = [] }: ObjectMeta): string | undefined =>
    managedFields.filter(({ apiVersion }) => isRetired(apiVersion)).map(({ manager = '' }) => manager)[0]
  const refuse = (what: string, failures: readonly string[]): void => {
    if (failures.length === 0) return
    throw new Error(
      `Cannot migrate ${what}, so storedVersions is unchanged. Fix these and migrate again:\n${failures.slice(0, 10).join('\n')}`,
    )
  }

  const withOwners: [Kind, ObjectKey][] = []
  const unlisted = await failuresOf(dependents ?? (await everyKind(admin)), async (dependent) => {
    try {
      for (const key of await keysOf(admin, dependent, hasStaleOwner)) withOwners.push([dependent, key])
      return undefined
    } catch (error) {
      if (isApiError(error, 404) || isApiError(error, 405)) return undefined
      if (!isApiError(error)) throw error
      return `Cannot look for owner references in ${resourceName(dependent)}. If it has none, leave it out of "dependents": ${error.message}`
    }
  })
  refuse(name, unlisted)

  const keys = await keysOf(admin, kind, () => true)
  const failures = await failuresOf(keys, (key) =>
    rewrite(admin, kind, key, async (object) => {
      // If the server cannot convert to a manager's version it still takes the write, and may erase managedFields.
      for (const version of keep) {
        const apiVersion = `${kind.group}/${version}`
        if (object.metadata.managedFields?.some((entry) => entry.apiVersion === apiVersion))
          await admin.find({ ...kind, apiVersion, version }, key)
      }
      // Even for an empty patch the server encodes the object afresh, and writes it if the bytes differ from those stored.
      if (oldManager(object.metadata) === undefined) return undefined
      return { managedFields: movedManagedFields(object, isRetired, (apiVersion) => schemaIn(before, apiVersion)) }
    }),
  )
  refuse(`${failures.length} of ${keys.length} ${name}`, failures)

  const repoint = (reference: OwnerReference): OwnerReference =>
    isStale(reference) ? { ...reference, apiVersion: kind.apiVersion } : reference
  const unmoved = await failuresOf(withOwners, ([dependent, key]) =>
    rewrite(admin, dependent, key, async ({ metadata }) => ({
      ownerReferences: metadata.ownerReferences?.map(repoint),
    })),
  )
  refuse(`the owner references to ${name}`, unmoved)

  const relapses: string[] = []
  for (const each of new Set(withOwners.map(([dependent]) => dependent)))
    for (const key of await keysOf(admin, each, hasStaleOwner))
      relapses.push(
        `${each.kind} ${formatKey(key)}: its owner is named in an old version again. Upgrade its controller.`,
      )
  await admin.listEach(kind, { metadataOnly: true }, ({ metadata }) => {
    const manager = oldManager(metadata)
    if (manager !== undefined)
      relapses.push(`${formatKey(metadata)}: "${manager}" still writes an old version. Move it to ${kind.apiVersion}.`)
  })
  refuse(name, relapses)

  let { metadata, status } = await readCrd()
  if (metadata.generation !== before.metadata.generation)
    throw new Error(`The CRD of ${name} changed during the migration, so storedVersions is unchanged. Migrate again.`)
  // An injector such as cert-manager's, or an earlier release of the operator, may own the caBundle.
  const managedFields = disownConversion(metadata.managedFields)
  if (managedFields) {
    const disowned = { metadata: { resourceVersion: metadata.resourceVersion, managedFields } }
    ;({ metadata, status } = await admin.patch(builtIn.CustomResourceDefinition, { name }, disowned))
  }
  const trimmed = {
    metadata: { resourceVersion: metadata.resourceVersion },
    status: { storedVersions: [kind.version] },
  }
  await admin.patch(builtIn.CustomResourceDefinition, { name }, trimmed, { subresource: 'status' })
  return { objects: keys.length, retired: (status?.storedVersions ?? []).filter((version) => version !== kind.version) }
}

function schemaIn({ spec }: LiveCrd, apiVersion: string): OpenApiSchema {
  return (spec.versions.find(({ name }) => `${spec.group}/${name}` === apiVersion)?.schema?.openAPIV3Schema ??
    {}) as OpenApiSchema
}

/** Events are left out: they are many, and they expire. */
async function everyKind(client: Client): Promise<Kind[]> {
  const kinds: Kind[] = Object.values(builtIn).filter(({ plural }) => plural !== 'events')
  await client.listEach(builtIn.CustomResourceDefinition, { pageSize: 50 }, (crd) => {
    const kind = servedKind(crd)
    if (kind) kinds.push(kind)
  })
  return kinds
}

async function keysOf(client: Client, kind: Kind, wanted: (metadata: ObjectMeta) => boolean): Promise<ObjectKey[]> {
  const keys: ObjectKey[] = []
  await client.listEach(kind, { metadataOnly: true }, ({ metadata }) => {
    if (wanted(metadata)) keys.push({ name: metadata.name, namespace: metadata.namespace })
  })
  return keys
}

/** Patches an object's metadata, from a fresh read after each conflict. Resolves with the server's refusal, if any. */
async function rewrite(
  client: Client,
  kind: Kind,
  key: ObjectKey,
  change: (object: KubeObject) => Promise<Partial<ObjectMeta> | undefined>,
): Outcome {
  for (let attempt = 1; ; attempt++) {
    try {
      const object = await client.get(kind, key)
      const metadata = await change(object)
      const { resourceVersion } = object.metadata
      await client.patch(kind, key, metadata ? { metadata: { ...metadata, resourceVersion } } : {})
      return undefined
    } catch (error) {
      if (!isApiError(error)) throw error
      if (error.code === 404 && error.status.details?.name === key.name) return undefined
      if (error.code !== 409 || attempt === ATTEMPTS) return `${kind.kind} ${formatKey(key)}: ${messageOf(error)}`
    }
  }
}

async function failuresOf<T>(items: readonly T[], work: (item: T) => Outcome): Promise<string[]> {
  const failures: string[] = []
  const pending = items.values()
  const worker = async (): Promise<void> => {
    for (const item of pending) {
      const failure = await work(item)
      if (failure) failures.push(failure)
    }
  }
  await Promise.all(Array.from({ length: CONCURRENCY }, worker))
  return failures
}
