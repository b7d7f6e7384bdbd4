/** A reconcile's reads: from a cache where a watch covers the question, and otherwise from the API server. */
import type { Cache } from '../../cache/cache.ts'
import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { abortable } from '../../client/http/waiting.ts'
import { TerminalError } from '../../resource/errors.ts'
import { type Kind, resourceName, sameKind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../../resource/object.ts'
import { formatLabels } from '../../resource/selector.ts'
import { listableIn } from '../api/access.ts'
import type { Controller } from '../api/define-controller.ts'
import type { Query } from '../api/uses.ts'
import { type NoteRead, UNCACHED } from '../watch/read-tracker.ts'
import { criteriaOf, select, type Source } from '../watch/sources.ts'

/** The key that a name stands for in a reconcile of `parent`. */
export function keyOf(parent: AnyObject, kind: Kind, name: string | ObjectKey): ObjectKey {
  const key = typeof name === 'string' ? { name } : name
  if (kind.scope === 'Cluster') return { name: key.name }
  const namespace = key.namespace || parent.metadata.namespace
  if (!namespace)
    throw new TerminalError(
      `Cannot tell the namespace of ${kind.kind} "${key.name}", since ${parent.kind} has none. Pass { namespace, name }.`,
    )
  return { namespace, name: key.name }
}

/** The compiler checks this too, but JavaScript has no compiler. */
export function assertDeclared(controller: Controller, kind: Kind): void {
  const { kind: own, owns, reads, watches, writes, name } = controller
  const declared = [own, ...owns, ...reads, ...watches.map((each) => each.watched), ...writes.map((each) => each.kind)]
  if (!declared.some((each) => resourceName(each) === resourceName(kind)))
    throw new TerminalError(`Cannot use ${resourceName(kind)}: add it to "reads", "watches" or "owns" of ${name}.`)
}

/** What a controller's readers have in common. */
export interface ReaderOptions {
  readonly controller: Controller
  readonly sources: readonly Source[]
  readonly cache: Pick<Cache, 'freeze' | 'keepAll' | 'selection'>
  /** The operator's namespaces. Absent for all. */
  readonly namespaces?: readonly string[]
}

export class Reader {
  readonly #client: Client
  readonly #noteRead: NoteRead
  readonly #options: ReaderOptions

  constructor(client: Client, noteRead: NoteRead, options: ReaderOptions) {
    this.#client = client
    this.#noteRead = noteRead
    this.#options = options
  }

  assertDeclared(kind: Kind): void {
    assertDeclared(this.#options.controller, kind)
  }

  isServed(kind: Kind): boolean {
    const [source] = this.#sourcesOf(kind)
    if (!source)
      throw new TerminalError(
        `Cannot tell whether ${resourceName(kind)} is served without a watch. Add it to "watches" or "owns".`,
      )
    return source.view.served
  }

  async get(kind: Kind, key: ObjectKey): Promise<AnyObject | undefined> {
    this.assertDeclared(kind)
    const views = this.#sourcesOf(kind).map(({ view }) => view)
    if (views.length > 0) this.#noteRead(kind, formatKey(key))
    for (const view of views) {
      const object = view.get(key)
      if (object && !view.options.metadataOnly) return object
      const covers = view.spans(key.namespace) && view.includesAll() && !view.isPartial
      if (!object && (!view.served || covers)) return undefined
    }
    if (views.some(({ isPartial }) => isPartial)) this.#noteRead(kind, UNCACHED)
    return key.name ? this.#client.find(kind, key) : undefined
  }

  async list(kind: Kind, query: Query = {}): Promise<AnyObject[]> {
    this.assertDeclared(kind)
    const { controller, cache, namespaces: fixed } = this.#options
    const { labels, fields, index } = query
    const namespace = kind.scope === 'Namespaced' ? query.namespace : undefined
    const sources = this.#sourcesOf(kind)
    const indexed =
      index && (sources.find(({ indexers }) => Object.keys(index).every((name) => indexers.has(name))) ?? sources[0])
    if (index && !indexed)
      throw new TerminalError(`Cannot look up ${kind.kind} by an index without a watch. Add it to "watches".`)
    const namespaces = namespace
      ? [namespace]
      : listableIn(controller, kind, cache.selection ? [...cache.selection.selected] : fixed)
    if (namespaces.length === 0 && listableIn(controller, kind, fixed).length === 0 && !indexed)
      throw new TerminalError(
        `Cannot list ${resourceName(kind)}: ${controller.name} may only get them by name. Add the kind itself to "reads" or "watches".`,
      )
    const covers = ({ view }: Source): boolean =>
      !view.options.metadataOnly && namespaces.every((each) => view.spans(each)) && view.includesAll(labels, fields)
    const source = indexed ?? sources.find(covers)
    // Only a cache of every slot can answer a query, and tell when an object has left it.
    const loading = cache.keepAll(
      kind,
      (source ? [source] : sources).map(({ view }) => view),
    )
    if (loading) await abortable(loading, [this.#client.signal])
    const criteria = criteriaOf({ namespace, labels, fields, index }, source)
    if (sources.length > 0)
      this.#noteRead(kind, JSON.stringify([namespace, formatLabels(labels), fields, index]), criteria)
    let objects: (AnyObject | undefined)[]
    if (!source) objects = await this.#listLive(kind, namespaces, query)
    else if (source.view.options.metadataOnly)
      objects = await Promise.all(select(source, query).map(({ metadata }) => this.#client.find(kind, metadata)))
    else objects = select(source, query)
    // Another reconcile may have pinned a namespace that is not selected.
    const listed = cache.selection && !namespaces.includes(undefined) && new Set(namespaces)
    // In the server's order, so that what a handler builds from a list does not depend on the order of events.
    return objects
      .filter((object) => object !== undefined)
      .filter(({ metadata }) => !listed || listed.has(metadata.namespace))
      .sort((a, b) => (formatKey(a.metadata) < formatKey(b.metadata) ? -1 : 1))
  }

  async #listLive(
    kind: Kind,
    namespaces: readonly (string | undefined)[],
    { labels, fields }: Query,
  ): Promise<AnyObject[]> {
    const { controller, cache } = this.#options
    const mayBeAbsent = [kind, ...controller.reads, ...controller.owns].some((it) => it.optional && sameKind(it, kind))
    const lists = namespaces.map((namespace) =>
      this.#client.list(kind, { namespace, labels, fields }).catch((error: unknown) => {
        if (!mayBeAbsent || !isApiError(error, 404)) throw error
        return []
      }),
    )
    return (await Promise.all(lists)).flat().map((object) => cache.freeze(object))
  }

  #sourcesOf(kind: Kind): Source[] {
    return this.#options.sources.filter(({ view }) => sameKind(view.kind, kind))
  }
}
