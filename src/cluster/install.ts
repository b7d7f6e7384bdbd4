/** Puts objects on a cluster, and returns only once the API server acts on them. */
import type { Client } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { Namespace } from '../kinds/core.ts'
import { CustomResourceDefinition } from '../kinds/extension.ts'
import { ConfigError } from '../resource/errors.ts'
import { fieldOf, hashJson } from '../resource/json.ts'
import type { BodyOf } from '../resource/kind.ts'
import type { KubeObject } from '../resource/object.ts'
import { servedKind } from '../kinds/served-kind.ts'
import { untilNoProblem } from './poll.ts'
import { retireVersions } from './retire.ts'

/** The stored version that each CRD body led to, so that the many tests of one operator need not install it again. */
const installed = new Map<string, string>()

const versionOf = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`

/** Applies CRDs server-side, and waits until each kind is in discovery and answers. Dropped versions are retired first. */
export async function installCrds(client: Client, crds: readonly object[]): Promise<void> {
  const install = async (crd: object): Promise<void> => {
    const body = crd as BodyOf<typeof CustomResourceDefinition>
    const hash = hashJson(crd)
    const key = { name: body.metadata?.name ?? '' }
    const stored = installed.has(hash) && (await client.find(CustomResourceDefinition, key, { metadataOnly: true }))
    if (stored && versionOf(stored) === installed.get(hash)) return
    const former = await client.find(CustomResourceDefinition, key)
    if (former) await retireVersions(client, former, body.spec)
    let version = ''
    const { metadata } = await client.apply(CustomResourceDefinition, body, { force: true })
    await untilNoProblem(async () => {
      const live = await client.get(CustomResourceDefinition, metadata)
      version = versionOf(live)
      const conflict = live.status?.conditions?.find(
        ({ type, status }) => type === 'NamesAccepted' && status === 'False',
      )
      if (conflict) throw new ConfigError(`Cannot install ${metadata.name}: ${conflict.message}. Choose another name.`)
      const kind = servedKind(live)
      const problem = `the CRD ${metadata.name} is not served`
      if (!kind || !(await client.discover(kind.apiVersion, kind.kind))) return problem
      // Objects in another version cannot be listed until the operator, which starts after this, converts them.
      if (live.spec.conversion?.strategy === 'Webhook' && live.status?.storedVersions?.length !== 1) return undefined
      // The first list waits for the server's own cache of the kind, which would otherwise refuse a watch.
      return client.list(kind, { fields: 'metadata.name=-' }).then(
        () => undefined,
        (error: unknown) => (isApiError(error, 404) || isApiError(error, 429) ? problem : Promise.reject(error)),
      )
    })
    installed.set(hash, version)
  }
  await Promise.all(crds.map(install))
}

/**
 * Applies objects of any kind server-side, in order, as `kubectl apply` would.
 *
 * @param namespace - For namespaced objects that name none.
 */
export async function applyObjects(
  client: Client,
  objects: readonly object[],
  namespace: string = client.namespace,
): Promise<KubeObject[]> {
  const applied: KubeObject[] = []
  for (const object of objects) {
    const [apiVersion, name] = [fieldOf(object, 'apiVersion'), fieldOf(object, 'kind')]
    if (typeof apiVersion !== 'string' || typeof name !== 'string')
      throw new ConfigError('Cannot apply an object that has no apiVersion or no kind.')
    const kind = await client.discover(apiVersion, name)
    if (!kind) throw new ConfigError(`The cluster serves no ${name} in ${apiVersion}. Install its CRD first.`)
    const { metadata } = object as Partial<KubeObject>
    const placed = { ...metadata, namespace: kind.scope === 'Cluster' ? undefined : (metadata?.namespace ?? namespace) }
    applied.push(await client.apply(kind, { ...object, metadata: placed }, { force: true }))
    if (name === CustomResourceDefinition.kind) await installCrds(client, [object])
  }
  return applied
}

/** Creates a namespace, and leaves one that exists as it is. */
export async function ensureNamespace(client: Client, name: string): Promise<void> {
  if (!(await client.find(Namespace, { name }))) await client.apply(Namespace, { metadata: { name } })
}
