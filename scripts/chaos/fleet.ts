import { setTimeout as sleep } from 'node:timers/promises'
import type { LocalCluster } from '../../src/cluster/start.ts'
import { Replica, type ReplicaOptions } from '../../src/operator/fixtures/availability/replica.ts'
import { type FaultProxy, startProxy } from '../../src/testing/proxy/proxy.ts'
import type { Random } from './random.ts'

export const FAULTS = ['kill', 'terminate', 'short pause', 'long pause', 'cut', 'drop', 'restart'] as const
export type Fault = (typeof FAULTS)[number]

/** The first seat's process is never ended, so that a leak has the whole run in which to show. */
export const STEADY: string = 'a-1'

interface Seat {
  readonly letter: string
  readonly proxy: FaultProxy
  readonly replicas: Replica[]
  /** A seat suffers one fault at a time. Faults of different seats and of the API server overlap. */
  turn: Promise<void>
}

/** Three replicas, each behind a proxy of its own, and what can be done to them. */
export class Fleet {
  /** What replicas did that they should not have. */
  readonly failures: string[] = []
  readonly #cluster: LocalCluster
  readonly #options: Omit<ReplicaOptions, 'name' | 'kubeconfig'>
  readonly #seats: Seat[] = []
  readonly #ended = new Set<Replica>()
  #restart: Promise<void> = Promise.resolve()

  constructor(cluster: LocalCluster, options: Omit<ReplicaOptions, 'name' | 'kubeconfig'>) {
    this.#cluster = cluster
    this.#options = options
  }

  get current(): Replica[] {
    return this.#seats.flatMap(({ replicas }) => replicas.slice(-1))
  }

  get all(): Replica[] {
    return this.#seats.flatMap(({ replicas }) => replicas)
  }

  async start(): Promise<void> {
    for (const letter of ['a', 'b', 'c']) {
      const seat = {
        letter,
        proxy: await startProxy({ kubeconfig: this.#cluster.kubeconfig, record: false }),
        replicas: [],
        turn: Promise.resolve(),
      }
      this.#seats.push(seat)
      await this.#launch(seat)
    }
  }

  /** Begins a fault, and says what it strikes. */
  inflict(fault: Fault, random: Random): string {
    const lasts = 500 + random.below(3000)
    if (fault === 'restart') {
      this.#restart = this.#guarded(this.#restart, async () => {
        await this.#cluster.stopApiServer()
        await sleep(lasts)
        await this.#cluster.startApiServer()
      })
      return 'the API server'
    }
    const seat = this.#seats[fault === 'kill' || fault === 'terminate' ? 1 + random.below(2) : random.below(3)]
    if (!seat) throw new Error('The fleet has not started.')
    seat.turn = this.#guarded(seat.turn, () => this.#strike(seat, fault, lasts))
    return `replica ${seat.letter}`
  }

  /** Resolves once every fault has ended. */
  async calm(): Promise<void> {
    await Promise.all([this.#restart, ...this.#seats.map(({ turn }) => turn)])
  }

  async close(): Promise<void> {
    await this.calm()
    for (const replica of this.all) this.#ended.add(replica)
    await Promise.all(this.current.map((replica) => replica.kill()))
    await Promise.all(this.#seats.map(({ proxy }) => proxy.close()))
  }

  async #strike(seat: Seat, fault: Exclude<Fault, 'restart'>, lasts: number): Promise<void> {
    const replica = seat.replicas.at(-1)
    if (!replica) return
    if (fault === 'cut') seat.proxy.reset()
    else if (fault === 'drop') seat.proxy.blackhole()
    else if (fault === 'short pause' || fault === 'long pause') {
      replica.pause()
      await sleep(fault === 'long pause' ? 16_000 + lasts : lasts)
      replica.resume()
    } else {
      this.#ended.add(replica)
      const exit = await (fault === 'kill' ? replica.kill() : replica.terminate())
      // A process that is still loading has no handler for the signal yet.
      if (exit && exit !== 'SIGTERM') this.failures.push(`Replica ${replica.name} answered SIGTERM with ${exit}.`)
      await sleep(lasts)
      await this.#launch(seat)
    }
  }

  async #launch(seat: Seat): Promise<void> {
    const name = `${seat.letter}-${seat.replicas.length + 1}`
    const env = name === STEADY ? { USAGE: '1' } : undefined
    const replica = await Replica.start({ ...this.#options, name, env, kubeconfig: seat.proxy.kubeconfig })
    seat.replicas.push(replica)
    void replica.exited.then((exit) => {
      if (!this.#ended.has(replica)) this.failures.push(`Replica ${name} exited by itself with ${exit}.`)
    })
  }

  #guarded(previous: Promise<void>, next: () => Promise<void>): Promise<void> {
    return previous.then(next).catch((error: unknown) => void this.failures.push(`A fault failed: ${String(error)}`))
  }
}
