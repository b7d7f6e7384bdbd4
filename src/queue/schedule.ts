/** The times of a cron schedule. No answer depends on the machine's time zone, or takes longer the more runs were missed. */
import { Cron } from 'croner'
import { type DurationText, parseDuration } from '../resource/duration.ts'
import { messageOf, TerminalError } from '../resource/errors.ts'
import { cronPattern } from './cron.ts'

/** How a schedule is read. */
export interface ScheduleOptions {
  /** A name such as `Europe/Paris`. Default: UTC. */
  readonly timeZone?: string
  /**
   * Only runs after this time count, so give the time of the last run, or else of the object's creation. `@every`
   * counts from it. Default: 1970.
   */
  readonly since?: Date
}

/** Gives the first run after a time. */
type Next = (after: number) => number

const SECOND = 1000
/** Enough to list every value of every field. */
const LONGEST_SCHEDULE = 1000

/**
 * The first time after `now` at which a cron schedule runs. It throws a {@link TerminalError} for a bad schedule or
 * time zone.
 *
 * @example
 * ```ts
 * return requeueAt(nextRun('0 3 * * mon-fri', now(), { timeZone: 'Europe/Paris' }))
 * ```
 */
export function nextRun(schedule: string, now: Date, options: ScheduleOptions = {}): Date {
  const [time, since] = timesOf(now, options)
  return new Date(read(schedule, options.timeZone, since)(Math.max(time, since)))
}

/**
 * The latest time up to `now` at which a schedule was to run, or `undefined` if there was none after `since`.
 * It throws a `TerminalError` for a bad schedule or time zone.
 *
 * @example
 * ```ts
 * const since = new Date(site.status?.lastBackupTime ?? site.metadata.creationTimestamp ?? 0)
 * const due = lastRun('@daily', now(), { since })
 * if (due) {
 *   await ensure(Job, childName(site.metadata.name, `backup-${due.getTime()}`), () => jobFor(site))
 *   await setStatus({ lastBackupTime: due.toISOString() })
 * }
 * ```
 */
export function lastRun(schedule: string, now: Date, options: ScheduleOptions = {}): Date | undefined {
  const [time, since] = timesOf(now, options)
  const next = read(schedule, options.timeZone, since)
  // Bisection with `next` alone, so that the two functions cannot disagree. No run lies after `high` and up to `time`.
  let [found, high] = [next(since), time]
  if (found > time) return undefined
  while (next(found) <= time) {
    const middle = Math.floor((found + high) / 2)
    const run = next(middle)
    if (run <= time) found = run
    else high = middle
  }
  return new Date(found)
}

/**
 * Says what is wrong with a cron schedule or its time zone, or gives `undefined` if both are valid.
 *
 * @example
 * ```ts
 * const validator = defineValidator(Site, {
 *   validate({ spec }) {
 *     const problem = spec.schedule && scheduleProblem(spec.schedule)
 *     if (problem) return deny(problem)
 *   },
 * })
 * ```
 */
export function scheduleProblem(schedule: string, options: Pick<ScheduleOptions, 'timeZone'> = {}): string | undefined {
  try {
    nextRun(schedule, new Date(), options)
    return undefined
  } catch (error) {
    return messageOf(error)
  }
}

function timesOf(now: Date, { since = new Date(0) }: ScheduleOptions): [now: number, since: number] {
  for (const [name, date] of Object.entries({ now, since }))
    if (Number.isNaN(date.getTime())) throw new TypeError(`Cannot find a schedule's run: "${name}" is an invalid date.`)
  return [now.getTime(), since.getTime()]
}

function read(schedule: string, timeZone: string | undefined, since: number): Next {
  const invalid = (problem: string): TerminalError =>
    new TerminalError(`Cannot use the schedule ${JSON.stringify(schedule.slice(0, 100))}: ${problem}.`, {
      reason: 'InvalidSchedule',
    })
  if (schedule.length > LONGEST_SCHEDULE) throw invalid(`it is longer than ${LONGEST_SCHEDULE} characters`)
  const zone = zoneOption(timeZone)
  try {
    if (schedule.startsWith('@every ')) return every(schedule.slice('@every '.length), since)
    const cron = new Cron(cronPattern(schedule), zone)
    return (after) => {
      const run = cron.nextRun(new Date(after))
      if (!run) throw invalid('no such day will come')
      return run.getTime()
    }
  } catch (error) {
    throw invalid(messageOf(error))
  }
}

/** As in a CronJob, the interval is cut to whole seconds, and is at least one. */
function every(text: string, since: number): Next {
  const isDuration = /^((\d+(\.\d*)?|\.\d+)(ns|us|ms|s|m|h))+$/.test(text)
  const length = isDuration ? parseDuration(text as DurationText) : NaN
  // Go's longest duration is 292 years.
  if (!(length < 2 ** 63 / 1e6)) throw new Error('give "@every" a duration such as 90s or 1h30m')
  const [interval, start] = [Math.max(Math.floor(length / SECOND), 1) * SECOND, Math.floor(since / SECOND) * SECOND]
  return (after) => start + (Math.floor((after - start) / interval) + 1) * interval
}

/** UTC is given as an offset, which spares the operator the memory of the time zone database. */
function zoneOption(timeZone: string = 'UTC'): { utcOffset: 0 } | { timezone: string } {
  if (timeZone === 'UTC') return { utcOffset: 0 }
  try {
    return { timezone: new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone }
  } catch {
    const name = JSON.stringify(timeZone.slice(0, 100))
    throw new TerminalError(`There is no time zone ${name}. Give a name such as "Europe/Paris", or none for UTC.`, {
      reason: 'InvalidTimeZone',
    })
  }
}
