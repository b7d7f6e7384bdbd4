/**
 * Writes Leases as client-go does, one request a Lease at a time, each conditional on the version in the view.
 *
 * A call does nothing while the Lease has a request in flight or has just failed, so callers simply say again
 * what they want. A write with no reply may still have happened: the view is read again, and nothing is assumed.
 */
import { isApiError } from '../client/errors.ts'
import { microTime } from './format.ts'
import type { Dependencies } from './dependencies.ts'
import { inTime } from './timing.ts'
import type { StoredLease } from './transport.ts'
import type { Verb } from './errors.ts'
import type { LeaseView } from './view.ts'

type WriterDependencies = Pick<Dependencies, 'clock' | 'timings' | 'transport' | 'errors' | 'closed' | 'changed'>

const CONFLICT_DELAY = 200

export class LeaseWriter {
  readonly #deps: WriterDependencies
  readonly #view: LeaseView
  /** When each Lease may next be written. */
  readonly #blockedUntil = new Map<string, number>()
  #unfinished = 0

  constructor(deps: WriterDependencies, view: LeaseView) {
    this.#deps = deps
    this.#view = view
  }

  /** Whether the view shows the outcome of every write so far, as far as it can be known. */
  get idle(): boolean {
    return this.#unfinished === 0
  }

  /** Takes or renews a Lease. `onHeld` gets the moment at which the write was sent. */
  hold(name: string, holder: string, labels: Record<string, string>, onHeld?: (sentAt: number) => void): void {
    const { clock, transport } = this.#deps
    const observed = this.#view.get(name)
    const stored = observed?.deleted ? undefined : observed?.lease
    this.#send(name, stored ? 'update' : 'create', async (signal) => {
      const sentAt = clock.now()
      const old = observed?.lease.spec
      const renewTime = this.#stamp(observed?.lease)
      const leaseTransitions = old ? (old.leaseTransitions ?? 0) + 1 : 0
      const spec = {
        ...old,
        ...(observed?.holder !== holder && { holderIdentity: holder, acquireTime: renewTime, leaseTransitions }),
        leaseDurationSeconds: this.#deps.timings.leaseDuration / 1000,
        renewTime,
      }
      this.#view.record(
        await (stored
          ? transport.update(revised(stored, spec, labels), signal)
          : transport.create({ metadata: { name, labels }, spec }, signal)),
      )
      onHeld?.(sentAt)
    })
  }

  /** Leaves a Lease with no holder, for anyone to take at once. */
  release(name: string): void {
    const observed = this.#view.get(name)
    if (!observed?.holder || observed.deleted) return
    const { lease } = observed
    this.#send(name, 'update', async (signal) => {
      const spec = { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1, renewTime: this.#stamp(lease) }
      this.#view.record(await this.#deps.transport.update(revised(lease, spec), signal))
    })
  }

  remove(name: string): void {
    const observed = this.#view.get(name)
    if (!observed || observed.deleted) return
    this.#send(name, 'delete', async (signal) => {
      await this.#deps.transport.delete(observed.lease, signal)
      await this.#view.refresh()
    })
  }

  /** Always differs from the last, since a write that changes nothing gets no new version and others would not see it. */
  #stamp(lease: StoredLease | undefined): string {
    const wall = this.#deps.clock.wall()
    return microTime(microTime(wall) === lease?.spec?.renewTime ? wall + 1 : wall)
  }

  #send(name: string, verb: Verb, request: (signal: AbortSignal) => Promise<void>): void {
    const { clock, closed, errors, changed } = this.#deps
    for (const [each, until] of this.#blockedUntil) if (until <= clock.now()) this.#blockedUntil.delete(each)
    if (this.#blockedUntil.has(name) || closed.aborted) return
    this.#blockedUntil.set(name, Infinity)
    this.#unfinished++
    void inTime(this.#deps, request)
      .then(
        () => {
          errors.succeeded(verb)
          this.#blockedUntil.delete(name)
        },
        async (error: unknown) => {
          if (closed.aborted) return
          const conflict = isApiError(error, 409) || (verb !== 'create' && isApiError(error, 404))
          if (conflict) errors.succeeded(verb)
          else errors.failed(verb, error)
          this.#blockedUntil.set(name, clock.now() + (conflict ? CONFLICT_DELAY : this.#deps.timings.retryDelay))
          await this.#view.refresh().catch(() => {})
        },
      )
      .finally(() => {
        this.#unfinished--
        changed()
      })
  }
}

function revised(lease: StoredLease, spec: StoredLease['spec'], labels: Record<string, string> = {}): StoredLease {
  const { managedFields, ...metadata } = lease.metadata
  return { ...lease, metadata: { ...metadata, labels: { ...metadata.labels, ...labels } }, spec }
}
