import type { IncomingHttpHeaders } from 'node:http'
import { unescape } from 'node:querystring'
import { fieldOf } from '../../resource/json.ts'

/** A request that reached the proxy. */
export interface ProxiedRequest {
  readonly method: string
  /** With the query. An interceptor may change it before the request is forwarded. */
  path: string
  /** As in RBAC, except that a server-side apply is `apply`. */
  readonly verb: 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'apply' | 'delete' | 'deletecollection'
  /** Empty for the core group. */
  readonly group: string
  /** The plural alone, such as `deployments`. Empty for paths such as discovery. */
  readonly resource: string
  readonly namespace: string | undefined
  /** For a create it comes from the body, and with `generateName` from the response. */
  name: string | undefined
  readonly subresource: string | undefined
  readonly dryRun: boolean
  /** Without `authorization`. */
  readonly headers: IncomingHttpHeaders
  /** The parsed body, if it is JSON. */
  readonly body: unknown
  /** The HTTP status, once there is one. For a lost response it is what the server answered. */
  code: number | undefined
  /** The server's parsed answer to a write, once there is one. */
  response: unknown
}

/** Picks requests by their fields, or by a function. `{}` picks all. */
export type RequestMatch =
  | Partial<Pick<ProxiedRequest, 'verb' | 'group' | 'resource' | 'namespace' | 'name' | 'subresource' | 'dryRun'>>
  | ((request: ProxiedRequest) => boolean)

export function matches(match: RequestMatch, request: ProxiedRequest): boolean {
  if (typeof match === 'function') return match(request)
  return Object.entries(match).every(([key, value]) => fieldOf(request, key) === value)
}

export function parseJson(bytes: Buffer): unknown {
  try {
    return bytes.length > 0 ? JSON.parse(bytes.toString()) : undefined
  } catch {
    return undefined
  }
}

export function nameIn(object: unknown): string | undefined {
  const name = fieldOf(fieldOf(object, 'metadata'), 'name')
  return typeof name === 'string' ? name : undefined
}

export function describeRequest(method: string, path: string, all: IncomingHttpHeaders, bytes: Buffer): ProxiedRequest {
  const { authorization, ...headers } = all
  const [pathname = '', search] = path.split(/\?(.*)/s)
  const query = new URLSearchParams(search)
  const [, group = '', rest = ''] = /^\/(?:api|apis\/([^/]+))\/[^/]+\/(.*)$/.exec(pathname) ?? []
  const parts = rest.split('/').map((part) => unescape(part))
  const isScoped = parts[0] === 'namespaces' && parts.length > 2 && parts[2] !== 'status' && parts[2] !== 'finalize'
  const [resource = '', name, subresource] = isScoped ? parts.slice(2) : parts
  const body = parseJson(bytes)

  const verbs: Record<string, ProxiedRequest['verb']> = {
    POST: 'create',
    PUT: 'update',
    PATCH: headers['content-type']?.includes('apply-patch') ? 'apply' : 'patch',
    DELETE: name ? 'delete' : 'deletecollection',
  }
  const read = /^(true|1)$/.test(query.get('watch') ?? '') ? 'watch' : resource && !name ? 'list' : 'get'
  return {
    method,
    path,
    verb: verbs[method] ?? read,
    group,
    resource,
    namespace: isScoped ? parts[1] : undefined,
    name: name ?? nameIn(body),
    subresource,
    dryRun: query.has('dryRun') || (method === 'DELETE' && Array.isArray(fieldOf(body, 'dryRun'))),
    headers,
    body,
    code: undefined,
    response: undefined,
  }
}
