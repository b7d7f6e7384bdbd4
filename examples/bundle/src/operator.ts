import { allowKinds, defineController, defineKind, defineOperator, isReady } from 'setpoint'
import { ConfigMap } from 'setpoint/kinds'
import { z } from 'zod'

export const Bundle = defineKind({
  group: 'bundles.example.com',
  version: 'v1',
  kind: 'Bundle',
  description: 'A set of manifests, such as a rendered chart, that is kept applied in its namespace.',
  spec: z.object({
    configMap: z.string().min(1).describe('The ConfigMap whose values hold the manifests, as YAML.'),
  }),
  status: z.object({ objects: z.int().describe('How many objects the manifests hold.') }),
  columns: [{ name: 'Objects', jsonPath: '.status.objects' }],
})

const bundles = defineController(Bundle, {
  watches: [ConfigMap],
  // Whoever can write a Bundle can make these in its namespace, so roles and Secrets are not among them.
  runtimeKinds: allowKinds([
    { apiGroups: [''], resources: ['configmaps', 'services', 'serviceaccounts'] },
    { apiGroups: ['apps'], resources: ['deployments', 'statefulsets'] },
    { apiGroups: ['networking.k8s.io'], resources: ['ingresses'] },
    { apiGroups: ['policy'], resources: ['poddisruptionbudgets'] },
  ]),

  async reconcile({ spec }, { get, applyAll, prune, setStatus }) {
    const files = (await get(ConfigMap, spec.configMap))?.data ?? {}
    // A source that is missing or empty is more likely a failed render than a wish to delete what it held.
    const objects = Object.values(files).every((text) => text.trim()) ? await applyAll(files) : []
    if (objects.length === 0) {
      const message = `The ConfigMap "${spec.configMap}" is missing, or has an empty value. Nothing has been deleted.`
      return setStatus({}, { stalled: true, reason: 'NoManifests', message })
    }
    await prune()
    const waiting = objects.filter((each) => !isReady(each)).map(({ kind, metadata }) => `${kind} ${metadata.name}`)
    const message = waiting.length > 0 ? `Waiting for ${waiting.join(', ')}.` : undefined
    return setStatus({ objects: objects.length }, { ready: waiting.length === 0, message })
  },
})

export default defineOperator({ name: 'bundle', controllers: [bundles] })
