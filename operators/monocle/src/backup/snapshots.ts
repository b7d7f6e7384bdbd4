/** Elasticsearch's snapshot calls. Each is safe to repeat. */
import { z } from 'zod'
import { registrationOf, type Repository, type Role } from './repository.ts'
import { Refusal, type Search } from './search.ts'

/** Holds Monocle's schema version. Without it the other indexes would not be migrated rightly. */
export const SCHEMA_INDEX: string = 'monocle.config'
/** The operator's own. It carries config.yaml into the snapshot, so that the repository alone is enough to recover. */
const CONFIG_INDEX = 'monocle.backup'
const CONFIG_DOCUMENT = `/${CONFIG_INDEX}/_doc/config`
const INDICES = `monocle.changes.*,${SCHEMA_INDEX},${CONFIG_INDEX}`

/** What a snapshot says of itself. One that a person made has none of it. */
const origin = z
  .object({
    uid: z.string(),
    time: z.iso.datetime(),
    version: z.string(),
    volume: z.string(),
    server: z.string(),
    hasInvalidConfig: z.boolean(),
  })
  .partial()

const snapshot = z.object({
  snapshot: z.string(),
  state: z.string(),
  indices: z.array(z.string()),
  metadata: origin.optional().catch(undefined),
  start_time_in_millis: z.number().default(0),
  reason: z.string().nullish(),
  failures: z.array(z.object({ reason: z.string() })).default([]),
})

export type Origin = z.infer<typeof origin>
export type Snapshot = z.infer<typeof snapshot>

function pathOf(role: Role, name?: string): string {
  return `/_snapshot/monocle-${role}${name ? `/${name}` : ''}`
}

/** Also has Elasticsearch try the repository out. */
export async function register(search: Search, role: Role, repository: Repository): Promise<void> {
  await search('PUT', pathOf(role), registrationOf(role, repository))
}

/** Leaves the snapshots as they are. Elasticsearch refuses while the repository is in use, which does no harm. */
export async function unregister(search: Search, role: Role): Promise<void> {
  try {
    await search('DELETE', pathOf(role))
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
  }
}

/** Newest first. */
export async function listSnapshots(search: Search, role: Role, name: string = '_all'): Promise<Snapshot[]> {
  const reply = z.object({ snapshots: z.array(snapshot) }).optional()
  const found = reply.parse(await search('GET', pathOf(role, name)))?.snapshots ?? []
  return found.sort((a, b) => b.start_time_in_millis - a.start_time_in_millis)
}

/** A snapshot of nothing also reports success. */
export function isComplete({ state, indices, failures }: Snapshot): boolean {
  return state === 'SUCCESS' && failures.length === 0 && indices.includes(SCHEMA_INDEX)
}

export async function startSnapshot(search: Search, name: string, metadata: Origin): Promise<void> {
  await search('PUT', pathOf('backup', name), { indices: INDICES, include_global_state: false, metadata })
}

export async function deleteSnapshot(search: Search, name: string): Promise<void> {
  await search('DELETE', pathOf('backup', name))
}

/** Elasticsearch refuses to restore over an open index, so this cannot overwrite one. */
export async function startRestore(search: Search, name: string, indices: readonly string[]): Promise<void> {
  await search('POST', `${pathOf('restore', name)}/_restore`, { indices, include_global_state: false })
}

/** The cluster UUID, which Elasticsearch makes anew whenever it starts on an empty data directory. */
export async function readServer(search: Search): Promise<string> {
  return z.object({ cluster_uuid: z.string() }).parse(await search('GET', '/')).cluster_uuid
}

export async function hasIndex(search: Search, index: string): Promise<boolean> {
  return (await search('GET', `/${index}/_settings`)) !== undefined
}

export async function readConfig(search: Search): Promise<string | undefined> {
  const reply = z.object({ _source: z.object({ text: z.string() }) }).optional()
  return reply.parse(await search('GET', CONFIG_DOCUMENT))?._source.text
}

/** Writes only a change, so that a backup still works when a full disk has made the indexes read-only. */
export async function writeConfig(search: Search, text: string): Promise<void> {
  if ((await readConfig(search)) === text) return
  if (!(await hasIndex(search, CONFIG_INDEX)))
    await search('PUT', `/${CONFIG_INDEX}`, {
      settings: { number_of_replicas: 0 },
      mappings: { enabled: false },
    }).catch(async (error: unknown) => {
      // Another backup may have made it meanwhile.
      if (!(await hasIndex(search, CONFIG_INDEX))) throw error
    })
  await search('PUT', CONFIG_DOCUMENT, { text })
}
