import type { Registry } from 'prom-client'
import { Cache } from '../cache/cache.ts'
import { registerCacheMetrics } from '../cache/metrics.ts'
import { type Authority, type AuthorityHooks, soleAuthority } from '../lease/authority.ts'
import { messageOf } from '../resource/errors.ts'
import { resourceName } from '../resource/kind.ts'
import { registerCount } from './count-gauge.ts'
import type { ObjectCount } from './count-objects.ts'
import type { Controller } from './define-controller.ts'
import type { Watcher } from './define-watcher.ts'
import { EventRecorder } from './events.ts'
import { Loop } from './loop.ts'
import { marksOf } from './marks.ts'
import { createLoopMetrics } from './metrics.ts'
import { OwnWrites } from './own-writes.ts'
import { timeoutOf } from './run-pass.ts'
import { setUp, type Shared } from './setup.ts'

export interface EngineOptions extends Pick<
  Shared,
  'operator' | 'namespaces' | 'client' | 'log' | 'tracing' | 'onReconcile' | 'lease'
> {
  /** Controllers before watchers: the first of a kind keeps its conditions. */
  readonly declarations: readonly (Controller | Watcher)[]
  readonly counts?: readonly ObjectCount[]
  readonly registry: Registry
  readonly pageSize?: number
  readonly dryRun?: boolean
}

/** How long a handler may ignore its timeout before only a restart can free its object, or all the workers. */
const STUCK_AFTER = 10 * 60_000
const ALL_STUCK_AFTER = 30_000
/** How long a new Lease holder waits for a lagging watch before it lists afresh. */
const PATIENCE = 500

/** An operator's caches and loops. Nothing touches the network before `cache.start()`. */
export class Engine implements Omit<AuthorityHooks, 'fatal'> {
  readonly cache: Cache
  readonly loops: readonly Loop[]
  /** Replace it before `start` to work only under a Lease. */
  authority: Authority = soleAuthority

  constructor({
    declarations,
    counts = [],
    registry,
    pageSize,
    dryRun = false,
    onReconcile,
    ...options
  }: EngineOptions) {
    const { operator, client, log, namespaces } = options
    const recovered = (): void => this.loops.forEach((loop) => loop.recovered())
    this.cache = new Cache({ client, log, namespaces, pageSize, recovered, manager: operator })
    const shared: Shared = {
      ...options,
      dryRun,
      cache: this.cache,
      events: new EventRecorder(operator),
      knownFinalizers: new Set(declarations.flatMap((each) => marksOf(operator, each).finalizers)),
      ownWrites: new OwnWrites(),
      authority: { owns: (key) => this.authority.owns(key), enter: (key) => this.authority.enter(key) },
      onReconcile:
        onReconcile &&
        ((report, redact) => {
          try {
            onReconcile(report, redact)
          } catch (error) {
            log.error(`onReconcile threw: ${messageOf(error)}`)
          }
        }),
    }
    const measure = createLoopMetrics(registry)
    this.loops = declarations.map((each) => new Loop(setUp(shared, each, keepsConditions(each, declarations)), measure))
    for (const count of counts) registerCount(shared, registry, count)
    registerCacheMetrics(this.cache, registry)
  }

  get idle(): boolean {
    return !this.authority.acquiring && this.loops.every(({ idle }) => idle)
  }

  start(): void {
    this.cache.start()
    for (const loop of this.loops) loop.start()
  }

  /** Resolves when every handler has settled, which one that ignores its signal may never do. */
  async stopLoops(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stop()))
  }

  catchUp(signal: AbortSignal): Promise<void> {
    return this.cache.catchUp({ signal, patience: PATIENCE })
  }

  acquired(covers: (key: string) => boolean): void {
    for (const loop of this.loops) loop.acquired(covers)
  }

  released(covers: (key: string) => boolean): void {
    for (const loop of this.loops) loop.released(covers)
  }

  /** What only a restart can mend. */
  stuck(): string[] {
    return this.loops.flatMap((loop) => {
      const overdue = loop.ages().map((age) => age - timeoutOf(loop.setup))
      const isStuck =
        overdue.some((each) => each > STUCK_AFTER) ||
        overdue.filter((each) => each > ALL_STUCK_AFTER).length >= loop.concurrency
      return isStuck ? `A handler of ${loop.name} has not returned, long after its timeout.` : []
    })
  }
}

function keepsConditions(loop: Controller | Watcher, all: readonly (Controller | Watcher)[]): boolean {
  const rivals = all.filter(({ kind }) => resourceName(kind) === resourceName(loop.kind))
  const keeper =
    rivals.find(({ conditions }) => conditions) ??
    rivals.find(({ conditions, kind }) => conditions !== false && kind.definition)
  return loop.conditions ?? loop === keeper
}
