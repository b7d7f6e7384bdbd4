import { once, setMaxListeners } from 'node:events'
import type { Client } from '../client/api.ts'
import { onAbort } from '../client/http/waiting.ts'
import { Namespace } from '../kinds/core.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { fieldOf } from '../resource/json.ts'
import { type Kind, resourceName, typeKey } from '../resource/kind.ts'
import { type AnyObject, formatKey, type KubeObject, type ObjectKey } from '../resource/object.ts'
import { formatLabels, type Labels, namespacesProblem } from '../resource/selector.ts'
import type { Logger } from '../telemetry/logger.ts'
import { catchUp } from './catch-up.ts'
import { Informer } from './informer.ts'
import { InformerTable } from './informer-table.ts'
import { type InformerPool, NamespaceSelection } from './namespace-selection.ts'
import { transform } from './transform.ts'
import { retryUntilDone } from './retry.ts'
import { type Covers, Share } from './share.ts'
import { View, type ViewOptions } from './view.ts'

export interface CacheOptions {
  readonly client: Client
  /** The operator's field manager. */
  readonly manager: string
  readonly log: Logger
  /** Absent for all. */
  readonly namespaces?: readonly string[]
  /** Covers only the namespaces with these labels, in place of `namespaces`. */
  readonly namespaceSelector?: Labels
  readonly pageSize?: number
  /** Views that have a `shardRule` then keep only what it needs for the slots of `moveShare`. */
  readonly sharded?: boolean
  /** Every watch works again after a problem. */
  recovered?(): void
  /** A namespace has begun to match the selector. */
  joined?(): void
}

const QUIET_PERIOD = 30_000

/** Whether the server drops an object in this state instead of storing it. */
export function isFinallyDeleted(object: AnyObject): boolean {
  const { metadata } = object
  if (!metadata.deletionTimestamp || metadata.finalizers?.length || fieldOf(metadata, 'deletionGracePeriodSeconds'))
    return false
  return object.kind !== 'Namespace' || !fieldOf(fieldOf(object, 'spec'), 'finalizers')
}

/** An operator's watches: one for each kind and selector, however many controllers ask for it. */
export class Cache {
  /** Present under a namespace selector. */
  readonly selection: NamespaceSelection | undefined
  readonly #options: CacheOptions
  readonly #informers: Map<string, Informer> = new Map()
  readonly #table: InformerTable = new InformerTable()
  /** The informers that have a problem. */
  readonly #failing: Set<Informer> = new Set()
  readonly #stopping: AbortController = new AbortController()
  readonly #uses: Map<Informer, { readonly id: string; readonly onDemand?: boolean; users: number }> = new Map()
  readonly #runs: Set<Promise<void>> = new Set()
  /** By resource, for those that shards no longer divide. Resolves once all of its objects are in. */
  readonly #undivided: Map<string, Promise<void>> = new Map()
  #covers: Covers = () => false
  #started: boolean = false
  #warnedAt: number = -Infinity
  #outage: 'none' | 'logged' = 'none'

  constructor(options: CacheOptions) {
    const problem = namespacesProblem(options.namespaces)
    if (problem) throw new ConfigError(`Cannot start the watches: ${problem}.`)
    this.#options = options
    setMaxListeners(0, this.#stopping.signal)
    const pool: InformerPool = {
      // A namespace that joins later must not make the operator unready, which would take its webhooks out of service.
      acquire: (view, namespace) =>
        (view.options.namespaces?.includes(namespace) ?? true)
          ? this.#acquire(view, namespace, this.selection?.isSynced)
          : undefined,
      release: (informer) => this.#release(informer),
    }
    const { namespaceSelector: labels, joined = () => {} } = options
    const matching = labels && this.view(Namespace, { labels, metadataOnly: true })
    this.selection = matching && new NamespaceSelection(matching, pool, this.#stopping.signal, joined)
  }

  get informers(): Informer[] {
    return [...this.#informers.values()]
  }

  /** Opens a view, whose informers start with the cache, or at once if that runs. It covers the operator's namespaces by default. */
  view(kind: Kind, options: ViewOptions = {}): View {
    const { log, namespaces: allowed } = this.#options
    const { unconfined, ignoresSelector } = options
    const isFixed = kind.scope === 'Cluster' || ignoresSelector || (unconfined && options.namespaces)
    const selection = isFixed ? undefined : this.selection
    const view: View = new View(kind, options, (informers) =>
      selection ? selection.remove(view) : informers.forEach((informer) => this.#release(informer)),
    )
    if (selection) return (selection.add(view), view)
    const namespaces = options.namespaces?.filter((each) => unconfined || !allowed || allowed.includes(each)) ?? allowed
    if (namespaces?.length === 0)
      log.warn(
        `No ${resourceName(kind)} in ${options.namespaces?.join(', ')} are reconciled, because this install is limited to ` +
          `${allowed?.join(', ')}. Add one of those namespaces to --namespace, unless another install covers them.`,
      )
    for (const namespace of new Set((kind.scope === 'Namespaced' && namespaces) || [undefined]))
      view.attach(this.#acquire(view, namespace))
    return view
  }

  start(): void {
    this.#started = true
    for (const informer of this.informers) this.#run(informer)
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    for (const informer of this.informers) informer.stop()
    await Promise.all(this.#runs)
  }

  /** Rejects if the cache stops first. An informer whose last view closes is no longer waited for. */
  async synced(informers: readonly Informer[] = this.informers): Promise<void> {
    await Promise.all(informers.map((informer) => informer.until(() => informer.synced, this.#stopping.signal)))
    await this.selection?.synced()
  }

  /** Resolves once these watches have seen all that the server holds now. Retries until `signal` fires. */
  async catchUp(options: { signal?: AbortSignal; relistAfter?: number; kind?: Kind } = {}): Promise<void> {
    const { client, log } = this.#options
    const both = new AbortController()
    const { signal } = both
    setMaxListeners(0, signal)
    const stopListening = onAbort([this.#stopping.signal, options.signal], () => both.abort())
    if (this.#stopping.signal.aborted || options.signal?.aborted) both.abort()
    const failed = (error: unknown): void => log.debug(`A cache cannot catch up yet. ${messageOf(error)}`)
    const follow = (informer: Informer): Promise<void> =>
      retryUntilDone(() => catchUp(client, informer, signal, options.relistAfter), { signal, maxDelay: 2000, failed })
    try {
      if (this.selection && !options.kind) {
        await Promise.all(this.#table.ofKind(Namespace).map(follow))
        await Promise.race([this.selection.synced(), once(signal, 'abort')])
      }
      await Promise.all((options.kind ? this.#table.ofKind(options.kind) : this.informers).map(follow))
      signal.throwIfAborted()
    } finally {
      stopListening()
    }
  }

  /** Changes the slots whose objects are kept. Those that it gains are loaded by the next `catchUp`. */
  moveShare(covers: Covers, hasGrown: boolean): void {
    this.#covers = covers
    for (const informer of this.informers) {
      informer.share?.move(covers, hasGrown)
      if (!hasGrown) void informer.evict()
    }
  }

  /** From now on keeps every object of a kind, whatever its slot. Gives a promise if that needs a load, or ever has. */
  keepAll(kind: Kind, views: readonly View[]): Promise<void> | undefined {
    const id = typeKey(kind)
    if (this.#undivided.has(id) || !views.some(({ isPartial }) => isPartial)) return this.#undivided.get(id)
    this.#options.log.info(`A handler lists ${resourceName(kind)}, so this replica keeps those of every slot.`)
    for (const { share } of this.#table.ofKind(kind)) share?.keepAll()
    const loaded = this.catchUp({ kind })
    this.#undivided.set(id, loaded)
    return loaded
  }

  /** Takes over a reply: it becomes frozen, and visible to the next read. */
  record(kind: Kind, reply: KubeObject): AnyObject {
    const informers = this.#table.covering(kind, reply.metadata.namespace)
    const like = informers.find(({ selection }) => !selection.metadataOnly)?.likest(formatKey(reply.metadata))
    const object = transform(reply, this.#options.manager, like)
    if (isFinallyDeleted(object)) this.forget(kind, object.metadata, object.metadata.uid)
    else
      for (const informer of informers) {
        const { apiVersion, kind: name, metadata } = object
        const shown = informer.selection.metadataOnly ? Object.freeze({ apiVersion, kind: name, metadata }) : object
        informer.store.wrote(shown, informer.selects(object) && informer.keeps(object))
      }
    return object
  }

  /** Takes over a reply that must not be visible to other reads. */
  freeze(reply: KubeObject): AnyObject {
    return transform(reply, this.#options.manager)
  }

  /** Hides an object that is gone. */
  forget(kind: Kind, key: ObjectKey, uid: string): void {
    for (const { store } of this.#table.covering(kind, key.namespace)) store.deleted(formatKey(key), uid)
  }

  watches(kind: Kind): boolean {
    return this.#table.has(kind)
  }

  /** The whole object, from any watch that has it. */
  peek(kind: Kind, key: ObjectKey): AnyObject | undefined {
    return this.#table
      .covering(kind, key.namespace)
      .map(({ store, selection }) => (selection.metadataOnly ? undefined : store.get(formatKey(key))))
      .find(Boolean)
  }

  /** Why some cache is unsynced or cut off. */
  problems(among: (kind: Kind) => boolean = () => true): string[] {
    const problems = [...this.#uses]
      .filter(([{ kind }]) => among(kind))
      .flatMap(
        ([{ problem, synced, kind }, { onDemand }]) =>
          problem ?? (synced || onDemand ? [] : `The first list of ${resourceName(kind)} is not in yet.`),
      )
    return [...new Set(problems)]
  }

  #run(informer: Informer): void {
    if (this.#stopping.signal.aborted) return
    const run = informer.run().finally(() => this.#runs.delete(run))
    this.#runs.add(run)
  }

  #acquire(
    { kind, options }: View,
    namespace: string | undefined,
    onDemand: boolean | undefined = options.onDemand,
  ): Informer {
    const { client, manager, pageSize, sharded } = this.#options
    const { labels, fields, metadataOnly = false } = options
    let rule = sharded && !this.#undivided.has(typeKey(kind)) ? options.shardRule : undefined
    let id = [kind.apiVersion, kind.plural, !kind.optional, namespace, formatLabels(labels), fields, metadataOnly].join(
      '|',
    )
    // A view that opens late cannot use an informer that has already dropped objects which it needs.
    if (this.#informers.get(id)?.share?.admit(rule) === false) [id, rule] = [`${id}|whole`, undefined]
    let informer = this.#informers.get(id)
    if (!informer) {
      informer = new Informer(
        client,
        manager,
        kind,
        { namespace, labels, fields, metadataOnly, pageSize },
        rule && new Share(rule, this.#covers),
      )
      this.#followHealth(informer)
      this.#table.add(informer)
      this.#informers.set(id, informer)
      this.#uses.set(informer, { id, onDemand, users: 0 })
      if (this.#started) this.#run(informer)
    }
    const use = this.#uses.get(informer)
    if (use) use.users++
    return informer
  }

  #release(informer: Informer): void {
    const use = this.#uses.get(informer)
    if (!use || --use.users > 0) return
    this.#uses.delete(informer)
    this.#informers.delete(use.id)
    this.#table.delete(informer)
    informer.close()
    if (this.#failing.delete(informer)) this.#logHealth()
  }

  #followHealth(informer: Informer): void {
    informer
      .on('health', () => {
        if (informer.problem && !informer.closed) this.#failing.add(informer)
        else this.#failing.delete(informer)
        this.#logHealth()
      })
      .on('recovered', () => this.#retryFailing())
  }

  /** The first watch to find that an outage is over tells the others, which may have backed off far beyond its end. */
  #retryFailing(): void {
    for (const informer of this.#failing) informer.retryNow()
  }

  // An outage fails every watch at every retry, so it is logged as a whole and now and then.
  #logHealth(): void {
    const { log, recovered } = this.#options
    const problem = this.#failing.values().next().value?.problem
    if (!problem) {
      if (this.#outage === 'logged') log.info('Every watch works again.')
      this.#outage = 'none'
      recovered?.()
    } else if (performance.now() - this.#warnedAt > (this.#outage === 'logged' ? QUIET_PERIOD : QUIET_PERIOD / 10)) {
      this.#warnedAt = performance.now()
      this.#outage = 'logged'
      log.warn(`A watch is down, and is being retried. ${problem}`)
    }
  }
}
