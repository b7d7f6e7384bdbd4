/**
 * The Secret and the ConfigMap, which are the administrator's data.
 *
 * They outlive the instance, and only a new instance gets them made. Later nothing proves that a missing one was never
 * edited, and defaults in its place would drop the tokens and turn authentication off.
 */
import { randomBytes } from 'node:crypto'
import type { BodyOf, ContextWith, ObjectOf, Writes } from 'setpoint'
import { ConfigMap, Secret } from 'setpoint/kinds'
import { z } from 'zod'
import { FIRST_CONFIG } from './config.ts'
import { Monocle, type MonocleObject } from './monocle.ts'
import { labelsOf, namesOf, secretNameOf } from './names.ts'
import type { Observed } from './observe.ts'
import { parseJson } from './parse-json.ts'

/** Unlike status, an annotation comes back with a backup. It names the instance, so that a copy counts as new. */
const INSTALLED = 'monocle.change-metrics.io/installed'
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'

const savedObject = z.object({ metadata: z.object({ name: z.string(), namespace: z.string(), uid: z.string() }) })

type Keeper = ContextWith<{
  parent: typeof Monocle
  owns: typeof Secret | typeof ConfigMap
  writes: Writes<typeof Monocle, 'patch'>
}>

function keyOf({ namespace, name }: { readonly namespace?: string; readonly name: string }): string {
  return `${namespace}/${name}`
}

function isMarked(metadata: MonocleObject['metadata']): boolean {
  return metadata.annotations?.[INSTALLED] === keyOf(metadata)
}

/** Whether the instance, or the one that it is a backup of, has had its Secret and its config. */
export function wasInstalled({ metadata, status }: MonocleObject): boolean {
  // A backup from before the annotation is known by the UID in what kubectl applied.
  const saved = parseJson(savedObject, metadata.annotations?.[LAST_APPLIED])
  const keys = [metadata.annotations?.[INSTALLED], saved && keyOf(saved.metadata)]
  return status?.url !== undefined || keys.includes(keyOf(metadata))
}

/** Whether the annotation waits for this reconcile's status. Nothing else may come to wake the next one. */
export function awaitsFirstStatus({ metadata, status }: MonocleObject, { isNew }: Pick<Observed, 'isNew'>): boolean {
  return !isNew && !status?.api && !isMarked(metadata)
}

export function deletedJustNow(): never {
  throw new Error('The Secret or the ConfigMap was deleted during this reconcile.')
}

/** Gives the Secret, unless it is missing. */
export async function keepUserData(
  { metadata, spec = {}, status }: MonocleObject,
  { isNew, awaitsRestore, secret, configMap }: Pick<Observed, 'isNew' | 'awaitsRestore' | 'secret' | 'configMap'>,
  { ensure, store }: Pick<Keeper, 'ensure' | 'store'>,
): Promise<ObjectOf<typeof Secret> | undefined> {
  const { name } = metadata
  const labels = labelsOf(name)
  const firstConfig = (): BodyOf<typeof ConfigMap> => ({ metadata: { labels }, data: { 'config.yaml': FIRST_CONFIG } })
  const firstSecret = (): BodyOf<typeof Secret> => ({
    metadata: { labels },
    stringData: { CRAWLERS_API_KEY: randomBytes(24).toString('hex') },
  })
  const retain = { retain: true }
  const makesSecret = isNew && !spec.secretName
  const kept =
    secret || makesSecret
      ? await ensure(Secret, secretNameOf(name, spec), makesSecret ? firstSecret : deletedJustNow, retain)
      : undefined
  const makesConfig = isNew && !awaitsRestore
  if (configMap || makesConfig)
    await ensure(ConfigMap, namesOf(name).api, makesConfig ? firstConfig : deletedJustNow, retain)
  // A new annotation counts as an edit, which would let an instance jump the queue of a paced upgrade.
  const hasHadTurn =
    status?.api && !status.conditions?.some((each) => each.type === 'Upgrading' && each.status === 'False')
  if (!isMarked(metadata) && (isNew || hasHadTurn))
    await store(Monocle).patch(name, { metadata: { annotations: { [INSTALLED]: keyOf(metadata) } } })
  return kept
}
