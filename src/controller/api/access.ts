/**
 * What a controller or watcher may do, and where. RBAC is generated from this, and a `list` with no namespace
 * follows it, so a handler asks for exactly what it was granted.
 */
import { Event, Namespace, PodTemplate } from '../../kinds/core.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import { hasChildren, type LoopDeclaration } from './declaration.ts'
import type { Controller } from './define-controller.ts'
import type { Limits, Reading, Watch, Writes } from './uses.ts'

/** Verbs on a kind, or on one of its subresources. */
export interface Access extends Limits {
  readonly kind: Kind
  readonly verbs: readonly string[]
  readonly subresource?: string
  /** It holds only in those of `namespaces` that the install watches. */
  readonly confined?: boolean
}

export const READ: readonly string[] = ['get', 'list']
export const WATCH: readonly string[] = [...READ, 'watch']

export function readAccess(kind: Reading): Access {
  const { namespaces, names, verbs = names ? ['get'] : READ } = kind.reading ?? {}
  return { kind, verbs, namespaces, names }
}

function watchAccess({ watched, namespaces, fields = '' }: Watch): Access {
  // The server authorizes a list or watch by name when its field selector requires that name.
  const name = /(?:^|(?<!\\),)metadata\.name==?([^,\\]+)(?:,|$)/.exec(fields)?.[1]
  return { kind: watched, verbs: WATCH, namespaces, names: name ? [name] : undefined }
}

function writeAccess({ kind, verbs, subresources = [], namespaces, names, read = true }: Writes): Access[] {
  const on = (granted: readonly string[], subresource?: string): Access => ({
    kind,
    verbs: granted,
    subresource,
    namespaces,
    names,
  })
  // Only `scale` gets `get`: on a subresource such as `exec` or `proxy`, that verb is a right of its own.
  const parts = subresources.map((each) => on(each === 'scale' && read ? ['get', ...verbs] : verbs, each))
  const reads = read ? [on(names ? ['get'] : READ)] : []
  return [...reads, ...(parts.length > 0 ? parts : [on(verbs)])]
}

export function accessOf(loop: Controller): Access[] {
  const { kind, namespaces, owns, reads, watches, writes } = loop
  const own = (verbs: readonly string[], subresource?: string): Access => ({
    kind,
    verbs,
    subresource,
    namespaces,
    confined: true,
  })
  const writesMetadata = hasChildren(loop) || loop.finalize !== undefined
  return [
    own(writesMetadata ? [...WATCH, 'patch'] : WATCH),
    ...(kind.hasStatus ? [own(['patch'], 'status')] : []),
    // OwnerReferencesPermissionEnforcement asks for this before a child may block its owner's deletion.
    ...(hasChildren(loop) ? [own(['update'], 'finalizers')] : []),
    // Events about a cluster-scoped object live in a namespace that the operator may not watch.
    { ...own(['create', 'patch']), kind: { ...Event, scope: kind.scope } },
    // The anchor, by which an orphaning delete reaches children in other namespaces, and outside the cluster.
    ...(loop.externals || (hasChildren(loop) && kind.scope === 'Namespaced')
      ? [{ ...own(['get', 'create', 'patch', 'delete']), kind: { ...PodTemplate, scope: kind.scope } }]
      : []),
    // A StatefulSet's pod is validated as a PodTemplate, in a dry run.
    ...(kind.scope === 'Cluster' && loop.owns.some((each) => each.group === 'apps' && each.kind === 'StatefulSet')
      ? [{ ...own(['create']), kind: PodTemplate }]
      : []),
    // If the anchor has gone with its namespace, only the order of the two deletions is left to go by.
    ...((loop.externals || hasChildren(loop)) && kind.scope === 'Namespaced'
      ? [{ ...own(['get']), kind: { ...Namespace, scope: kind.scope } }]
      : []),
    ...owns.map((owned) => ({ kind: owned, verbs: [...WATCH, 'create', 'patch', 'delete'] })),
    ...reads.map(readAccess),
    ...watches.map(watchAccess),
    ...writes.flatMap(writeAccess),
    ...(loop.pods?.access ?? []),
  ]
}

/**
 * The namespaces in which a loop may list a kind. `undefined` among them stands for all.
 *
 * @param watched - The operator's namespaces, or `undefined` for all.
 */
export function listableIn(
  loop: Controller,
  kind: Kind,
  watched: readonly string[] | undefined,
): (string | undefined)[] {
  const places = accessOf(loop)
    .filter((each) => resourceName(each.kind) === resourceName(kind) && each.verbs.includes('list') && !each.names)
    .flatMap(({ namespaces, confined }): readonly (string | undefined)[] => {
      if (kind.scope === 'Cluster') return [undefined]
      return namespaces?.filter((each) => !confined || (watched?.includes(each) ?? true)) ?? watched ?? [undefined]
    })
  return places.includes(undefined) ? [undefined] : [...new Set(places)]
}

/** Says so if an install that is limited to `watched` leaves a loop no namespace to work in. */
export function whyIdle(
  { name, namespaces }: LoopDeclaration,
  watched: readonly string[] | undefined,
): string | undefined {
  if (!namespaces || !watched?.length || namespaces.some((each) => watched.includes(each))) return undefined
  return (
    `"${name}" has nothing to work on: it is limited to ${namespaces.join(', ')}, and this install to ${watched.join(', ')}. ` +
    'Add one of its namespaces to those that the install watches.'
  )
}
