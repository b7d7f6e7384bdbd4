import { Namespace, Secret } from 'setpoint/kinds'
import { defineVerification } from 'setpoint/testing'
import { type Registry, startRegistry } from '../test/fixtures/registry.ts'
import { SecretMirror } from './secret-mirror.ts'

let registry: Registry

// Each run's own namespace holds the source, and is the one that gets the copy.
const selectorOf = (namespace: string): { matchLabels: Record<string, string> } => ({
  matchLabels: { 'kubernetes.io/metadata.name': namespace, mirrored: 'true' },
})

export default defineVerification({
  async prepare() {
    registry = await startRegistry()
    process.env.REGISTRY_URL = registry.url
  },
  outside: (t) => [...registry.copies].filter((copy) => copy.startsWith(`${t.namespace}/`)),
  scenarios: {
    mirror: {
      samples: [],
      async before(t) {
        await t.apply(Secret, 'source', { stringData: { token: 'first-value' } })
        await t.patch(Namespace, t.namespace, { metadata: { labels: { mirrored: 'true' } } })
      },
      steps: {
        'create the mirror': (t) =>
          t.apply(SecretMirror, t.namespace, {
            spec: { source: { namespace: t.namespace, name: 'source' }, namespaceSelector: selectorOf(t.namespace) },
          }),
        'change the source': (t) => t.patch(Secret, 'source', { stringData: { token: 'second-value' } }),
        'deselect the namespace': (t) => t.patch(Namespace, t.namespace, { metadata: { labels: { mirrored: 'no' } } }),
        'select it again': (t) => t.patch(Namespace, t.namespace, { metadata: { labels: { mirrored: 'true' } } }),
      },
    },
  },
})
