import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../src/client/api.ts'
import type { ItemKind } from '../../src/operator/fixtures/availability/item.ts'
import { eventually } from '../../src/testing/eventually.ts'
import type { Random } from './random.ts'

/** A user who keeps a fixed number of objects, and never stops changing and replacing them. */
export class Editor {
  /** The objects that should exist. No name is used twice. */
  readonly names: string[]
  edits = 0
  deletes = 0
  readonly #client: Client
  readonly #kind: ItemKind
  readonly #namespace: string
  readonly #random: Random

  constructor(client: Client, kind: ItemKind, namespace: string, objects: number, random: Random) {
    this.names = Array.from({ length: objects }, (_, index) => `item-${index}`)
    this.#client = client
    this.#kind = kind
    this.#namespace = namespace
    this.#random = random
  }

  async createAll(): Promise<void> {
    await Promise.all(this.names.map((name) => this.#put(name, 0)))
  }

  async run(perSecond: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await Promise.all([this.#change(), sleep(1000 / perSecond)])
  }

  async #change(): Promise<void> {
    const index = this.#random.below(this.names.length)
    let name = this.names[index] ?? ''
    if (this.#random.below(10) === 0) {
      await retryUntilDone(() => this.#client.delete(this.#kind, { name, namespace: this.#namespace }))
      name = this.names[index] = `item-${this.names.length + this.deletes++}`
    }
    this.edits++
    // Some reconciles outlast a hand-over's grace, so that an early release would show as an overlap.
    await this.#put(name, this.#random.below(20) === 0 ? 2000 : this.#random.below(100))
  }

  #put(name: string, takes: number): Promise<void> {
    const body = { metadata: { name, namespace: this.#namespace }, spec: { value: this.edits, takes } }
    return retryUntilDone(() => this.#client.apply(this.#kind, body))
  }
}

/** Repeats a request through restarts of the API server. */
async function retryUntilDone(request: () => Promise<unknown>): Promise<void> {
  // A delete answers false when its first attempt had already succeeded.
  await eventually(() => request().then(() => true), { timeout: '5m' })
}
