/** What each setting of a service is called as a flag and as a variable, and what type it has. */
import { z } from 'zod'
import type { NamedService } from './service.ts'
import { kebabCase } from './uses.ts'

export interface Setting {
  readonly service: string
  /** Its field in the service's `config`. */
  readonly key: string
  readonly schema: z.ZodType
  /** What it accepts, with its description and its default. */
  readonly json: z.core.JSONSchema.JSONSchema
  readonly isSecret: boolean
  readonly isRequired: boolean
  /** Without the dashes. A secret setting is refused under it. */
  readonly flag: string
  /** Starts with the operator's name, since Kubernetes sets variables such as `BACKEND_PORT` for each Service. */
  readonly variable: string
}

export function settingsOf(operator: string, { name, service: { config, secrets = [] } }: NamedService): Setting[] {
  if (!config) return []
  const { properties = {}, required = [] } = z.toJSONSchema(config, {
    io: 'input',
    unrepresentable: 'any',
    metadata: descriptionsOnly(),
  })
  return Object.entries<z.ZodType>(config.shape).map(([key, schema]) => {
    const [flag, json] = [`${name}-${kebabCase(key)}`, properties[key]]
    return {
      service: name,
      key,
      schema,
      json: typeof json === 'object' ? json : {},
      isSecret: secrets.includes(key),
      isRequired: required.includes(key),
      flag,
      variable: `${operator}-${flag}`.replaceAll('-', '_').toUpperCase(),
    }
  })
}

/** A schema that has an `id` would be written as a reference, which hides its type. */
const descriptionsOnly = (): z.core.$ZodRegistry<Record<string, unknown>> =>
  Object.assign(z.registry<Record<string, unknown>>(), {
    get(schema: z.core.$ZodType): Record<string, unknown> | undefined {
      const description = z.globalRegistry.get(schema)?.description
      return description === undefined ? undefined : { description }
    },
  })
