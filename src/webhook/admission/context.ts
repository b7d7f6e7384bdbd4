import type { Client } from '../../client/api.ts'
import { deepFreeze, fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'
import { resourceName, sameKind, type DraftOf, type Kind, type ObjectOf } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { Masker } from '../../resource/secrets.ts'
import type { Services } from '../../services/service.ts'
import { valuesOf } from '../../services/uses.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Admission, AdmissionContext, AdmissionUser } from './admission.ts'
import { BadReview } from '../server/review.ts'

type AnyAdmissionContext = AdmissionContext<Kind, Kind>

/** An AdmissionReview's request, checked. */
export interface AdmissionRequest
  extends ObjectKey, Pick<AnyAdmissionContext, 'operation' | 'subresource' | 'user' | 'dryRun'> {
  readonly object: JsonObject
  readonly old?: JsonObject & AnyObject
}

interface ReviewDependencies {
  readonly admission: Admission
  readonly client: Client
  readonly services: Services
  readonly log: Logger
  readonly signal: AbortSignal
  readonly warnings: string[]
  /** Every Secret that the handler has seen, whose values must stay out of what it says. */
  readonly secrets: Masker
}

export function readRequest(request: JsonObject, admission: Admission): AdmissionRequest {
  const kind = admission.scaled ? { apiVersion: 'autoscaling/v1', kind: 'Scale' } : admission.kind
  const { operation, oldObject } = request
  if (operation !== 'CREATE' && operation !== 'UPDATE' && operation !== 'DELETE')
    throw new BadReview('request.operation must be CREATE, UPDATE or DELETE.')
  const checked = (field: string): JsonObject & AnyObject => {
    const value = request[field]
    const fits = fieldOf(value, 'apiVersion') === kind.apiVersion && fieldOf(value, 'kind') === kind.kind
    if (fits && isJsonObject(fieldOf(value, 'metadata'))) return value as JsonObject & AnyObject
    throw new BadReview(`request.${field} must be a ${kind.apiVersion} ${kind.kind}, with metadata.`)
  }
  const object = checked(operation === 'DELETE' ? 'oldObject' : 'object')
  const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined)
  const user = isJsonObject(request.userInfo) ? (request.userInfo as Partial<AdmissionUser>) : {}
  return {
    operation,
    object,
    old: operation === 'UPDATE' || oldObject ? checked('oldObject') : undefined,
    name: text(object.metadata.name) ?? text(object.metadata.generateName) ?? '',
    namespace: admission.kind.scope === 'Namespaced' ? text(request.namespace) : undefined,
    subresource: text(request.subResource),
    user: { username: '', groups: [], ...user },
    dryRun: request.dryRun === true,
  }
}

export function admissionContext(request: AdmissionRequest, dependencies: ReviewDependencies): AnyAdmissionContext {
  const { operation, subresource, user, old, dryRun, namespace } = request
  const { admission, client, log, signal, warnings, secrets } = dependencies
  // The operator's own writes may hold every request slot while they wait for this very review.
  const options = { signal, urgent: true }
  const declared = <K extends Kind>(kind: K): K => {
    if (admission.reads?.some((each) => sameKind(each, kind))) return kind
    throw new TypeError(`it cannot read ${resourceName(kind)} until that kind is in its \`reads\``)
  }
  const seen = <K extends Kind>(object: DraftOf<K>): ObjectOf<K> => secrets.see(object) as ObjectOf<K>
  return {
    operation,
    subresource,
    user,
    old: deepFreeze(old),
    dryRun,
    services: valuesOf(admission.uses, dependencies.services),
    log,
    signal,
    // The API server drops a warning that has a control character.
    warn: (message) => void warnings.push(message.replace(/\p{Cc}+/gu, ' ')),
    async get<K extends Kind>(kind: K, name: string | ObjectKey) {
      const key = typeof name === 'string' ? { name, namespace } : name
      const object = await client.find(declared(kind), key, options)
      return object && seen<K>(object)
    },
    async list<K extends Kind>(kind: K, query = {}) {
      return (await client.list(declared(kind), { ...query, ...options })).map(seen<K>)
    },
  }
}
