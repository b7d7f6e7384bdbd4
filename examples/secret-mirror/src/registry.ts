import { TerminalError } from 'setpoint'

/** Tells the registry that a copy exists, or no longer does. Both calls are safe to repeat. */
export async function callRegistry(
  method: 'PUT' | 'DELETE',
  copy: { namespace: string; name: string },
  { signal, dryRun }: { signal: AbortSignal; dryRun: boolean },
): Promise<void> {
  if (dryRun) return
  const base = process.env.REGISTRY_URL
  if (!base) throw new TerminalError('Set REGISTRY_URL on the operator.', { reason: 'NoRegistry' })

  const path = `/copies/${copy.namespace}/${copy.name}`
  const response = await fetch(base.replace(/\/$/, '') + path, {
    method,
    signal: AbortSignal.any([signal, AbortSignal.timeout(10_000)]),
  })
  await response.body?.cancel()
  if (response.ok || (method === 'DELETE' && response.status === 404)) return
  throw new Error(`The registry answered ${response.status} to ${method} ${path}`)
}
