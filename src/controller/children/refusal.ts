/** Asks the server what it makes of a body, and decides what its refusals mean. */
import { randomBytes } from 'node:crypto'
import type { Client } from '../../client/api.ts'
import { type ApiError, isApiError } from '../../client/errors.ts'
import { equalJson, fieldOf } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { ChildRefusedError } from '../api/errors.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'
import type { Body } from './body.ts'
import { type Path, valueAt, without } from './field-set.ts'

/** The server is strict about unknown fields by itself only in an apply, whose complaints come with status 500. */
const MALFORMED = /failed to create typed patch object|strict decoding error|cannot be handled as a|cannot unmarshal/

/** Whether the same request would be refused again. A port or an address that is taken may be free next time. */
export function isInvalid(error: unknown): error is ApiError {
  if (!isApiError(error)) return false
  const causes = error.status.details?.causes ?? []
  const isRace = /already allocated/.test(error.message) || causes.some(({ field }) => field === 'metadata.uid')
  return !isRace && (error.code === 422 || error.code === 413 || MALFORMED.test(error.message))
}

/** Validation names the field. A policy or a webhook that only says no does not. */
export function namesField(error: ApiError): boolean {
  return error.status.details?.causes?.some(({ field }) => field) ?? false
}

/** Whether the fault is in the object's own content, and not in a policy about who may write what, or when. */
export function isMalformed(error: unknown): error is ApiError {
  return isInvalid(error) && (error.code !== 422 || namesField(error))
}

/**
 * Whether an update that is valid in itself was refused for a field that cannot change. Deleting follows from this, so
 * prose counts only if it says so: a freeze also says that something "may not be modified". A complaint about status
 * guards what is stored, as for the versions of a CRD.
 */
export function blamesTheChange(error: unknown): error is ApiError {
  if (!isApiError(error) || ![400, 403, 422].includes(error.code)) return false
  const causes = error.status.details?.causes ?? []
  // It is what others have added that makes the object too large.
  if (causes.some(({ reason = '' }) => /TooLong|TooMany/.test(reason))) return false
  const fields = causes.flatMap(({ field }) => field || [])
  if (fields.length > 0) return isInvalid(error) && !fields.some((field) => /^status\b/.test(field))
  const reason = error.message.split('denied')[1] ?? ''
  return /immutable/i.test(reason) || (/\bspec\.\w/.test(reason) && /not (be )?(change|update|modif)/i.test(reason))
}

/** Stalls the object if no retry can help. */
export function stallIfInvalid(error: unknown): never {
  throw isInvalid(error) ? new ChildRefusedError(error.message, { reason: 'InvalidChild', cause: error }) : error
}

/**
 * The fields of an object that hold something of which the cluster has only one. The server chooses those of a Service
 * unless a body does, and keeps them when a body no longer does.
 */
export function exclusiveFields({ group, kind }: Kind, object: object): Path[] {
  if (group === 'scheduling.k8s.io' && fieldOf(object, 'globalDefault')) return [['globalDefault']]
  if (group !== '' || kind !== 'Service') return []
  const ports = [valueAt(object, 'spec', 'ports') ?? []].flat() as { port: number; protocol?: string }[]
  const addresses = valueAt(object, 'spec', 'clusterIP') === 'None' ? [] : ['clusterIP', 'clusterIPs']
  return [
    ...[...addresses, 'healthCheckNodePort'].map((field) => ['spec', field]),
    ...ports.map(({ port, protocol }) => ['spec', 'ports', { id: { port, protocol: protocol || 'TCP' } }, 'nodePort']),
  ].filter((path) => valueAt(object, ...path))
}

/** Tries a create. What `live` holds exclusively is left out, since it is free once `live` has gone. */
function tryCreate(
  client: Client,
  kind: Kind,
  body: Body | AnyObject,
  live: AnyObject,
  name: string,
): Promise<AnyObject> {
  const held = exclusiveFields(kind, live).map((path) => valueAt(live, ...path))
  const isHeld = (path: Path): boolean => held.some((value) => equalJson(value, valueAt(body, ...path)))
  const content = without(body, exclusiveFields(kind, body).filter(isHeld))
  const { namespace, labels, annotations } = body.metadata
  const call: ReconcileCall = {
    verb: 'create',
    kind,
    name,
    namespace,
    body: { ...content, status: undefined, metadata: { name, namespace, labels, annotations } },
    fieldValidation: 'Strict',
    dryRun: true,
    raw: true,
  }
  return client.call(call)
}

/** The server's refusal to create an object in place of `live`, or `undefined` if nothing but `live` is in its way. */
export async function refusalOf(client: Client, kind: Kind, body: Body | AnyObject, live: AnyObject): Promise<unknown> {
  try {
    await tryCreate(client, kind, body, live, live.metadata.name)
    return undefined
  } catch (error) {
    if (!isApiError(error)) throw error
    return error.reason === 'AlreadyExists' ? undefined : error
  }
}

/** Gives a function that says what a body would be as a new object, or `undefined` if the server will not make one. */
export function creationSimulator(
  client: Client,
  kind: Kind,
  live: AnyObject,
): (body: Body | AnyObject) => Promise<AnyObject | undefined> {
  // Short enough for a CronJob, whose names have the lowest limit.
  const name = `${live.metadata.name.slice(0, 44).replace(/[.-]+$/, '')}-${randomBytes(3).toString('hex')}`
  return (body) =>
    tryCreate(client, kind, body, live, name).catch((error: unknown) => {
      if (!isApiError(error) || (error.code >= 500 && !isInvalid(error)) || error.code === 429) throw error
      return undefined
    })
}
