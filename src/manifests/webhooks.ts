import type { WebhookInstall } from '../webhook/manifests.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { defaultNamespace, type InstallOptions } from './manifest.ts'

export function webhookInstall({ name, webhooks }: OperatorDeclaration, options: InstallOptions): WebhookInstall {
  const { namespace = defaultNamespace(name), watchNamespaces, webhookUrl, instance } = options
  return { operator: name, namespace, webhooks, namespaces: watchNamespaces, url: webhookUrl, instance }
}
