/** Compares what an operator needs with the CRDs that a cluster has, which before an upgrade are the old ones. */
import type { Client } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import type { LoopDeclaration } from '../controller/api/declaration.ts'
import { CustomResourceDefinition } from '../kinds/extension.ts'
import { fieldOf } from '../resource/json.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import type { AnyObject } from '../resource/object.ts'
import { crdOf } from '../schema/crd.ts'
import { asStored } from '../schema/defaults.ts'
import { type OpenApiSchema, propertyOf } from '../schema/open-api.ts'

export const INSTALL_CRDS: string = 'Apply install/crds.yml first.'
const MOST_NAMED = 5

function specSchema(kind: Kind): OpenApiSchema | undefined {
  return kind.definition && propertyOf(crdOf([kind]).spec.versions[0]?.schema.openAPIV3Schema, 'spec')
}

function missingFields(
  wanted: OpenApiSchema | undefined,
  installed: OpenApiSchema | undefined,
  path: string,
): string[] {
  if (!wanted || installed?.['x-kubernetes-preserve-unknown-fields']) return []
  if (!installed) return [path]
  return [
    ...Object.entries(wanted.properties ?? {}).flatMap(([name, each]) =>
      missingFields(each, propertyOf(installed, name), `${path}.${name}`),
    ),
    ...missingFields(wanted.items, installed.items, `${path}[*]`),
  ]
}

/** How the installed CRD of a served kind falls short, if it does. */
export async function outdated(client: Client, kind: Kind): Promise<string | undefined> {
  if (!kind.definition) return undefined
  const name = resourceName(kind)
  const crd = await client
    .find(CustomResourceDefinition, { name })
    .catch((error: unknown) => (isApiError(error, 403) ? 'forbidden' : Promise.reject(error)))
  if (crd === 'forbidden') return `You may not read the CRD ${name}, so it was not compared with this version's.`
  const root = crd?.spec.versions.find((each) => each.name === kind.version)?.schema?.openAPIV3Schema
  const installed = root as OpenApiSchema | undefined
  if (!installed || installed['x-kubernetes-preserve-unknown-fields']) return undefined
  const missing = missingFields(specSchema(kind), propertyOf(installed, 'spec'), 'spec')
  if (missing.length === 0) return undefined
  const more = missing.length > MOST_NAMED ? ` and ${missing.length - MOST_NAMED} more` : ''
  return (
    `The installed CRD ${name} is older than this version's: it lacks ${missing.slice(0, MOST_NAMED).join(', ')}${more}. ` +
    'The plan assumes their defaults. Apply install/crds.yml before you upgrade the operator.'
  )
}

/** The kinds that a loop cannot run without, and the cluster does not serve. */
export async function unserved(client: Client, { kind, owns, watches }: LoopDeclaration): Promise<Kind[]> {
  const needed = [kind, ...owns, ...watches.map(({ watched }) => watched)].filter(({ optional }) => !optional)
  const served = await Promise.all(needed.map((each) => client.discover(each.apiVersion, each.kind)))
  return needed.filter((_, i) => !served[i])
}

/** Makes objects look as they will once this version's CRD is installed, which fills its defaults in on every read. */
export function defaulter(kind: Kind): (object: AnyObject) => AnyObject {
  const schema = specSchema(kind)
  return (object) => {
    const spec = schema && asStored(fieldOf(object, 'spec') ?? schema.default, schema)
    return spec === undefined ? object : { ...object, spec }
  }
}
