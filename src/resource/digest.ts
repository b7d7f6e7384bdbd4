import { hashJson } from './json.ts'
import type { AnyObject } from './object.ts'
import { isSecret } from './secrets.ts'

/**
 * A hash of the objects' data, and not of their metadata or status. Put it in a pod template's annotation to roll
 * the pods when the data changes. A Secret's hash is salted with its UID, so that a weak value cannot be guessed from it.
 *
 * @example
 * ```ts
 * const settings = await apply(ConfigMap, site.metadata.name, { data: { theme: 'dark' } })
 * const template: PodTemplateSpec = {
 *   metadata: { annotations: { 'example.com/settings': digest(settings) } },
 *   spec: { containers: [{ name: 'web', image: site.spec.image }] },
 * }
 * ```
 */
export function digest(...objects: readonly AnyObject[]): string {
  return hashJson(
    objects.map((object) => ({
      ...object,
      metadata: isSecret(object) ? object.metadata.uid : undefined,
      status: undefined,
      immutable: undefined,
    })),
  )
}
