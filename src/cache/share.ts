/**
 * The part of one watch's objects that a sharded replica keeps. The watch still delivers all of them.
 *
 * An object that is not kept is unknown, never absent. So a slot opens only once its objects are loaded, they stay until
 * its last handler has returned, and a read that finds nothing in a share asks the API server.
 */
import type { AnyObject } from '../resource/object.ts'

/** Whether a key is in one of the slots whose objects this replica keeps. */
export type Covers = (key: string) => boolean

/** Says which objects a view needs. */
export interface ShardRule {
  /** Rules with one id decide alike. */
  readonly id: string
  /** May be given an object's metadata alone. */
  needs(object: AnyObject, covers: Covers): boolean
}

export class Share {
  /** Counts the times that the share has grown. */
  generation: number = 0
  /** The store has all objects of this generation. */
  loaded: number = 0
  #covers: Covers
  /** Absent once every object is kept. */
  #rules: ShardRule[] | undefined
  #hasDropped: boolean = false

  constructor(rule: ShardRule, covers: Covers) {
    this.#rules = [rule]
    this.#covers = covers
  }

  get isLoaded(): boolean {
    return this.loaded === this.generation
  }

  /** Whether the store has every object of the watch. */
  get isWhole(): boolean {
    return !this.#rules && this.isLoaded
  }

  keeps(object: AnyObject): boolean {
    const isKept = this.#rules?.some((rule) => rule.needs(object, this.#covers)) ?? true
    if (!isKept) this.#hasDropped = true
    return isKept
  }

  /** Also keeps what another view needs, which is everything if it has no rule. False if some of that may be gone. */
  admit(rule: ShardRule | undefined): boolean {
    if (this.isWhole || this.#rules?.some(({ id }) => id === rule?.id)) return true
    if (this.#hasDropped) return false
    this.#rules = rule && this.#rules && [...this.#rules, rule]
    return true
  }

  move(covers: Covers, hasGrown: boolean): void {
    this.#covers = covers
    if (hasGrown && this.#rules) this.generation++
  }

  keepAll(): void {
    if (this.#rules) this.generation++
    this.#rules = undefined
  }
}
