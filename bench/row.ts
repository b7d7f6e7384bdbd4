/** What a row of the benchmark is given, and what it gives back. */
import type { Arena } from './arena.ts'
import type { Field } from './field.ts'
import type { Line } from './samples.ts'

export interface Sizes {
  readonly rounds: number
  readonly objects: number
  /** Peers write so slowly that they stop after this many objects. */
  readonly peerWrites: number
  readonly edits: number
  readonly monocles: number
  readonly secrets: number
  readonly scale: readonly number[]
  readonly shards: readonly number[]
  readonly signals: readonly ('SIGTERM' | 'SIGKILL')[]
  /** Milliseconds over which the shards' work is counted. */
  readonly window: number
}

export interface Setting {
  readonly root: string
  readonly scratch: string
  readonly sizes: Sizes
  readonly field: Field
  /** Starts it on first use. */
  arena(): Promise<Arena>
}

/** A result against its target. */
export interface Check {
  readonly what: string
  /** NaN, which JSON stores as null, where a contender to compare with was absent. */
  readonly value: number | null
  readonly unit: string
  readonly bound: 'at most' | 'at least'
  readonly target: number
}

export interface Result {
  readonly title: string
  /** The heading of each measure to show. */
  readonly columns: Readonly<Record<string, string>>
  readonly lines: readonly Line[]
  readonly checks: readonly Check[]
}

export type Row = (setting: Setting) => Promise<Result>

export function atMost(target: number, unit: string, what: string, value: number): Check {
  return { what, value, unit, bound: 'at most', target }
}

export function atLeast(target: number, unit: string, what: string, value: number): Check {
  return { what, value, unit, bound: 'at least', target }
}
