/**
 * Watches the kinds of a controller's run-time children for as long as any parent has one.
 *
 * A kind goes into the parent's record before its first child is made, and its watch is opened before each reconcile.
 * So the rest of the engine repairs, prunes and collects these children as it does any other, also after a restart.
 */
import { once } from 'node:events'
import type { View } from '../../cache/view.ts'
import { expectsStatus, type Kind, resourceName, typeKey } from '../../resource/kind.ts'
import { formatKey } from '../../resource/object.ts'
import type { AnyContext } from '../api/context.ts'
import { type Middleware, succeeded } from '../api/middleware.ts'
import { allows, type RuntimeKinds } from '../api/runtime-kinds.ts'
import type { ChildClient } from '../children/child-client.ts'
import { isRetained } from '../children/ownership.ts'
import type { Sources } from '../watch/sources.ts'
import { applyAll, asksToBeKept, type KindFinder } from './apply-all.ts'

interface Watched {
  readonly view: View
  /** The keys of the parents that need it. */
  readonly users: Set<string>
}

export class Keeper {
  readonly #declared: RuntimeKinds
  readonly #sources: Sources
  /** By `typeKey`. */
  readonly #watched: Map<string, Watched> = new Map()
  readonly #running: Set<string> = new Set()

  constructor(declared: RuntimeKinds, sources: Sources) {
    this.#declared = declared
    this.#sources = sources
    sources.parents.view.onChange(({ key, current }) => {
      if (!current && !this.#running.has(key)) this.#keepOnly(key, [])
    })
  }

  middleware(children: ChildClient): Middleware {
    return async (reconcile, next) => {
      const { context, handler, phase } = reconcile
      const { parent } = children
      const { record, object } = parent
      const key = formatKey(object.metadata)
      const finder: KindFinder = {
        declared: this.#declared,
        find: (type) => this.#find(children, type),
        peek: (kind, name) => children.options.cache.peek(kind, name),
        save: () => parent.saveMarks(),
        use: async (kind) => {
          await this.#watch(children, key, kind, context.signal)
          record.kinds = [...new Set([...(record.kinds ?? []), typeKey(kind)])].sort()
          parent.keepRecord()
        },
      }
      const withApplyAll = (given: AnyContext): AnyContext => ({
        ...given,
        applyAll: (objects, options) => applyAll(given.apply, object, finder, objects, options),
      })
      children.withApplyAll = withApplyAll
      reconcile.handler = { ...handler, run: (each, given) => handler.run(each, withApplyAll(given)) }

      this.#running.add(key)
      try {
        record.kinds = Array.isArray(record.kinds) ? record.kinds.map(String) : undefined
        for (const type of record.kinds ?? []) {
          // Its version may have been retired since.
          const kind = (await this.#find(children, type)) ?? (await this.#find(children, type.replace(/\/\w+ /, '/* ')))
          if (kind && allows(this.#declared, kind)) await this.#watch(children, key, kind, context.signal)
          else if (kind)
            context.log.warn(`Its ${resourceName(kind)} are left as they are: "runtimeKinds" no longer allows them.`)
        }
        for (const { kind } of phase === 'live' ? children.views : [])
          for (const child of children
            .list(kind)
            .filter((each) => asksToBeKept(each) && !isRetained(each, parent.marks)))
            if (child.metadata.labels?.[parent.marks.child] === 'applied' && record.kinds?.includes(typeKey(kind)))
              await children.mark(kind, child, 'applied', { retain: true })
        const result = await next()
        // A child may be in a namespace that has left the selection, and so the cache.
        const seesAll = !(children.options.cache.selection && record.anchored)
        if (phase === 'live' && succeeded(result) && seesAll) {
          const used = children.views
            .filter(({ kind }) => allows(this.#declared, kind) && children.list(kind).length > 0)
            .map(({ kind }) => typeKey(kind))
          record.kinds = used.length > 0 ? used.sort() : undefined
          await parent.saveMarks()
        }
        return result
      } finally {
        reconcile.handler = handler
        this.#running.delete(key)
        this.#keepOnly(key, this.#sources.parents.view.get(object.metadata) ? (record.kinds ?? []) : [])
      }
    }
  }

  async #find({ client, views }: ChildClient, type: string): Promise<Kind | undefined> {
    const known = views.find(({ kind }) => typeKey(kind) === type) ?? this.#watched.get(type)?.view
    if (known?.served) return known.kind
    const [apiVersion = '', name = ''] = type.split(' ')
    const kind = await client.discover(apiVersion, name)
    if (kind && !expectsStatus.has(typeKey(kind))) expectsStatus.set(typeKey(kind), kind.hasStatus)
    // Its CRD may be deleted while it is watched.
    return kind && { ...kind, optional: true }
  }

  async #watch(children: ChildClient, key: string, kind: Kind, signal: AbortSignal): Promise<void> {
    const type = typeKey(kind)
    if (children.views.some((view) => typeKey(view.kind) === type)) return
    const watched = this.#watched.get(type) ?? { view: this.#sources.owned.open(kind), users: new Set<string>() }
    this.#watched.set(type, watched)
    watched.users.add(key)
    for (const informer of watched.view.informers) {
      const waiting = new AbortController()
      const broken = informer.problem ? undefined : once(informer, 'health', { signal: waiting.signal })
      await Promise.race([informer.until(() => informer.synced, signal), broken]).finally(() => waiting.abort())
      if (informer.synced) continue
      const { problem } = informer
      // A watch that cannot work would keep the whole operator unready, for the sake of one object.
      watched.users.delete(key)
      this.#closeUnused()
      throw new Error(`Cannot watch ${resourceName(kind)}. ${problem}`)
    }
    children.views.push(watched.view)
  }

  #keepOnly(key: string, types: readonly string[]): void {
    for (const [type, { users }] of this.#watched) if (!types.includes(type)) users.delete(key)
    this.#closeUnused()
  }

  #closeUnused(): void {
    for (const [type, { view, users }] of this.#watched) {
      if (users.size > 0) continue
      this.#watched.delete(type)
      this.#sources.owned.close(view)
    }
  }
}
