/** Keeps what an operator needs in the cluster, but for its Deployment. It sends only what changed since last time. */
import type { Client } from '../../client/api.ts'
import { applyObjects, ensureNamespace, installCrds } from '../../cluster/install.ts'
import { untilAuthorized } from '../../cluster/service-account.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { Deployment } from '../../kinds/workloads.ts'
import type { InstallObject } from '../../manifests/manifest.ts'
import { ConfigError } from '../../resource/errors.ts'
import { equalJson } from '../../resource/json.ts'
import { formatKey } from '../../resource/object.ts'
import type { Crd } from '../../schema/crd.ts'
import type { Loaded } from './worker.ts'

const idOf = ({ kind, metadata }: InstallObject): string => `${kind} ${formatKey(metadata)}`
const isWebhookConfiguration = ({ kind }: InstallObject): boolean => kind.endsWith('WebhookConfiguration')

function topicOf(object: InstallObject): string {
  if (object.kind === CustomResourceDefinition.kind) return 'CRDs'
  return /Role|ServiceAccount|Namespace/.test(object.kind) ? 'RBAC' : 'webhooks'
}

export class Installer {
  readonly #client: Client
  readonly #applied = new Map<string, InstallObject>()
  /** Whether the cluster has the operator's own Deployment, scaled to zero. */
  #deployed: boolean | undefined

  constructor(client: Client) {
    this.#client = client
  }

  /** Resolves with what changed, such as `CRDs` and `RBAC`. CRDs are never removed, since their objects would go too. */
  async install({ crds, objects }: Loaded): Promise<string[]> {
    this.#deployed ??= await this.#refuseIfDeployed(objects)
    const wanted = objects.filter(({ kind }) => kind !== Deployment.kind && kind !== 'Service')
    const isChanged = (object: InstallObject): boolean => !equalJson(object, this.#applied.get(idOf(object)))
    const [changedCrds, changed] = [crds.filter(isChanged), wanted.filter(isChanged)]
    const gone = [...this.#applied.values()].filter(
      (object) => /Role|Webhook/.test(object.kind) && !wanted.some((each) => idOf(each) === idOf(object)),
    )
    // The operator has pointed a configuration at its URL, and the server refuses a Service beside that.
    for (const object of [...gone, ...changed.filter(isWebhookConfiguration)]) await this.#delete(object)
    await installCrds(this.#client, await Promise.all(changedCrds.map((crd) => this.#fitted(crd))))
    for (const { kind, metadata } of changed)
      if (kind === 'Role' && metadata.namespace) await ensureNamespace(this.#client, metadata.namespace)
    await untilAuthorized(this.#client, await applyObjects(this.#client, changed))
    for (const object of [...changedCrds, ...changed]) this.#applied.set(idOf(object), object)
    return [...new Set([...changedCrds, ...changed, ...gone].map(topicOf))]
  }

  /** Removes webhooks that would point at nothing. A deployed operator takes its own back when it next starts. */
  async removeWebhooks(): Promise<void> {
    if (this.#deployed) return
    for (const object of [...this.#applied.values()].filter(isWebhookConfiguration)) await this.#delete(object)
  }

  async #refuseIfDeployed(objects: readonly InstallObject[]): Promise<boolean> {
    const key = objects.find(({ kind }) => kind === Deployment.kind)?.metadata
    const live = key && (await this.#client.find(Deployment, key))
    if (!live?.spec?.replicas) return live !== undefined
    const { name, namespace } = live.metadata
    throw new ConfigError(
      'This operator already runs in the cluster, and two copies would fight. Stop that one first: ' +
        `kubectl --namespace ${namespace} scale deployment ${name} --replicas=0`,
    )
  }

  /** A CRD as it can be applied over the live one. */
  async #fitted(object: InstallObject): Promise<object> {
    // The worker sent it as JSON.
    const crd = structuredClone(object) as Crd
    const live = await this.#client.find(CustomResourceDefinition, crd.metadata)
    if (live && (live.spec.scope !== crd.spec.scope || live.spec.names.kind !== crd.spec.names.kind))
      throw new ConfigError(
        `${crd.metadata.name} is installed as the ${live.spec.scope} kind ${live.spec.names.kind}, and neither can change. ` +
          'Give the kind another plural or group, or use a fresh local cluster.',
      )
    const webhook = crd.spec.conversion?.webhook
    const url = live?.spec.conversion?.webhook?.clientConfig?.url
    if (webhook && url) webhook.clientConfig = { url }
    return crd
  }

  async #delete(object: InstallObject): Promise<void> {
    const kind = await this.#client.discover(object.apiVersion, object.kind)
    if (kind) await this.#client.delete(kind, object.metadata)
    this.#applied.delete(idOf(object))
  }
}
