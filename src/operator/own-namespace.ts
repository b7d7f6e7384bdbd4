/** Finds the namespace that an operator is installed in, which holds its Leases and its webhooks' certificate. */
import type { Access } from '../client/config/access.ts'

/**
 * A person's kubeconfig says `default` for want of a choice. An operator run with one looks where `setpoint generate`
 * installs it, so that it shares the Lease of an installed one. A ServiceAccount of `default` really is there.
 */
export function ownNamespace(operator: string, { namespace, inPod, credentials }: Access): string {
  if (namespace !== 'default' || inPod) return namespace
  // A ServiceAccount's token is a JWT, whose second part names the account.
  const [, claims = ''] = String(credentials.current?.headers.authorization).split('.')
  const isInstalledThere = Buffer.from(claims, 'base64url').includes('"system:serviceaccount:default:')
  return isInstalledThere ? namespace : `${operator}-system`
}
