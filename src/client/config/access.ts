import type { Credentials } from './credentials.ts'

/** Where a cluster is, and how to get in. Every source of configuration comes down to this. */
export interface Access {
  /** May carry a path prefix. */
  readonly server: URL
  readonly namespace: string
  /** The name to expect in the server's certificate, if it is not the URL's. */
  readonly serverName?: string
  readonly insecure?: boolean
  readonly proxy?: URL
  readonly credentials: Credentials
  /** It is that of the pod's own ServiceAccount. */
  readonly inPod?: boolean
}

export type Environment = Readonly<Record<string, string | undefined>>

/** A URL's host as sockets take it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '')
}

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === 'https:' ? 443 : url.protocol === 'http:' ? 80 : 1080)
}

/** A URL that is safe to print: it has no user, password or query. */
export function printable(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname.replace(/\/+$/, '')}`
}
