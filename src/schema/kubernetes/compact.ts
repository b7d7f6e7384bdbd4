/** Templates for a kind that has too many for one CRD. A CRD cannot refer to a type, so it repeats each in full. */
import type { IJobTemplateSpec } from 'kubernetes-models/batch/v1/JobTemplateSpec'
import type { IPodTemplateSpec } from 'kubernetes-models/v1/PodTemplateSpec'
import { looseObject, type ZodObject, type ZodType } from 'zod'
import { keyed, type KubernetesSchema, struct } from './fields.ts'
import { affinity, container, jobSpec, objectMeta, podSpec, volume } from './generated.ts'

/** `schema` with these fields stored whole, and not checked. */
function withOpen(schema: ZodObject, names: readonly string[]): ZodType<object> {
  const open = looseObject({}).optional()
  return schema.extend(Object.fromEntries(names.map((name) => [name, open])))
}

function compactPodSpec(): ZodType {
  const probes = ['lifecycle', 'livenessProbe', 'readinessProbe', 'startupProbe']
  const containers = keyed(withOpen(container, probes), 'name')
  const sources = Object.keys(volume.shape).filter((name) => name !== 'name')
  return podSpec.extend({
    affinity: withOpen(affinity, Object.keys(affinity.shape)).optional(),
    containers,
    initContainers: containers.optional(),
    volumes: keyed(withOpen(volume, sources), 'name').optional(),
  })
}

/**
 * `podTemplateSpec` at less than half the size. It does not check inside probes, lifecycle hooks, affinities or
 * volume sources, so a mistake there shows only when the child is applied.
 *
 * @example
 * ```ts
 * const spec = z.object({ head: podTemplateSpec, workers: z.array(compactPodTemplateSpec) })
 * ```
 */
export const compactPodTemplateSpec: KubernetesSchema<IPodTemplateSpec> = /* @__PURE__ */ struct(() => ({
  metadata: objectMeta,
  spec: compactPodSpec(),
}))

/**
 * `jobTemplateSpec` around a {@link compactPodTemplateSpec}.
 *
 * @example
 * ```ts
 * const spec = z.object({ backup: compactJobTemplateSpec, restore: compactJobTemplateSpec })
 * ```
 */
export const compactJobTemplateSpec: KubernetesSchema<IJobTemplateSpec> = /* @__PURE__ */ struct(() => ({
  metadata: objectMeta,
  spec: jobSpec.extend({ template: compactPodTemplateSpec }),
}))
