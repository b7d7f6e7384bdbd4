/** Serves the page and its data: to GET alone, to no foreign `Host`, and under a policy that lets the page load nothing else. */
import type { RequestListener, ServerResponse } from 'node:http'
import { isIPv4, isIPv6 } from 'node:net'
import { messageOf } from '../resource/errors.ts'
import { HTML, SCRIPT, STYLE } from './assets.generated.ts'

/** `undefined` means that there is no such object. */
export type Query = (query: URLSearchParams) => Promise<object> | object | undefined

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
  allow: 'GET, HEAD',
}

const FILES: ReadonlyMap<string, readonly [body: string, type: string]> = new Map([
  ['/', [HTML, 'text/html']],
  ['/page.js', [SCRIPT, 'text/javascript']],
  ['/page.css', [STYLE, 'text/css']],
])

/**
 * Keeps other sites' pages from reading the inspector through DNS rebinding.
 *
 * Such a page reaches it under its own site's name, so only names that no stranger controls are answered: `localhost`,
 * any IP address, and the name that the server was told to bind. The port is ignored, since port-forward changes it.
 */
export function isOwnHost(header: string | undefined, bound: string): boolean {
  const [, bracketed, name] = /^(?:\[([^\]]+)\]|([^:]+))(?::\d{1,5})?$/.exec(header?.toLowerCase() ?? '') ?? []
  if (bracketed) return isIPv6(bracketed)
  return name !== undefined && (name === 'localhost' || name === bound.toLowerCase() || isIPv4(name))
}

function send(response: ServerResponse, code: number, body: string, type: string = 'text/plain'): void {
  response.writeHead(code, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body)
}

async function answer(response: ServerResponse, query: Query | undefined, search: URLSearchParams): Promise<void> {
  try {
    const found = await query?.(search)
    if (found) send(response, 200, JSON.stringify(found), 'application/json')
    else send(response, 404, 'This operator knows of no such object or page.\n')
  } catch (error) {
    send(response, 500, `The inspector could not answer: ${messageOf(error)}\n`)
  }
}

export function inspectorListener(bound: string, queries: ReadonlyMap<string, Query>): RequestListener {
  return ({ method, headers, url = '' }, response) => {
    if (!isOwnHost(headers.host, bound))
      return send(response, 403, 'The inspector does not answer to this host name. Use localhost or an IP address.\n')
    if (method !== 'GET' && method !== 'HEAD') return send(response, 405, 'The inspector is read-only.\n')
    const [path = '', ...search] = url.split('?')
    const file = FILES.get(path)
    if (file) return send(response, 200, ...file)
    void answer(response, queries.get(path), new URLSearchParams(search.join('?')))
  }
}
