/** Brings the saved config.yaml back. A person's own config stays, but may not turn the saved authentication off. */
import type { ContextWith, Writes } from 'setpoint'
import { ConfigMap } from 'setpoint/kinds'
import { type Condition, recheck, stalled } from '../condition.ts'
import { configText, FIRST_CONFIG } from '../config.ts'
import type { Monocle } from '../monocle.ts'
import { labelsOf, namesOf } from '../names.ts'

type ConfigWriter = ContextWith<{
  parent: typeof Monocle
  owns: typeof ConfigMap
  writes: Writes<typeof ConfigMap, 'patch'>
}>

/** Gives the setting of `saved` that `live` lacks. */
async function droppedAuth(saved: string, live: string): Promise<string | undefined> {
  const { parseConfig } = await import('../config-problem.ts')
  const [before, after] = [parseConfig(saved).config, parseConfig(live).config]
  // A file that Monocle cannot load still shows what was meant.
  const hadAuth = before ? before.auth : /^auth\s*:/m.test(saved)
  if (before?.auth?.enforce_auth && !after?.auth?.enforce_auth) return 'auth with enforce_auth: true'
  return hadAuth && !after?.auth ? 'auth' : undefined
}

/** Gives what keeps the restore from completing, if anything does. */
export async function restoreConfig(
  instance: string,
  saved: string,
  { ensure, store }: Pick<ConfigWriter, 'ensure' | 'store'>,
): Promise<Condition | undefined> {
  const name = namesOf(instance).api
  const data = { 'config.yaml': saved }
  const body = { metadata: { labels: labelsOf(instance) }, data }
  const configMap = await ensure(ConfigMap, name, () => body, { retain: true })
  const live = configText(configMap)
  if (live === saved) return undefined
  if (configMap.data?.['config.yaml'] === FIRST_CONFIG) {
    await store(ConfigMap).patch(name, { metadata: { resourceVersion: configMap.metadata.resourceVersion }, data })
    return undefined
  }
  const setting = await droppedAuth(saved, live ?? '')
  if (!setting) return undefined
  const message =
    `The saved config.yaml has ${setting}, and ConfigMap "${name}" has no valid config.yaml that does. The API waits, ` +
    'so that the restored data is not served to everyone. Add it to the ConfigMap.'
  return recheck('30s', stalled('AuthMissing', message))
}
