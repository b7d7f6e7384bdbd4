/**
 * Reads a schedule in the dialect of Kubernetes' CronJob.
 *
 * Dialects disagree on `?`, `5/15`, `7` and on when the two day fields are alternatives. So each field is spelt out
 * as a list of numbers, which every library reads alike.
 */

/** Five fields that hold only `*` or numbers. A day must fit either day field if neither is `*`. */
export type CronPattern = string

interface Field {
  readonly name: string
  readonly min: number
  readonly max: number
  /** The names of the values from `min` on. */
  readonly names?: string
}

const FIELDS: readonly Field[] = [
  { name: 'minute', min: 0, max: 59 },
  { name: 'hour', min: 0, max: 23 },
  { name: 'day of the month', min: 1, max: 31 },
  { name: 'month', min: 1, max: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec' },
  { name: 'day of the week', min: 0, max: 6, names: 'sun mon tue wed thu fri sat' },
]

const MACROS: Readonly<Record<string, CronPattern>> = {
  '@yearly': '0 0 1 1 *',
  '@annually': '0 0 1 1 *',
  '@monthly': '0 0 1 * *',
  '@weekly': '0 0 * * 0',
  '@daily': '0 0 * * *',
  '@midnight': '0 0 * * *',
  '@hourly': '0 * * * *',
}

/** Throws an error that says what is wrong with the text. */
export function cronPattern(text: string): CronPattern {
  if (/^(CRON_)?TZ=/.test(text)) throw new Error('give the time zone apart from the schedule')
  if (text.startsWith('@')) {
    const macro = MACROS[text]
    if (!macro) throw new Error(`use one of ${Object.keys(MACROS).join(', ')} or "@every <duration>"`)
    return macro
  }
  const parts = text.match(/\S+/g) ?? []
  if (parts.length !== FIELDS.length)
    throw new Error(`it needs 5 fields (${FIELDS.map(({ name }) => name).join(', ')}), and has ${parts.length}`)
  return FIELDS.map((field, index) => spellOut(parts[index] ?? '', field)).join(' ')
}

function spellOut(list: string, field: Field): string {
  const items = list.split(',').filter(Boolean)
  if (items.length === 0) throw new Error(`the ${field.name} is empty`)
  const values = new Set(items.flatMap((item) => valuesOf(item, field)))
  return items.some((item) => /^[*?](\/0*1)?$/.test(item)) ? '*' : [...values].join()
}

function valuesOf(item: string, field: Field): number[] {
  const { name, min, max } = field
  const [isMatch, from, to, step] = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(item) ?? []
  if (!isMatch || Number(step) === 0)
    throw new Error(`the ${name} "${item}" is not *, a value or a range, with an optional step such as /5`)
  const first = from ? numberOf(from, field) : min
  // A step after a single value runs on to the end.
  const last = to ? numberOf(to, field) : from && !step ? first : max
  if (first > last) throw new Error(`the range "${item}" of the ${name} runs backwards, so write it as two`)
  const all = Array.from({ length: last - first + 1 }, (_, index) => first + index)
  return all.filter((value) => (value - first) % Number(step ?? 1) === 0)
}

function numberOf(text: string, { name, min, max, names }: Field): number {
  const value = /^\d+$/.test(text) ? Number(text) : min + (names?.split(' ').indexOf(text.toLowerCase()) ?? -1)
  if (value < min || value > max) throw new Error(`the ${name} must be from ${min} to ${max}, and is "${text}"`)
  return value
}
