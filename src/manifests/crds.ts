import type { OperatorDeclaration } from '../operator/declaration.ts'
import { ownKinds } from '../operator/own-kinds.ts'
import { ConfigError } from '../resource/errors.ts'
import { changedFields } from '../resource/json.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type Crd, crdOf, schemaOf } from '../schema/crd.ts'
import { compact, mapProperties, type OpenApiSchema, valuesOf } from '../schema/open-api.ts'
import { conversionOf } from '../webhook/configuration.ts'
import type { Versions } from '../webhook/conversion/conversion.ts'
import { type InstallOptions, webhookInstall } from './manifest.ts'

/** The storage version of each kind whose CRD the operator installs. */
export function definedKinds(operator: OperatorDeclaration): Kind[] {
  return ownKinds(operator).map(({ storage }) => storage)
}

function undocumented(schema: OpenApiSchema): OpenApiSchema {
  const values = valuesOf(schema)
  return compact({
    ...schema,
    description: undefined,
    title: undefined,
    example: undefined,
    required: schema.required?.toSorted(),
    properties: mapProperties(schema, undocumented),
    items: schema.items && undocumented(schema.items),
    additionalProperties: values && undocumented(values),
  })
}

/** With no webhook the API server changes only an object's apiVersion, which loses nothing only if the schemas agree. */
function checkSameSchemas({ storage, versions }: Versions): void {
  for (const other of versions.slice(1)) {
    const [path] = changedFields(undocumented(schemaOf(storage)), undocumented(schemaOf(other)))
    if (path === undefined) continue
    throw new ConfigError(
      `Cannot serve ${resourceName(storage)} as ${other.version} and ${storage.version}: their schemas differ at ` +
        `${path.replace(/(^|\.)properties\./g, '$1')}, and nothing converts between them. ` +
        'Add defineConversion(older, newer, { up, down }) to the webhooks.',
    )
  }
}

export function crdsOf(operator: OperatorDeclaration, options: InstallOptions = {}): Crd[] {
  const loops = [...operator.controllers, ...operator.watchers]
  const kinds = ownKinds(operator)
  for (const own of kinds) if (own.conversions.length === 0) checkSameSchemas(own)
  return kinds.map((own) =>
    crdOf(own.versions, {
      conversion: conversionOf(webhookInstall(operator, options), own),
      reconciled: loops.some(
        ({ kind, conditions }) => resourceName(kind) === resourceName(own.storage) && conditions !== false,
      ),
    }),
  )
}
