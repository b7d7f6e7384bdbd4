/** What a controller keeps about one object between reconciles. Most objects need none of it. */
import type { Cluster } from '../../cache/cluster.ts'
import { ConnectionError, isApiError } from '../../client/errors.ts'
import { resourceName } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Result } from '../api/middleware.ts'
import { childId, type ObjectId, type Trigger } from '../api/report.ts'
import type { ChildState } from '../children/child-client.ts'
import type { WriteLog } from '../reconcile/interceptors.ts'

export interface ObjectState extends ChildState {
  readonly uid: string
  /** What middleware keeps. */
  memory: Record<string, unknown>
  /** Whether anyone else has changed the object since the last reconcile that succeeded. */
  edited?: boolean
  /** Present from a reconcile that fails until one that succeeds. */
  failing?: Failing
}

/** A run of reconciles that did not succeed. Times are those of `Clock.now`. */
export interface Failing {
  /** How many there were, which sets the backoff. */
  readonly count: number
  /** How many of them were the handler's own errors. */
  readonly attempts: number
  /** The generation that they failed on. An edited spec starts afresh. */
  readonly generation?: number
  /** The reason of the last one. */
  readonly reason?: string
  /** Whether the API server was away for the last one. */
  readonly duringOutage?: boolean
  /** The ids of the objects that the last one wrote. */
  readonly written?: ReadonlySet<string>
  /** Present if it wrote to its own object: the generation that it left. */
  readonly wroteParent?: { readonly generation?: number }
  readonly failedAt: number
  /** When the backoff ends. */
  retryAt: number
  /** Its writes that failed, and may have happened all the same. */
  unconfirmed?: readonly ObjectId[]
}

/** A change to something that a failed reconcile only read may be a person's fix, and so waits no longer than this. */
const LONGEST_WAIT_FOR_OTHERS = 10_000
const UNSUSPICIOUS_ERRORS = 3
const WARN_EVERY = 10_000

/** The state to go on from. An object with a new UID starts with none. */
export function stateFor({ metadata: { uid, generation } }: AnyObject, known?: ObjectState): ObjectState {
  const state: ObjectState = known?.uid === uid ? known : { uid, memory: {} }
  if (
    state.failing &&
    ![state.failing, state.failing.wroteParent].some((each) => each && each.generation === generation)
  )
    state.failing = { ...state.failing, count: 1, attempts: 0 }
  return state
}

export function isWorthKeeping({ memory, failing, edited, anchored, ...children }: ObjectState): boolean {
  const hasEntries = children.rewritten?.size || children.runningJobs?.size || children.fights?.size
  return Boolean(failing || edited || anchored || hasEntries) || Object.keys(memory).length > 0
}

export function afterFailure(
  earlier: Failing | undefined,
  { outcome, reason, error }: Result,
  { failedAt, delay }: { readonly failedAt: number; readonly delay: number },
  { changed, unconfirmed }: WriteLog,
  parent: { readonly id: string; readonly generation?: number },
): Failing {
  const duringOutage = error instanceof ConnectionError
  return {
    count: (earlier?.count ?? 0) + 1,
    attempts: (earlier?.attempts ?? 0) + Number(outcome === 'error' && !duringOutage),
    generation: parent.generation,
    reason,
    duringOutage,
    written: changed.length > 0 ? new Set(changed.map((each) => childId(each.kind, each))) : undefined,
    wroteParent: changed.findLast((each) => childId(each.kind, each) === parent.id),
    failedAt,
    retryAt: failedAt + delay,
    unconfirmed,
  }
}

/**
 * When these triggers may run an object that is failing. Each write of a failed reconcile comes back as a watch event,
 * and so does whatever other controllers do about it. Running for those would bypass the backoff.
 */
export function dueAt(
  { attempts, written, wroteParent, failedAt, retryAt }: Failing,
  object: AnyObject,
  triggers: readonly Trigger[],
): number {
  // It may also write in ways that we do not see, so after a few errors every change is suspect.
  if (!written && attempts < UNSUSPICIOUS_ERRORS) return 0
  const { generation, deletionTimestamp } = object.metadata
  const soon = failedAt + LONGEST_WAIT_FOR_OTHERS
  const timeOf = ({ cause, object: other, by }: Trigger): number => {
    if (by) return soon
    if (other) return written?.has(childId(other.kind, other)) ? retryAt : soon
    const mayBeEcho = cause === 'changed' && wroteParent && wroteParent.generation === generation
    return mayBeEcho && !deletionTimestamp ? soon : 0
  }
  return Math.min(retryAt, ...triggers.map(timeOf))
}

/**
 * Finds out what became of writes that failed. One whose reply was lost may have happened, and a lagging watch
 * would then have the next reconcile repeat it.
 */
export async function confirmWrites(
  { cache, client }: Cluster,
  writes: readonly ObjectId[],
  signal: AbortSignal,
  log: Logger,
): Promise<void> {
  for (const write of writes.filter(({ kind }) => cache.watches(kind))) {
    const { kind } = write
    if (!write.name) {
      // However long it takes: a list that was given up and begun again would never end.
      const warn = (): void => log.warn(`Still listing ${resourceName(kind)}, to see whether a create has happened.`)
      const timer = setInterval(warn, WARN_EVERY)
      await cache.catchUp({ kind, signal, relistAfter: 1000 }).finally(() => clearInterval(timer))
      continue
    }
    const cached = cache.peek(kind, write)
    try {
      const live = await client.find(kind, write, { signal })
      if (live) cache.record(kind, live)
      else if (cached) cache.forget(kind, write, cached.metadata.uid)
    } catch (error) {
      // The reconcile will meet the same refusal, and report it.
      if (!isApiError(error) || error.code >= 500) throw error
    }
  }
}
