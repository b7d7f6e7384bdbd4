/**
 * Finds Secret values in text. A search costs as much as the text is long, however many values there are.
 *
 * Only the check of a quoted fragment reads the values themselves. Nothing is decoded or indexed before the first search.
 */
import { FragmentIndex } from './fragment-index.ts'

/** Shorter values, such as `true` or a port, would garble every message. They are found only if they are credentials. */
export const SHORTEST: number = 5

export interface Match {
  readonly start: number
  readonly end: number
}

const DELIMITERS = /[\s"'`:=,;@&?{}[\]()<>]+/
/** The password of a URL, and whatever a file or a connection string assigns to a name such as `password`. */
const CREDENTIAL =
  /:\/\/[^\s:/@]*:([^\s/]+)@|(?:password|passwd|pwd|secret|token|key)["']?[ \t]*[:=][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"',;&}]+))/gi

/** Whether text mixes letters and digits as a password does, and a name such as `orders-1.shop` does not. */
export function looksRandom(text: string): boolean {
  return text.length >= 8 && /\d/.test(text) && /[a-z]/i.test(text) && !/^\/*[a-z\d]+([-./:][a-z\d]+)+$/.test(text)
}

/** Whether a value that could be part of a longer word or number is that here, as `require` is in `required`. */
export function isInsideWord(text: string, { start, end }: Match): boolean {
  if (end - start >= 20) return false
  const value = text.slice(start, end)
  if (looksRandom(value) || /[^\p{L}\p{N}]/u.test(value)) return false
  return /[\p{L}\p{N}]/u.test(text.charAt(start - 1) + text.charAt(end))
}

/** What stands for a value in text: itself, and the parts of it that a program may take out and show alone. */
function formsOf(value: string): string[] {
  const credentials = [...value.matchAll(CREDENTIAL)].map((match) => match.slice(1).join(''))
  // A form spells a space as `+`. A URL leaves `%` alone, so decoding one also decodes what the value had.
  return [value, ...credentials]
    .flatMap((each) => [each, each.replaceAll(' ', '+'), each.replace(/(%[\da-f]{2})+/gi, decodePercent)])
    .concat(value.split(DELIMITERS).filter(looksRandom))
}

export function decodePercent(escapes: string): string {
  return Buffer.from(escapes.replaceAll('%', ''), 'hex').toString()
}

export class SecretIndex {
  /** Characters of base64 held. */
  size: number = 0
  /** Each value, with whether it is never ignored. */
  readonly #added: Map<string, boolean> = new Map()
  readonly #pending: string[] = []
  readonly #values: string[] = []
  readonly #forms: Set<string> = new Set()
  /** The lengths of the forms that begin with each prefix. */
  readonly #lengths: Map<string, number[]> = new Map()
  /** The lengths of the forms that are shorter than a prefix. */
  readonly #shortLengths: Set<number> = new Set()
  readonly #ignored: RegExp | undefined
  #fragments: FragmentIndex | undefined

  /** @param ignored - Matches the values, and parts of values, that are not to be found. */
  constructor(ignored?: RegExp) {
    this.#ignored = ignored
  }

  /** @param isNeverIgnored - Whether it is to be found even if it is short or matches `ignored`. */
  add(base64: string, isNeverIgnored: boolean = false): void {
    if (this.#added.get(base64) || (this.#added.has(base64) && !isNeverIgnored)) return
    this.#added.set(base64, isNeverIgnored)
    this.#pending.push(base64)
    this.size += base64.length
  }

  find(text: string): Match[] {
    this.#index()
    const matches: Match[] = []
    const check = (start: number, end: number): void => {
      if (end <= text.length && this.#forms.has(text.slice(start, end)) && !isInsideWord(text, { start, end }))
        matches.push({ start, end })
    }
    for (let start = 0; start <= text.length - SHORTEST; start++)
      for (const length of this.#lengths.get(text.slice(start, start + SHORTEST)) ?? []) check(start, start + length)
    for (const length of this.#shortLengths)
      for (let start = 0; start < text.length; start++) check(start, start + length)
    return matches
  }

  /** @param reach - How many characters to search, from the newest value back. */
  hasFragment(fragment: string, reach: number): boolean {
    this.#index()
    if (reach === Infinity) return this.#hasFragmentAnywhere(fragment)
    for (let i = this.#values.length - 1; i >= 0 && reach > 0; i--) {
      const value = this.#values[i] ?? ''
      if (value.includes(fragment)) return true
      reach -= value.length
    }
    return false
  }

  /** A handler that parses each of its Secrets may log a parser's error for each. */
  #hasFragmentAnywhere(fragment: string): boolean {
    const fragments = (this.#fragments ??= new FragmentIndex())
    for (const value of this.#values.slice(fragments.count)) fragments.add(value)
    for (const value of fragments.candidates(fragment)) if (value.includes(fragment)) return true
    return false
  }

  #index(): void {
    for (const base64 of this.#pending.splice(0)) {
      const value = Buffer.from(base64, 'base64').toString().trim()
      if (value.length < SHORTEST) {
        if (value === '' || !this.#added.get(base64)) continue
        for (const form of [value, base64].filter(({ length }) => length < SHORTEST)) {
          this.#forms.add(form)
          this.#shortLengths.add(form.length)
        }
      }
      // Bytes that are not text can only be shown encoded, and would yield many parts that mean nothing.
      const forms = value.includes('\ufffd') ? [value] : formsOf(value)
      this.#values.push(value)
      const urlSafe = Buffer.from(base64, 'base64').toString('base64url')
      for (const form of [...forms, base64, base64.replace(/=+$/, ''), urlSafe]) {
        if (form.length < SHORTEST || (!this.#added.get(base64) && this.#ignored?.test(form))) continue
        this.#forms.add(form)
        const prefix = form.slice(0, SHORTEST)
        const lengths = this.#lengths.get(prefix) ?? []
        if (!lengths.includes(form.length)) this.#lengths.set(prefix, [...lengths, form.length])
      }
    }
  }
}
