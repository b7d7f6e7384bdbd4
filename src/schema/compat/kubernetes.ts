/**
 * Recognises Kubernetes' own types in a CRD. controller-gen describes them more loosely than `setpoint/schemas` does,
 * and what only its CRDs accept, Kubernetes refuses in the pod or Service. Refusing that earlier breaks nothing.
 */
import { fromZod } from '../from-zod.ts'
import * as kubernetes from '../kubernetes/generated.ts'
import { quantity } from '../markers.ts'
import { compact, type OpenApiSchema, propertyOf } from '../open-api.ts'

/** It also matches exponents such as `1e0.5`, which Kubernetes cannot parse. */
const CONTROLLER_GEN_QUANTITY = String.raw`^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$`

/** A field is known by its name, its siblings' names and its limit, so an author's own `protocol` is not taken for one. */
function signatureOf(parent: OpenApiSchema, name: string): string | undefined {
  const field = propertyOf(parent, name)
  const limit = field?.enum ?? field?.items?.enum ?? field?.maxItems
  return limit === undefined ? undefined : JSON.stringify([Object.keys(parent.properties ?? {}).sort(), name, limit])
}

function signaturesIn(schema: OpenApiSchema): string[] {
  if (schema.items) return signaturesIn(schema.items)
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => [
    ...[signatureOf(schema, name) ?? []].flat(),
    ...signaturesIn(field),
  ])
}

const limitedFields = new Set(Object.values(kubernetes).flatMap((each) => signaturesIn(fromZod(each, ''))))
const quantityPattern = fromZod(quantity(), '').pattern

/** The old schema of a field of `parent`, narrowed to the values that Kubernetes would have taken from it. */
export function asKubernetesTakes(old: OpenApiSchema, parent: OpenApiSchema, name: string): OpenApiSchema {
  const next = propertyOf(parent, name)
  if (!next || !limitedFields.has(signatureOf(parent, name) ?? '')) return old
  if (next.maxItems === 0) return next
  if (old.items) return { ...old, items: compact({ enum: next.items?.enum, ...old.items }) }
  return compact({ enum: next.enum, ...old })
}

/** Whether two patterns are both that of a quantity. */
export function areQuantities(old: string | undefined, next: string): boolean {
  return old === CONTROLLER_GEN_QUANTITY && next === quantityPattern
}
