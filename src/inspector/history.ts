/**
 * Remembers reconciles in bounded memory.
 *
 * Entries are kept as JSON, so that their size is known and no object is held. The oldest go first, once an object has
 * too many, or all together are too many or too large. Beyond that, only a small summary of each live object remains.
 */
import type { ObjectId, ReconcileReport } from '../controller/api/report.ts'
import { formatKey } from '../resource/object.ts'
import { abridge, type Redact } from './diff.ts'
import { followFights, type SeenFight } from './fight.ts'
import { followStreak, type Streak } from './hot-loop.ts'
import { judge } from './role.ts'
import { storyOf } from './story.ts'
import { type ControllerKey, isQuiet, type Story, type TimelineEntry, type Timing } from './wire.ts'

export interface HistoryLimits {
  readonly entriesAnObject: number
  readonly entries: number
  readonly bytes: number
}

const LIMITS: HistoryLimits = { entriesAnObject: 50, entries: 20_000, bytes: 8 * 2 ** 20 }

const LONGEST_SUMMARY = 600

interface StoredEntry {
  readonly track: ObjectHistory
  readonly story: string
  readonly bytes: number
  /** Among one object's entries, those of least worth go first. */
  readonly worth: number
  readonly timing: Timing
}

/** What is known of one object. */
export interface ObjectHistory extends ControllerKey {
  readonly uid: string
  /** Oldest first. */
  readonly kept: StoredEntry[]
  runs: number
  last?: Pick<ReconcileReport, 'result' | 'message'> & { readonly at: number; readonly nextAt?: number }
  /** The watch events that its writes will bring. */
  awaited?: readonly string[]
  streak?: Streak
  fights?: readonly SeenFight[]
  /** Objects that `ensure` found, and that are not this one's children. */
  uses?: readonly ObjectId[]
}

export class History {
  readonly #tracks: Map<string, Map<string, ObjectHistory>> = new Map()
  /** Oldest first. */
  readonly #kept: Set<StoredEntry> = new Set()
  readonly #exists: (subject: ControllerKey) => boolean
  readonly #limits: HistoryLimits
  #bytes: number = 0

  constructor(exists: (subject: ControllerKey) => boolean, limits: HistoryLimits = LIMITS) {
    this.#exists = exists
    this.#limits = limits
  }

  get({ controller, key }: ControllerKey): ObjectHistory | undefined {
    return this.#tracks.get(controller)?.get(key)
  }

  /** Newest first. */
  timeline(subject: ControllerKey): TimelineEntry[] {
    const kept = this.get(subject)?.kept ?? []
    return kept.map(({ story, timing }) => ({ ...(JSON.parse(story) as Story), ...timing })).reverse()
  }

  record(report: ReconcileReport, redact: Redact): ObjectHistory {
    const { result, message, startedAt, duration, failures, nextIn } = report
    const track = this.#trackOf(report)
    const judgement = judge(track, report)
    const story = storyOf(report, judgement, redact)
    const at = startedAt + duration
    const nextAt = nextIn === undefined ? undefined : at + nextIn
    track.last = { result, message: message && abridge(message, LONGEST_SUMMARY), at, nextAt }
    track.awaited = judgement.awaited
    track.streak = followStreak(track.streak, report, story)
    track.fights = followFights(track.fights, report)

    const text = JSON.stringify(story)
    const latest = track.kept.at(-1)
    // Repeats share one entry. Otherwise polling and retries would evict the reconcile that explains them.
    const repeated = latest?.story === text && report.writes.every(({ error }) => error) ? latest : undefined
    const times = (repeated?.timing.times ?? 0) + 1
    const timing = { run: ++track.runs, times, startedAt, duration, failures, nextIn }
    // V8 takes two bytes a character as soon as one is beyond Latin-1.
    const bytes = text.length * (/[\u0100-\uffff]/.test(text) ? 2 : 1)
    const kept = { track, timing, bytes, story: text, worth: isQuiet(story) ? 0 : story.role === 'effect' ? 1 : 2 }
    track.kept.push(kept)
    this.#kept.add(kept)
    this.#bytes += kept.bytes
    if (repeated) this.#drop(repeated)
    if (track.kept.length > this.#limits.entriesAnObject) {
      // One rollout makes dozens of runs, which must not push out the one that began it.
      const older = track.kept.slice(0, Math.ceil(track.kept.length / 2))
      this.#drop(older.reduce((least, each) => (each.worth < least.worth ? each : least)))
    }
    for (const oldest of this.#kept) {
      if (this.#kept.size <= this.#limits.entries && this.#bytes <= this.#limits.bytes) break
      this.#drop(oldest)
    }
    return track
  }

  /** Forgets an object that is gone, unless it still has entries to show. */
  tidy(subject: ControllerKey): void {
    if (this.get(subject)?.kept.length === 0 && !this.#exists(subject))
      this.#tracks.get(subject.controller)?.delete(subject.key)
  }

  #trackOf({ controller, object, uid }: ReconcileReport): ObjectHistory {
    const key = formatKey(object)
    const known = this.get({ controller, key })
    if (known?.uid === uid) return known
    for (const kept of known?.kept.slice() ?? []) this.#drop(kept)
    const track: ObjectHistory = { controller, key, uid, kept: [], runs: 0 }
    this.#tracks.set(controller, (this.#tracks.get(controller) ?? new Map<string, ObjectHistory>()).set(key, track))
    return track
  }

  #drop(kept: StoredEntry): void {
    const { track, bytes } = kept
    this.#kept.delete(kept)
    this.#bytes -= bytes
    track.kept.splice(track.kept.indexOf(kept), 1)
    this.tidy(track)
  }
}
