/** Builds the CustomResourceDefinition of a kind from its declarations alone. Equal kinds give equal output. */
import { ConfigError } from '../resource/errors.ts'
import { cloneJson } from '../resource/json.ts'
import { resourceName } from '../resource/kind.ts'
import type { Kind, KindDefinition, Scope } from '../resource/kind.ts'
import { columnsOf, scaleOf } from './columns.ts'
import type { Column, ScaleSubresource } from './columns.ts'
import { fromZod, mayBeAbsent } from './from-zod.ts'
import { withPresenceRules } from './immutability.ts'
import { extended, Unsupported } from './open-api.ts'
import type { OpenApiSchema } from './open-api.ts'
import { checkPlacement } from './placement.ts'
import { onSpecChange, withQuietTransitions } from './ratcheting.ts'
import { toRe2 } from './re2.ts'
import { statusSchema } from './status.ts'

/** A CRD's `spec.conversion`. */
export interface CrdConversion {
  strategy: string
  webhook?: {
    conversionReviewVersions: string[]
    clientConfig?: {
      url?: string
      caBundle?: string
      service?: { namespace: string; name: string; path?: string; port?: number }
    }
  }
}

export interface CrdVersion {
  name: string
  served: boolean
  storage: boolean
  deprecated?: boolean
  deprecationWarning?: string
  additionalPrinterColumns?: Column[]
  selectableFields?: { jsonPath: string }[]
  subresources?: { status?: object; scale?: ScaleSubresource }
  schema: { openAPIV3Schema: OpenApiSchema }
}

export interface Crd {
  apiVersion: 'apiextensions.k8s.io/v1'
  kind: 'CustomResourceDefinition'
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> }
  spec: {
    group: string
    scope: Scope
    names: {
      kind: string
      plural: string
      listKind?: string
      singular?: string
      shortNames?: string[]
      categories?: string[]
    }
    conversion?: CrdConversion
    versions: CrdVersion[]
  }
}

export interface CrdOptions {
  readonly conversion?: CrdConversion
  /** False for a kind whose `observedGeneration` nothing writes, so that it does not look unfinished for ever. */
  readonly reconciled?: boolean
}

/** The CRD that serves these versions of one kind. The first is the storage version. */
export function crdOf(versions: readonly Kind[], { conversion, reconciled = true }: CrdOptions = {}): Crd {
  const [storage] = versions
  if (!storage) throw new ConfigError('Cannot make a CRD with no versions.')
  const { group, kind, plural, scope } = storage
  const names = (option: 'shortNames' | 'categories'): string[] | undefined => {
    const all = [...new Set(versions.flatMap(({ definition }) => definition?.[option] ?? []))]
    return all.length > 0 ? all : undefined
  }
  // Where versions disagree, the storage version decides.
  const merged = (option: 'labels' | 'annotations'): Record<string, string> | undefined => {
    const entries = versions.toReversed().flatMap(({ definition }) => Object.entries(definition?.[option] ?? {}))
    return entries.length > 0 ? Object.fromEntries(entries) : undefined
  }
  return cloneJson({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: resourceName(storage), labels: merged('labels'), annotations: merged('annotations') },
    spec: {
      group,
      scope,
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames: names('shortNames'),
        categories: names('categories'),
      },
      conversion,
      versions: versions.map((each, index) => {
        if (resourceName(each) !== resourceName(storage) || each.kind !== kind || each.scope !== scope) {
          throw refusal(each, `its group, kind, plural and scope must be those of ${kind} ${storage.apiVersion}.`)
        }
        if (versions.findIndex(({ version }) => version === each.version) !== index) {
          throw refusal(each, 'this version is declared twice.')
        }
        return versionOf(each, index === 0, reconciled)
      }),
    },
  })
}

function refusal({ kind, apiVersion }: Kind, problem: string): ConfigError {
  return new ConfigError(`Cannot make a CRD for ${kind} ${apiVersion}: ${problem}`)
}

/** The schema of one version's objects. */
export function schemaOf(kind: Kind): OpenApiSchema {
  return versionOf(kind, true, true).schema.openAPIV3Schema
}

function versionOf(kind: Kind, storage: boolean, reconciled: boolean): CrdVersion {
  const { definition } = kind
  if (!definition) throw refusal(kind, 'someone else defines it. Only kinds from defineKind have a CRD to generate.')
  try {
    const root = rootSchema(definition, reconciled)
    return {
      name: kind.version,
      served: true,
      storage,
      deprecated: definition.deprecated === undefined ? undefined : true,
      deprecationWarning: definition.deprecated || undefined,
      additionalPrinterColumns: columnsOf(definition, root),
      selectableFields: definition.selectableFields?.map((jsonPath) => ({ jsonPath })),
      subresources: { status: {}, scale: scaleOf(definition) },
      schema: { openAPIV3Schema: root },
    }
  } catch (error) {
    throw error instanceof Unsupported ? refusal(kind, error.message) : error
  }
}

function rootSchema(definition: KindDefinition, reconciled: boolean): OpenApiSchema {
  const spec = fromZod(definition.spec, 'spec')
  const status = statusSchema(definition.status, reconciled)
  checkPlacement(spec, { path: 'spec', count: 1 })
  checkPlacement(status, { path: 'status', count: 1 })
  const { maxLength, pattern } = definition.name ?? {}
  const name = { type: 'string', maxLength, pattern: pattern && toRe2(pattern, 'name.pattern') }
  const root = withPresenceRules(
    {
      description: definition.description,
      type: 'object',
      required: mayBeAbsent(definition.spec) ? [] : ['spec'],
      properties: {
        apiVersion: { type: 'string' },
        kind: { type: 'string' },
        metadata: { type: 'object', properties: definition.name && { name } },
        spec: withQuietTransitions(spec),
      },
    },
    '',
  )
  // Status joins last: it is written after creation, so an immutable field in it may be set once.
  return extended(root, {
    properties: { ...root.properties, status: withQuietTransitions(status) },
    'x-kubernetes-validations': (definition.rules ?? []).flatMap((rule) => onSpecChange(rule, spec)),
  })
}
