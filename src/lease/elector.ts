import { setMaxListeners } from 'node:events'

/** The right to work on one key. Its slot is not handed over until it is released. */
export interface LeaseGuard {
  /** Fires when the Lease is lost, or is being handed over. */
  readonly signal: AbortSignal
  /** Throws unless the Lease is valid at this instant. Timers cannot tell: a blocked event loop delays them. */
  check(): void
  release(): void
}

/** Who holds one Lease, as last seen. */
export interface LeaseState {
  readonly name: string
  readonly holder: string | undefined
  readonly mine: boolean
}

/** Decides which keys this replica may work on. A key is `namespace/name`, or `name`. */
export interface LeaderElector {
  /** Whether this replica works on the key now. */
  owns(key: string): boolean
  /** A guard for the key, or `undefined` if this replica may not start work on it. */
  enter(key: string): LeaseGuard | undefined
  /** Whether keys may be about to become this replica's, with no other replica to wait for. */
  readonly acquiring: boolean
  leases(): readonly LeaseState[]
  /** Why this replica could not work even if it were its turn, with the remedy. A healthy standby has none. */
  problems(): string[]
  /** Gives no more guards, waits for those that are out until `deadline` fires, then releases the drained Leases. */
  stop(deadline: AbortSignal): Promise<void>
}

/** What an elector needs from the operator's manager. */
export interface ElectorHooks {
  /**
   * With shards: the keys whose objects this replica needs from now on. A slot is among them from before its catch-up
   * until its last handler has returned.
   */
  needs?(covers: (key: string) => boolean, hasGrown: boolean): void
  /** Resolves once every cache is at least as new as the moment of the call. Retries until `signal` fires. */
  catchUp(signal: AbortSignal): Promise<void>
  /** The keys that `covers` accepts became this replica's, after a catch-up. `owns` already says so. */
  acquired(covers: (key: string) => boolean): void
  /** The keys that `covers` accepts are no longer this replica's. */
  released(covers: (key: string) => boolean): void
  /** Going on would be unsafe or useless, as with a different number of shards. */
  fatal(error: Error): void
}

/** For guards that share a signal, to which every running reconcile listens. */
export function sharedController(): AbortController {
  const controller = new AbortController()
  setMaxListeners(0, controller.signal)
  return controller
}

const guard: LeaseGuard = { signal: sharedController().signal, check() {}, release() {} }

/** The elector of a lone replica, without Leases. */
export const soleReplica: LeaderElector = {
  owns: () => true,
  enter: () => guard,
  acquiring: false,
  leases: () => [],
  problems: () => [],
  stop: () => Promise.resolve(),
}
