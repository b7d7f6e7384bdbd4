/** Checks that Monocle can start, with its authentication on, from the administrator's config and Secret. */
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import type { ObjectOf } from 'setpoint'
import type { ConfigMap, Secret } from 'setpoint/kinds'
import { type Condition, ok, progressing, stalled } from './condition.ts'
import type { Config } from './config-schema.ts'
import type { Spec } from './monocle.ts'
import { namesOf, secretNameOf } from './names.ts'
import type { Observed } from './observe.ts'

export const FIRST_CONFIG: string = 'workspaces:\n  - name: demo\n    crawlers: []\n'

/** The reasons for an object that is absent. Nothing is watched that would tell of its return. */
export const ABSENT: readonly string[] = ['ConfigMissing', 'SecretMissing', 'WaitingForSecret']

const VALID = ok('ConfigValid', 'config.yaml fits the schema of Monocle 1.11.2.')
const UNTIL_THEN = 'The API and the crawler stay as they are until then.'

export interface CheckedConfig {
  readonly text?: string
  /** Absent unless the file is valid. */
  readonly content?: Config
  readonly condition: Condition
}

export function configText({ data, binaryData }: ObjectOf<typeof ConfigMap>): string | undefined {
  // kubectl stores a file that is not UTF-8 as binary data.
  const binary = binaryData?.['config.yaml']
  if (binary === undefined) return data?.['config.yaml']
  const bytes = Buffer.from(binary, 'base64')
  return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8').decode(bytes)
}

/** Checks the file that the pods see, or will see once a new instance's ConfigMap has been made. */
export async function checkConfig(
  name: string,
  { configMap, isNew, awaitsRestore }: Pick<Observed, 'configMap' | 'isNew' | 'awaitsRestore'>,
): Promise<CheckedConfig> {
  if (!configMap && awaitsRestore)
    return { condition: progressing('WaitingForRestore', 'config.yaml comes with the restore.') }
  if (!configMap && !isNew) {
    const missing = `ConfigMap "${namesOf(name).api}" is missing. Restore it, or make one with a config.yaml.`
    return { condition: stalled('ConfigMissing', `${missing} ${UNTIL_THEN}`) }
  }
  const text = configMap ? configText(configMap) : FIRST_CONFIG
  if (text === FIRST_CONFIG) return { text, content: { workspaces: [{ name: 'demo' }] }, condition: VALID }
  if (text === undefined)
    return { condition: stalled('InvalidConfig', 'The ConfigMap has no key config.yaml. Add it.') }
  const { parseConfig } = await import('./config-problem.ts')
  const { config, problem } = parseConfig(text)
  return problem
    ? { text, condition: stalled('InvalidConfig', `config.yaml, line ${problem.line}: ${problem.message}`) }
    : { text, content: config, condition: VALID }
}

function checkAbsentSecret(name: string, spec: Spec, hasRun: boolean): Condition {
  const secret = `Secret "${secretNameOf(name, spec)}"`
  if (spec.secretName && !hasRun)
    return progressing('WaitingForSecret', `Waiting for ${secret}, which spec.secretName names.`)
  const remedy = 'Restore it, or make one with a random CRAWLERS_API_KEY and your tokens.'
  return stalled('SecretMissing', `${secret} is missing. ${remedy} ${UNTIL_THEN}`)
}

export function checkSecret(
  name: string,
  spec: Spec,
  secret: ObjectOf<typeof Secret> | undefined,
  { content }: CheckedConfig,
  { api }: Pick<Observed, 'api'>,
): Condition {
  if (!secret) return checkAbsentSecret(name, spec, api !== undefined)
  const its = `Secret "${secret.metadata.name}"`
  const lacks = (key: string, tier: 'api' | 'crawler'): boolean => {
    const given = spec[tier]?.env?.findLast((variable) => variable.name === key)
    return !(given ? given.value || given.valueFrom : secret.data?.[key])
  }
  const provider = content?.auth?.auth_provider.oidc_provider_name
  const clientSecret = provider && `MONOCLE_OIDC_${provider.toUpperCase().replaceAll(' ', '_')}_CLIENT_SECRET`
  if (clientSecret && lacks(clientSecret, 'api'))
    return stalled(
      'MissingOidcSecret',
      `${its} has no ${clientSecret}, and without it Monocle would serve everyone. Add it. ${UNTIL_THEN}`,
    )
  const apiKey = content?.workspaces
    .map(({ crawlers_api_key }) => crawlers_api_key ?? 'CRAWLERS_API_KEY')
    .find((key) => lacks(key, 'api') || lacks(key, 'crawler'))
  return apiKey === undefined
    ? ok('SecretValid', `${its} has what the API needs to start.`)
    : stalled('MissingApiKey', `${its} has no ${apiKey}, which Monocle needs to start. Add it. ${UNTIL_THEN}`)
}
