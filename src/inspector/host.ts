/**
 * Keeps other sites' pages from reading the inspector through DNS rebinding.
 *
 * Such a page reaches it under its own site's name, so only names that no stranger controls are answered: `localhost`,
 * any IP address, and the name that the server was told to bind. The port is ignored, since port-forward changes it.
 */
import { isIPv4, isIPv6 } from 'node:net'

export function isOwnHost(header: string | undefined, bound: string): boolean {
  const [, bracketed, name] = /^(?:\[([^\]]+)\]|([^:]+))(?::\d{1,5})?$/.exec(header?.toLowerCase() ?? '') ?? []
  if (bracketed) return isIPv6(bracketed)
  return name !== undefined && (name === 'localhost' || name === bound.toLowerCase() || isIPv4(name))
}
