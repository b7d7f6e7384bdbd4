/** What a row of the benchmark is given, and what it gives back. */
import type { Arena } from './arena.ts'
import type { Field } from './field.ts'
import type { Rival } from './rivals.ts'
import type { Line } from './samples.ts'

export interface Sizes {
  readonly rounds: number
  readonly objects: number
  readonly manyObjects: number
  readonly websites: number
  readonly edits: number
  readonly monocles: number
  readonly secrets: number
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
  /** Builds them on first use. */
  rivals(): Promise<readonly Rival[]>
  /** Starts it on first use. */
  arena(): Promise<Arena>
}

export interface Result {
  readonly title: string
  /** The heading of each measure to show. */
  readonly columns: Readonly<Record<string, string>>
  readonly lines: readonly Line[]
}

export type Row = (setting: Setting) => Promise<Result>
