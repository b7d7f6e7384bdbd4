/** The Secret and the ConfigMap, which are made once and are then the administrator's. */
import { randomBytes } from 'node:crypto'
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import type { BodyOf, ObjectOf } from 'setpoint'
import type { ConfigMap, Secret } from 'setpoint/kinds'
import { type Condition, ok, stalled, warning } from './condition.ts'
import { labelsOf } from './names.ts'

const FIRST_CONFIG = 'workspaces:\n  - name: demo\n    crawlers: []\n'
const VALID = ok('ConfigValid', 'config.yaml is valid.')

export function firstSecret(name: string): BodyOf<typeof Secret> {
  return { metadata: { labels: labelsOf(name) }, stringData: { CRAWLERS_API_KEY: randomBytes(24).toString('hex') } }
}

export function firstConfigMap(name: string): BodyOf<typeof ConfigMap> {
  return { metadata: { labels: labelsOf(name) }, data: { 'config.yaml': FIRST_CONFIG } }
}

/** The file that the pods see, or will see once a missing ConfigMap has been made. */
export function configText(configMap: ObjectOf<typeof ConfigMap> | undefined): string | undefined {
  if (!configMap) return FIRST_CONFIG
  // kubectl stores a file that is not UTF-8 as binary data.
  const binary = configMap.binaryData?.['config.yaml']
  if (binary === undefined) return configMap.data?.['config.yaml']
  const bytes = Buffer.from(binary, 'base64')
  return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8').decode(bytes)
}

export async function checkConfig(text: string | undefined): Promise<Condition> {
  if (text === FIRST_CONFIG) return VALID
  if (text === undefined) return stalled('InvalidConfig', 'The ConfigMap has no key config.yaml. Add it.')
  const { configProblem } = await import('./config-problem.ts')
  const problem = configProblem(text)
  return problem ? stalled('InvalidConfig', `config.yaml, line ${problem.line}: ${problem.message}`) : VALID
}

export function checkSecret({ metadata, data }: ObjectOf<typeof Secret>): Condition | undefined {
  if (data?.CRAWLERS_API_KEY) return undefined
  return warning('MissingApiKey', `Secret "${metadata.name}" has no CRAWLERS_API_KEY, which the crawler needs. Add it.`)
}
