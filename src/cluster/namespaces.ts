import type { Client } from '../client/api.ts'
import { Namespace } from '../kinds/core.ts'

/** Creates a namespace, and leaves one that exists as it is. */
export async function ensureNamespace(client: Client, name: string): Promise<void> {
  if (!(await client.find(Namespace, { name }))) await client.apply(Namespace, { metadata: { name } })
}
