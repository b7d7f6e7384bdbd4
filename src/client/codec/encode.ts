/** Turns calls into HTTP requests, and refuses any that would not mean what the caller wrote. */
import { ConfigError } from '../../resource/errors.ts'
import { resourceName, type Kind } from '../../resource/kind.ts'
import { formatLabels } from '../../resource/selector.ts'
import type { Call, ListCall, RequestOptions, WatchCall } from '../api.ts'
import type { RequestTarget } from '../errors.ts'
import { cannot } from './explain.ts'
import type { Lane } from '../http/pool.ts'
import type { Request } from '../http/request.ts'

export const JSON_TYPE = 'application/json'
const METADATA = `${JSON_TYPE};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,${JSON_TYPE}`
const METADATA_LIST = `${JSON_TYPE};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,${JSON_TYPE}`
const METHODS = { get: 'GET', create: 'POST', update: 'PUT', patch: 'PATCH', apply: 'PATCH', delete: 'DELETE' } as const
const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
} as const
/** Legal in a JSON string, but the server reads an apply as YAML, which refuses or folds them. */
const NOT_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g

export function encodeCall(call: Call, defaultManager: string): Request {
  const { verb, kind, name, subresource } = call
  const namespace = kind.scope === 'Namespaced' ? call.namespace : undefined
  const target = { verb, resource: resourceName(kind) + (subresource ? `/${subresource}` : ''), namespace, name }
  let path = collectionPath(kind, target)
  if (verb !== 'create' || subresource) path += `/${segment(name, 'name', target)}`
  if (subresource) path += `/${segment(subresource, 'subresource', target)}`

  let query = ''
  let body: string | undefined
  let contentType: string | undefined
  if (verb !== 'get') {
    const manager = verb === 'delete' ? undefined : (call.fieldManager ?? defaultManager)
    const { dryRun, force, fieldValidation } = call
    query = formatQuery({
      fieldManager: manager,
      dryRun: dryRun && 'All',
      force: verb === 'apply' && force,
      fieldValidation,
    })
    body = encodeBody(verb === 'delete' ? deleteOptions(call) : (call.body ?? {}), target)
    contentType = verb === 'patch' ? PATCH_TYPES[call.type ?? (Array.isArray(call.body) ? 'json' : 'merge')] : JSON_TYPE
    if (verb === 'apply') {
      contentType = 'application/apply-patch+yaml'
      body = body.replace(NOT_YAML, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
    }
  }
  const accept = call.metadataOnly ? METADATA : JSON_TYPE
  const { signal, beforeSend } = call
  return {
    target,
    lane: laneOf(kind, call),
    method: METHODS[verb],
    path,
    query,
    accept,
    contentType,
    body,
    signals: [signal],
    beforeSend,
    isUnrepeatable: (verb === 'create' && !name) || contentType === PATCH_TYPES.json,
  }
}

export function encodeSelection(
  verb: 'list' | 'watch',
  selection: ListCall | WatchCall,
  parameters: Query,
  done?: AbortSignal,
): Request {
  const { kind } = selection
  const namespace = (kind.scope === 'Namespaced' && selection.namespace) || undefined
  const target = { verb, resource: resourceName(kind), namespace }
  return {
    target,
    lane: verb === 'watch' ? 'watches' : laneOf(kind, selection),
    method: 'GET',
    path: collectionPath(kind, target),
    query: formatQuery({
      labelSelector: formatLabels(selection.labels),
      fieldSelector: selection.fields,
      ...parameters,
    }),
    accept: !selection.metadataOnly ? JSON_TYPE : verb === 'list' ? METADATA_LIST : METADATA,
    signals: [done, selection.signal],
  }
}

export function groupPath(group: string, version: string, target: RequestTarget): string {
  return `${group ? `/apis/${segment(group, 'group', target)}` : '/api'}/${segment(version, 'version', target)}`
}

function laneOf({ group, plural }: Kind, { urgent }: RequestOptions): Lane {
  if (urgent) return 'urgent'
  return plural === 'leases' && group === 'coordination.k8s.io' ? 'leases' : 'requests'
}

function collectionPath({ group, version, plural }: Kind, target: RequestTarget): string {
  const scope = target.namespace === undefined ? '' : `/namespaces/${segment(target.namespace, 'namespace', target)}`
  return `${groupPath(group, version, target)}${scope}/${segment(plural, 'plural', target)}`
}

/** An empty name would address the whole collection. The server decodes `%2F` before it routes, so a slash is refused too. */
function segment(text: string | undefined, what: string, target: RequestTarget): string {
  if (text && text !== '.' && text !== '..' && !text.includes('/')) return encodeURIComponent(text)
  throw new ConfigError(`${cannot(target)}: give a ${what} that is not empty, "." or "..", and has no "/".`)
}

type Query = Readonly<Record<string, string | number | boolean | undefined>>

function formatQuery(parameters: Query): string {
  let query = ''
  for (const name in parameters) {
    const value = parameters[name]
    if (value) query += `${query && '&'}${name}=${encodeURIComponent(value)}`
  }
  return query
}

/** With a body present the server ignores the query, so `dryRun` has to be here as well. */
function deleteOptions({ propagation = 'Background', uid, resourceVersion, gracePeriodSeconds, dryRun }: Call): object {
  const preconditions = uid === undefined && resourceVersion === undefined ? undefined : { uid, resourceVersion }
  return { propagationPolicy: propagation, preconditions, gracePeriodSeconds, dryRun: dryRun ? ['All'] : undefined }
}

function encodeBody(body: object, target: RequestTarget): string {
  const path = inexactNumber(body)
  if (path === undefined) return JSON.stringify(body)
  throw new ConfigError(
    `${cannot(target)}: ${path.replace(/^\./, '')} is not a finite number within ±2^53, so JavaScript cannot write it exactly. ` +
      'Patch only the other fields, or keep the value in a string.',
  )
}

/** The path of the first number that may have been rounded, or that JSON would turn into null. */
function inexactNumber(value: unknown): string | undefined {
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? undefined : ''
  if (typeof value === 'bigint') return ''
  if (typeof value !== 'object' || value === null) return undefined
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) {
      const rest = inexactNumber(value[i])
      if (rest !== undefined) return `[${i}]${rest}`
    }
    return undefined
  }
  for (const key in value) {
    const rest = inexactNumber(value[key as keyof object])
    if (rest !== undefined) return `.${key}${rest}`
  }
  return undefined
}
