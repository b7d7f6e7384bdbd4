/** The changes between two sets of CRDs that would break stored objects or clients. */
import type { Crd, CrdVersion } from '../crd.ts'
import { show } from './demands.ts'
import { rootBreaks } from './schemas.ts'

export interface BreakingChange {
  readonly crd: string
  readonly version?: string
  /** The field, such as `spec.ports[*].name`. */
  readonly path?: string
  readonly change: string
}

export function breakingChanges(old: readonly Crd[], next: readonly Crd[]): BreakingChange[] {
  return old.flatMap(({ metadata: { name }, spec }) => {
    const successor = next.find(({ metadata }) => metadata.name === name)
    const changes = successor ? crdBreaks(spec, successor.spec) : [{ change: 'the CRD was removed' }]
    return changes.map((change) => ({ crd: name, ...change }))
  })
}

type Break = Omit<BreakingChange, 'crd'>

function crdBreaks(old: Crd['spec'], next: Crd['spec']): Break[] {
  const own = [
    ...(old.scope === next.scope ? [] : [`scope changed from ${old.scope} to ${next.scope}`]),
    ...(old.names.kind === next.names.kind ? [] : [`kind changed from ${old.names.kind} to ${next.names.kind}`]),
    ...missing(old.names.shortNames, next.names.shortNames).map((name) => `the short name ${name} was removed`),
  ]
  const versions = old.versions.flatMap((version) =>
    versionBreaks(
      version,
      next.versions.find(({ name }) => name === version.name),
    ).map((each) => ({ version: version.name, ...each })),
  )
  return [...own.map((change) => ({ change })), ...versions, ...storageBreaks(old, next)]
}

function missing(old: readonly string[] = [], next: readonly string[] = []): string[] {
  return old.filter((each) => !next.includes(each))
}

function versionBreaks(old: CrdVersion, next: CrdVersion | undefined): Break[] {
  // Objects may still be stored in a version that is not served.
  if (!next) return [{ change: 'the version was removed' }]
  const [before, after] = [old.subresources ?? {}, next.subresources ?? {}]
  const selectable = ({ selectableFields = [] }: CrdVersion): string[] => selectableFields.map((each) => each.jsonPath)
  const moved = (['specReplicasPath', 'statusReplicasPath', 'labelSelectorPath'] as const).filter(
    (key) => after.scale && before.scale?.[key] && before.scale[key] !== after.scale[key],
  )
  const changes = [
    ...(old.served && !next.served ? ['the version is no longer served'] : []),
    ...(!before.status === !after.status ? [] : [`the status subresource was ${after.status ? 'added' : 'removed'}`]),
    ...(before.scale && !after.scale ? ['the scale subresource was removed'] : []),
    ...moved.map((key) => `scale's ${key} changed from ${show(before.scale?.[key])} to ${show(after.scale?.[key])}`),
    ...missing(selectable(old), selectable(next)).map((path) => `${path} is no longer a selectable field`),
  ]
  return [
    ...changes.map((change) => ({ change })),
    ...rootBreaks(old.schema.openAPIV3Schema, next.schema.openAPIV3Schema),
  ]
}

/** With no webhook, the server stores an object in another version by changing its apiVersion and pruning it. */
function storageBreaks(old: Crd['spec'], next: Crd['spec']): Break[] {
  if (next.conversion?.strategy === 'Webhook') return []
  const [from, to] = [old, next].map(({ versions }) => versions.find(({ storage }) => storage))
  if (old.conversion?.strategy === 'Webhook' && next.versions.length > 1) {
    return [{ change: 'the conversion webhook was removed' }]
  }
  if (!from || !to || from.name === to.name) return []
  return rootBreaks(from.schema.openAPIV3Schema, to.schema.openAPIV3Schema).map(({ path, change }) => ({
    version: to.name,
    path,
    change: `${change}, and ${to.name} replaces ${from.name} as the storage version with no conversion`,
  }))
}
