import { fieldOf, isJsonObject } from '../resource/json.ts'
import { foldStringData, isSecret, redact } from '../resource/secrets.ts'
import type { Difference } from './case.ts'
import { neutral } from './snapshot.ts'
import type { Check } from './verification.ts'

/** A bug that `verify` has seen more than once. */
export interface Finding {
  readonly check: Check
  /** The case that shows it, for `only`. */
  readonly case: string
  readonly problem: string
  /** What happened, in order. */
  readonly story: readonly string[]
  /** `-` is what should be, and `+` is what is. */
  readonly diff: string
  /** A command that runs this case alone. */
  readonly replay: string
}

/** What `verify` found. The values of Secrets are masked throughout. */
export interface VerifyReport {
  readonly seed: number
  readonly findings: readonly Finding[]
  /** The names of the cases that ran. */
  readonly cases: readonly string[]
  /** How many more `exhaustive` would run. */
  readonly notDrawn: number
  /** For each check that ran no case, the reason. */
  readonly notRun: Readonly<Partial<Record<Check, string>>>
  /** Parts of the operator that were not examined, such as a declared kind that it never wrote. */
  readonly warnings: readonly string[]
  /** What differs between clean runs, and so was not compared. */
  readonly masked: readonly string[]
  /** What could not be tried, and why. */
  readonly notes: readonly string[]
  /** All of it, as `setpoint verify` prints it. */
  readonly text: string
}

export const TITLES: Readonly<Record<Check, string>> = {
  crash: 'Crash safety',
  stale: 'Stale and skipped views',
  quiet: 'Quiet',
  repair: 'Repair',
  path: 'No memory of the path',
  exit: 'Clean exit',
  copy: 'Copy',
  restore: 'Restore from backup',
  orphan: 'Orphaning delete',
  convert: 'Conversion round trips',
}

const MOST_DIFFERENCES = 20
const LONGEST_VALUE = 200
const MOST_MASKS = 8

const indent = (text: string): string => text.replace(/^(?=.)/gm, '  ')
const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`

/** Every value that a Secret has held in any run, to be kept out of whatever is printed. */
export class SecretValues {
  readonly #values: Set<string> = new Set()

  /** @param namespace - The run's, since a snapshot normalizes a value that holds it. */
  add(object: unknown, namespace?: string): void {
    if (!isJsonObject(object) || !isSecret(object)) return
    for (const encoded of Object.values(fieldOf(foldStringData(object), 'data') ?? {})) {
      const value = Buffer.from(String(encoded), 'base64').toString()
      this.#values.add(String(encoded))
      // What is left of a value that is only a UUID or a time says nothing.
      const normalized = namespace && neutral(value, namespace)
      if (normalized && !/^<\w+>$/.test(normalized)) this.#values.add(Buffer.from(normalized).toString('base64'))
    }
  }

  redact(text: string): string {
    return redact(text, [{ data: Object.fromEntries([...this.#values].entries()) }])
  }
}

/** @param redact - Applied before a value is cut short, since half a secret would not be recognised. */
export function formatDiff(differences: readonly Difference[], redact: (text: string) => string): string {
  const shown = differences.slice(0, MOST_DIFFERENCES)
  const lines = [...new Set(shown.map(({ object }) => object))].flatMap((object) => [
    redact(object),
    ...shown
      .filter((each) => each.object === object)
      .flatMap(({ path, expected, actual }) => {
        const line = (sign: string, value: string | undefined): string[] => {
          const text = value === undefined ? (path ? undefined : 'does not exist') : redact(value)
          const short = text && text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}...` : text
          return short === undefined ? [] : [`${sign} ${path ? `${redact(path)}: ` : ''}${short}`]
        }
        return [...line('-', expected), ...line('+', actual)]
      }),
  ])
  const more = differences.length - shown.length
  return [...lines, ...(more > 0 ? [`and ${plural(more, 'more difference')}`] : [])].join('\n')
}

function formatFinding({ check, problem, story, diff, replay }: Finding): string {
  const steps = story.map((line, i) => `${i + 1}. ${line}`).join('\n')
  return [`${TITLES[check]}: ${problem}`, ...[steps, diff, `Replay: ${replay}`].map(indent)].join('\n\n')
}

export function formatReport(report: Omit<VerifyReport, 'text'>): string {
  const { seed, findings, cases, notDrawn, notRun, warnings, masked, notes } = report
  const rows = Object.entries(TITLES).map(([check, title]) => {
    const ran = cases.filter((name) => name.startsWith(`${check}/`)).length
    const failed = findings.some((each) => each.check === check)
    return `${failed ? 'FAIL' : ran > 0 ? 'ok  ' : '-   '} ${title.padEnd(24)} ${ran > 0 ? plural(ran, 'case') : `not run: ${notRun[check as Check]}`}`
  })
  const more = masked.length > MOST_MASKS ? `, and ${masked.length - MOST_MASKS} more` : ''
  const caveat =
    warnings.length > 0 ? ` Not everything was examined: see the ${plural(warnings.length, 'warning')}.` : ''
  const remarks = [
    ...notes,
    ...(masked.length > 0
      ? [`Masked, since clean runs differ: ${masked.slice(0, MOST_MASKS).join(', ')}${more}.`]
      : []),
    ...(notDrawn > 0
      ? [
          `Faults were tried together, and a sample of them alone. --exhaustive runs the other ${plural(notDrawn, 'case')}.`,
        ]
      : []),
  ]
  return [
    ...findings.map(formatFinding),
    rows.join('\n'),
    warnings.map((warning) => `warning: ${warning}`).join('\n'),
    remarks.map((remark) => `note: ${remark}`).join('\n'),
    `${findings.length > 0 ? plural(findings.length, 'finding') : 'No findings'} in ${plural(cases.length, 'case')}, with seed ${seed}.${caveat}`,
  ]
    .filter(Boolean)
    .join('\n\n')
}
