/** Converts objects between versions. Metadata and the standard status fields survive whatever the functions return. */
import { messageOf } from '../../resource/errors.ts'
import { cloneJson, deepFreeze, fieldOf, isJsonObject, type JsonObject, omit } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import { formatKey, type AnyObject } from '../../resource/object.ts'
import { type OpenApiSchema, propertyOf } from '../../schema/open-api.ts'
import { hasTypeOf, pruned } from '../../schema/prune.ts'
import { type Conversion, stepsUp, type Versions } from './conversion.ts'
import { whyNotKept, withoutKept } from './kept.ts'
import { type Convertible, losslessStep, type Side, withAnnotations } from './lossless.ts'
import { countResult, type WebhookMetrics } from '../server/metrics.ts'
import { conversionPath } from '../names.ts'
import { BadReview, type Endpoint, type Review } from '../server/review.ts'
import type { WebhookHost } from '../webhook.ts'

/** A list arrives as one review. */
const MAX_BYTES = 64 * 2 ** 20
const STANDARD_STATUS = ['observedGeneration', 'conditions', 'operatorStates']
/** Marks an object that lacks some of its fields. It is a label because the annotations may be full. */
const INCOMPLETE = 'setpoint.dev/incomplete'

export function conversionEndpoint(versions: Versions, host: WebhookHost, metrics: WebhookMetrics): Endpoint {
  const path = conversionPath(versions.storage)

  async function answer({ request: { objects, desiredAPIVersion: desired } }: Review): Promise<object> {
    if (typeof desired !== 'string' || !Array.isArray(objects) || !objects.every(isConvertible))
      throw new BadReview('The review needs request.desiredAPIVersion, and request.objects with metadata.')
    let log = host.log.child({ webhook: path })
    const attributes = { 'setpoint.webhook': path, 'setpoint.api_version': desired }
    try {
      const convertedObjects = await host.tracing.span(
        `convert ${versions.storage.kind}`,
        attributes,
        async (traceId) => {
          if (traceId) log = log.child({ trace_id: traceId })
          return objects.map((object) => convert(versions, object, desired))
        },
      )
      countResult(metrics, path, 'allowed')
      return { result: { status: 'Success' }, convertedObjects }
    } catch (error) {
      countResult(metrics, path, 'error')
      log.error(messageOf(error))
      return { result: { status: 'Failure', message: messageOf(error) } }
    }
  }

  return { path, apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', maxBytes: MAX_BYTES, answer }
}

function isConvertible(value: unknown): value is Convertible {
  return typeof fieldOf(value, 'apiVersion') === 'string' && isJsonObject(fieldOf(value, 'metadata'))
}

/** Goes up only as far as the two versions' paths to the upper end meet, and then down. */
export function convert(
  { storage, versions, conversions }: Versions,
  object: Convertible,
  desired: string,
): Convertible {
  try {
    const [ups = [], downs = []] = [object.apiVersion, desired].map((apiVersion) => {
      const kind = versions.find((each) => each.apiVersion === apiVersion)
      if (!kind) throw new Error(`the operator has no conversion for ${apiVersion}`)
      return stepsUp(conversions, kind.version)
    })
    let current = object
    for (const step of ups) if (!downs.includes(step)) current = losslessStep(current, lowerOf(step), upperOf(step))
    for (const step of downs.toReversed())
      if (!ups.includes(step)) current = losslessStep(current, upperOf(step), lowerOf(step))
    return withinLimits(current, object.apiVersion, storage)
  } catch (error) {
    const what = `${object.kind} "${formatKey(object.metadata)}"`
    throw new Error(`Cannot convert ${what} from ${object.apiVersion} to ${desired}: ${messageOf(error)}`, {
      cause: error,
    })
  }
}

function lowerOf({ lower, kind, schemas, down }: Conversion): Side {
  return sideOf(lower, kind, schemas, down)
}

function upperOf({ lower, kind, schemas, up }: Conversion): Side {
  return sideOf(kind, lower, schemas, up)
}

function sideOf(kind: Kind, other: Kind, schemas: Conversion['schemas'], step: Conversion['up']): Side {
  const schema = schemas.get(kind.apiVersion) ?? {}
  return { kind, schema, convert: (object) => fitted(cloneJson(applyStep(object, other, kind, step)), schema) }
}

/** An object whose losses cannot be kept can be read without them, so that lists go on working, but never stored. */
function withinLimits(object: Convertible, source: string, storage: Kind): Convertible {
  const { metadata } = object
  const problem = whyNotKept(metadata)
  const isMarked = fieldOf(metadata.labels, INCOMPLETE) !== undefined
  if (object.apiVersion === storage.apiVersion) {
    if (problem)
      throw new Error(
        `${storage.version} has no place for some of its fields, and ${problem}. ` +
          'Make them smaller, or store the kind in a version that has them.',
      )
    if (isMarked)
      throw new Error(
        `it has the label ${INCOMPLETE}, since some of its fields could not be kept when it was read. ` +
          `Edit it as ${storage.apiVersion}.`,
      )
  }
  if (problem) {
    const labels = { ...metadata.labels, [INCOMPLETE]: 'true' }
    return withAnnotations({ ...object, metadata: { ...metadata, labels } }, withoutKept(metadata))
  }
  // What is stored is complete, whatever label someone has put on it.
  if (!isMarked || source !== storage.apiVersion) return object
  const labels = omit(metadata.labels, (key) => key === INCOMPLETE) as Record<string, string>
  return { ...object, metadata: { ...metadata, labels } }
}

/**
 * The API server works out managedFields before it prunes, and erases them all if it meets a field that the version
 * lacks or that has another type. Status is carried over unchecked, so there a field of another type is left out.
 */
function fitted({ spec, status, ...rest }: Convertible, root: OpenApiSchema): Convertible {
  const [specSchema = {}, statusSchema = {}] = [propertyOf(root, 'spec'), propertyOf(root, 'status')]
  const fits = ([name, value]: [string, unknown]): boolean => hasTypeOf(value, propertyOf(statusSchema, name))
  const typed = isJsonObject(status) ? Object.fromEntries(Object.entries(status).filter(fits)) : status
  return { ...rest, spec: pruned(spec, specSchema), status: pruned(typed, statusSchema) }
}

function applyStep(object: Convertible, from: Kind, to: Kind, step: (object: AnyObject) => unknown): Convertible {
  const { apiVersion } = to
  // Server-side apply converts parts of objects, to learn who owns which fields.
  if (object.spec === undefined && from.definition?.spec.safeParse(undefined).error) return { ...object, apiVersion }
  const result = step(deepFreeze(object))
  if (!isJsonObject(result) || result instanceof Promise)
    throw new TypeError('the function must return { spec }, and cannot be async')
  const annotations = { ...object.metadata.annotations, ...(result.annotations as Record<string, string> | undefined) }
  const hasAnnotations = Object.values(annotations).some((value) => value !== undefined)
  return {
    apiVersion,
    kind: object.kind,
    metadata: { ...object.metadata, annotations: hasAnnotations ? withoutUndefined(annotations) : undefined },
    spec: result.spec,
    status: statusOf(object.status, result.status),
  }
}

function statusOf(old: unknown, given: unknown): unknown {
  if (!isJsonObject(given)) return old
  const standard: JsonObject = Object.fromEntries(STANDARD_STATUS.map((field) => [field, fieldOf(old, field)]))
  const status = { ...withoutUndefined(standard), ...withoutUndefined(given) }
  return old === undefined && Object.keys(status).length === 0 ? undefined : status
}

function withoutUndefined<T>(fields: Record<string, T>): Record<string, T> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined))
}
