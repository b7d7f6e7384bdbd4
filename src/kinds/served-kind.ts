import type { Kind, ObjectOf } from '../resource/kind.ts'
import type { CustomResourceDefinition } from './extension.ts'

/** The kind of an established CRD, at its stored version if that is served, which needs no conversion. */
export function servedKind({ spec, status }: ObjectOf<typeof CustomResourceDefinition>): Kind | undefined {
  const served = spec.versions.filter((version) => version.served)
  const version = served.find(({ storage }) => storage) ?? served[0]
  const established = status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True')
  if (!version || !established) return undefined
  return {
    group: spec.group,
    version: version.name,
    apiVersion: `${spec.group}/${version.name}`,
    kind: spec.names.kind,
    plural: spec.names.plural,
    scope: spec.scope === 'Cluster' ? 'Cluster' : 'Namespaced',
    hasStatus: version.subresources?.status !== undefined,
  }
}
