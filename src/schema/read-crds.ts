/** Picks the CRDs out of what people hand in, and checks their shape before anything relies on it. */
import { z } from 'zod'
import type { Manifest } from '../documents/read.ts'
import { errorAt } from '../documents/text.ts'
import { ConfigError } from '../resource/errors.ts'
import { equalJson, isJsonObject } from '../resource/json.ts'
import { isDnsLabel, isDnsSubdomain } from '../resource/names.ts'
import type { Crd } from './crd.ts'

const names = z.array(z.string())
const bounds = ['minimum', 'maximum', 'multipleOf', 'minLength', 'maxLength', 'minItems', 'maxItems']
const inner: z.ZodType = z.lazy(() => schema)
const schema: z.ZodType = z
  .object({
    ...Object.fromEntries(bounds.map((keyword) => [keyword, z.number()])),
    $ref: z.never('a CRD cannot have references'),
    type: z.enum(['', 'object', 'array', 'string', 'integer', 'number', 'boolean']),
    description: z.string(),
    pattern: z.string(),
    enum: z.array(z.unknown()),
    required: names,
    properties: z.record(z.string(), inner),
    additionalProperties: z.union([z.boolean(), inner]),
    items: inner,
    allOf: z.array(inner),
    anyOf: z.array(inner),
    oneOf: z.array(inner),
    not: inner,
    'x-kubernetes-list-map-keys': names,
    'x-kubernetes-validations': z.array(z.object({ rule: z.string() })),
  })
  .partial()

const label = z.string().refine((name) => isDnsLabel(name.toLowerCase()), 'expected letters, digits and dashes')
const crdShape = z.object({
  spec: z.object({
    group: z.string().refine(isDnsSubdomain, 'expected a lower-case domain'),
    scope: z.enum(['Namespaced', 'Cluster']),
    names: z.object({ kind: label, plural: label, shortNames: names.optional() }),
    versions: z
      .array(
        z.object({
          name: label,
          served: z.boolean(),
          deprecationWarning: z.string().optional(),
          selectableFields: z.array(z.object({ jsonPath: z.string() })).optional(),
          schema: z.object({ openAPIV3Schema: schema }),
        }),
      )
      .min(1),
  }),
})

/** Other kinds are skipped. `sources` name the input in the error for when there is no CRD at all. */
export function crdsIn(manifests: readonly Manifest[], sources: readonly string[]): Crd[] {
  const found = new Map<string, { crd: Crd; place: string }>()
  for (const manifest of manifests) {
    const { object, file, line } = manifest
    if (object.kind !== 'CustomResourceDefinition' || !object.apiVersion.startsWith('apiextensions.k8s.io/')) continue
    const crd = checked(manifest)
    const earlier = found.get(crd.metadata.name)
    if (earlier && !equalJson(earlier.crd.spec.versions, crd.spec.versions)) {
      throw errorAt(file, line, `${crd.metadata.name} is also at ${earlier.place}, and the two differ. Keep one.`)
    }
    found.set(crd.metadata.name, { crd, place: `${file}:${line}` })
  }
  if (found.size > 0) return [...found.values()].map(({ crd }) => crd)
  const source = sources.map((each) => (each === '-' ? 'standard input' : each)).join(', ')
  const kinds = [...new Set(manifests.map(({ object }) => object.kind))].slice(0, 5)
  throw new ConfigError(
    `There is no CustomResourceDefinition in ${source}${kinds.length > 0 ? `, only ${kinds.join(', ')}` : ''}.`,
  )
}

function checked({ object, file, line }: Manifest): Crd {
  if (object.apiVersion !== 'apiextensions.k8s.io/v1') {
    const cause = `this CRD is ${object.apiVersion}, which Kubernetes has not served since 1.22.`
    throw errorAt(file, line, `${cause} Use the project's apiextensions.k8s.io/v1 CRD.`)
  }
  if (isTemplate({ ...object.metadata, spec: isJsonObject(object.spec) && { ...object.spec, versions: [] } })) {
    throw errorAt(file, line, 'this CRD is an unrendered template. Render it first, for example with `helm template`.')
  }
  const spec = withoutNulls(object.spec, false)
  const [issue] = crdShape.safeParse({ spec }).error?.issues ?? []
  if (issue) throw errorAt(file, line, `this CRD is not valid at ${z.core.toDotPath(issue.path)}: ${issue.message}.`)
  const valid = spec as Crd['spec']
  const metadata = { name: `${valid.names.plural}.${valid.group}` }
  return { apiVersion: object.apiVersion, kind: 'CustomResourceDefinition', metadata, spec: valid }
}

/** A quoted action is valid YAML. Descriptions may show one, and so may kubectl's copy of them in an annotation. */
function isTemplate(value: unknown): boolean {
  if (typeof value === 'string') return /\{\{-?\s*(\$?\.(Values|Release|Chart)|include|template)\b/.test(value)
  if (typeof value !== 'object' || value === null) return false
  return Object.entries(value).some(([key, each]) => !key.endsWith('last-applied-configuration') && isTemplate(each))
}

/** To the server a null keyword is an absent one. `fields` is true for a map whose keys are field names. */
function withoutNulls(value: unknown, fields: boolean): unknown {
  if (Array.isArray(value)) return value.map((each) => withoutNulls(each, false))
  if (!isJsonObject(value)) return value
  const entries = Object.entries(value).flatMap(([key, each]) => {
    if (fields) return [[key, withoutNulls(each ?? {}, false)]]
    if (each === null) return []
    return [[key, ['default', 'enum', 'example'].includes(key) ? each : withoutNulls(each, key === 'properties')]]
  })
  return Object.fromEntries(entries)
}
