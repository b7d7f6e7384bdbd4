import type { Client } from '../client/api.ts'
import { Namespace, ServiceAccount } from '../kinds/core.ts'

/** Makes a fresh namespace that takes pods at once, and gives its name. */
export async function createNamespace(client: Client, labels?: Readonly<Record<string, string>>): Promise<string> {
  const { name } = (await client.create(Namespace, { metadata: { generateName: 'test-', labels } })).metadata
  // A pod is refused until this exists, and the controller that makes it takes a moment.
  await client.apply(ServiceAccount, { metadata: { name: 'default', namespace: name } })
  return name
}
