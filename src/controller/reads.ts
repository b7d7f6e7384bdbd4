import { matcherOf } from '../cache/matching.ts'
import { isApiError } from '../client/errors.ts'
import { TerminalError } from '../resource/errors.ts'
import { type Kind, resourceName, sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { formatLabels } from '../resource/selector.ts'
import { listableIn } from './access.ts'
import type { Pass } from './pass.ts'
import { type Source, sourcesOf } from './setup.ts'
import type { Query } from './uses.ts'

export function keyOf({ object }: Pass, kind: Kind, name: string | ObjectKey): ObjectKey {
  const key = typeof name === 'string' ? { name } : name
  if (kind.scope === 'Cluster') return { name: key.name }
  const namespace = key.namespace || object.metadata.namespace
  if (!namespace)
    throw new TerminalError(
      `Cannot tell the namespace of ${kind.kind} "${key.name}", since ${object.kind} has none. Pass { namespace, name }.`,
    )
  return { namespace, name: key.name }
}

/** The compiler goes by a kind's name alone, and JavaScript has no compiler. */
export function assertDeclared({ setup: { declaration } }: Pass, kind: Kind): void {
  const { owns, reads, watches, writes, name } = declaration
  const declared = [
    declaration.kind,
    ...owns,
    ...reads,
    ...watches.map((each) => each.watched),
    ...writes.map((each) => each.kind),
  ]
  if (!declared.some((each) => resourceName(each) === resourceName(kind)))
    throw new TerminalError(`Cannot use ${resourceName(kind)}: add it to "reads", "watches" or "owns" of ${name}.`)
}

export function isServed(pass: Pass, kind: Kind): boolean {
  const [source] = sourcesOf(pass.setup, kind)
  if (!source)
    throw new TerminalError(
      `Cannot tell whether ${resourceName(kind)} is served without a watch. Add it to "watches" or "owns".`,
    )
  return source.view.served
}

export async function get(pass: Pass, kind: Kind, name: string | ObjectKey): Promise<AnyObject | undefined> {
  assertDeclared(pass, kind)
  const key = keyOf(pass, kind, name)
  const views = sourcesOf(pass.setup, kind).map(({ view }) => view)
  if (views.length > 0) pass.dependOn(kind, formatKey(key))
  for (const view of views) {
    const object = view.get(key)
    if (object && !view.options.metadataOnly) return pass.api.see(object)
    if (!object && (!view.served || (view.spans(key.namespace) && view.includesAll()))) return undefined
  }
  return key.name ? pass.fetch(kind, key) : undefined
}

/** The cached objects that match, and a test for those that will. */
export function select(
  { view, indexers }: Source,
  { namespace, labels, index = {} }: Query,
): [() => AnyObject[], (object: AnyObject) => boolean] {
  const lookUps = Object.entries(index).map(([name, value]) => {
    const indexer = indexers.get(name)
    if (!indexer) throw new TerminalError(`Cannot look up ${view.kind.kind} by "${name}": declare it under "indexes".`)
    return { indexer, value }
  })
  const selected = matcherOf({ namespace: view.kind.scope === 'Cluster' ? undefined : namespace, labels })
  const matches = (object: AnyObject): boolean =>
    selected(object) && lookUps.every(({ indexer, value }) => indexer(object).includes(value))
  const [first] = lookUps
  return [() => (first ? view.lookUp(first.indexer, first.value) : [...view.values()]).filter(matches), matches]
}

export async function list(pass: Pass, kind: Kind, query: Query = {}): Promise<AnyObject[]> {
  assertDeclared(pass, kind)
  const { setup } = pass
  const { labels, index } = query
  const namespace = kind.scope === 'Namespaced' ? query.namespace : undefined
  const sources = sourcesOf(setup, kind)
  const indexed =
    index && (sources.find(({ indexers }) => Object.keys(index).every((name) => indexers.has(name))) ?? sources[0])
  if (index && !indexed)
    throw new TerminalError(`Cannot look up ${kind.kind} by an index without a watch. Add it to "watches".`)
  const namespaces = namespace ? [namespace] : listableIn(setup.declaration, kind, setup.namespaces)
  if (namespaces.length === 0 && !indexed)
    throw new TerminalError(
      `Cannot list ${resourceName(kind)}: ${setup.declaration.name} may only get them by name. Add the kind itself to "reads" or "watches".`,
    )
  const spans = ({ view }: Source): boolean => namespaces.every((each) => view.spans(each))
  const source =
    indexed ?? sources.find((each) => !each.view.options.metadataOnly && spans(each) && each.view.includesAll(labels))
  const [cached, matches] = source ? select(source, query) : [undefined, matcherOf({ namespace, labels })]
  if (sources.length > 0) pass.dependOn(kind, JSON.stringify([namespace, formatLabels(labels), index]), matches)
  let objects: (AnyObject | undefined)[]
  if (!cached) objects = await listLive(pass, kind, namespaces, query)
  else if (source?.view.options.metadataOnly)
    objects = await Promise.all(cached().map(({ metadata }) => pass.fetch(kind, metadata)))
  else objects = cached()
  // In the server's order, so that what a handler builds from a list does not depend on the order of events.
  return objects
    .flatMap((object) => pass.api.see(object) ?? [])
    .sort((a, b) => (formatKey(a.metadata) < formatKey(b.metadata) ? -1 : 1))
}

async function listLive(
  { setup, signal }: Pass,
  kind: Kind,
  namespaces: readonly (string | undefined)[],
  { labels }: Query,
): Promise<AnyObject[]> {
  const mayBeAbsent =
    kind.optional ||
    [...setup.declaration.reads, ...setup.declaration.owns].some((each) => each.optional && sameKind(each, kind))
  const lists = namespaces.map((each) =>
    setup.client.list(kind, { namespace: each, labels, signal }).catch((error: unknown) => {
      if (!mayBeAbsent || !isApiError(error, 404)) throw error
      return []
    }),
  )
  return (await Promise.all(lists)).flat().map((object) => setup.cache.freeze(object))
}
