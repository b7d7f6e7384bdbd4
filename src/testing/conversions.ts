/** A CRD has one conversion webhook, and outlives each test. This lets tests that convert a kind end in any order. */
import type { Client } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { servedKind } from '../kinds/served-kind.ts'
import { CustomResourceDefinition } from '../kinds/extension.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { groupVersions } from '../webhook/conversion/conversion.ts'

/** The version that can be read with no conversion. Another test may have changed it since this one began. */
export async function storedKind(client: Client, kind: Kind): Promise<Kind> {
  const crd = kind.definition && (await client.find(CustomResourceDefinition, { name: resourceName(kind) }))
  return (crd && servedKind(crd)) ?? kind
}

function unlessRefused(error: unknown): void {
  if (!isApiError(error)) throw error
}

/** Rewrites a test's objects in the storage version, so that they can be read and deleted once its operator has stopped. */
export async function storeUnconverted(
  client: Client,
  { webhooks }: OperatorDeclaration,
  namespace: string,
): Promise<void> {
  const rewrite = async (declared: Kind): Promise<void> => {
    const kind = await storedKind(client, declared)
    const objects = await client.list(kind, kind.scope === 'Cluster' ? {} : { namespace })
    await Promise.all(objects.map(({ metadata }) => client.patch(kind, metadata, {}).catch(unlessRefused)))
  }
  await Promise.all(groupVersions([], webhooks).map(({ storage }) => rewrite(storage).catch(unlessRefused)))
}

/** Points the webhooks at `url` back at port 0, where the operator of another test takes them at once. */
export async function releaseConversions(
  client: Client,
  { webhooks }: OperatorDeclaration,
  url: string,
): Promise<void> {
  const release = async (kind: Kind): Promise<void> => {
    const key = { name: resourceName(kind) }
    const current = (await client.get(CustomResourceDefinition, key)).spec.conversion?.webhook?.clientConfig?.url
    if (!current?.startsWith(`${url}/`)) return
    const path = '/spec/conversion/webhook/clientConfig/url'
    await client.patch(CustomResourceDefinition, key, [
      { op: 'test', path, value: current },
      { op: 'replace', path, value: current.replace(/:\d+\//, ':0/') },
    ])
  }
  await Promise.all(groupVersions([], webhooks).map(({ storage }) => release(storage).catch(unlessRefused)))
}
