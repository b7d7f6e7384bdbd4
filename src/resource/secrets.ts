import { createHmac, randomBytes } from 'node:crypto'
import { fieldOf, isJsonObject } from './json.ts'
import type { AnyObject } from './object.ts'
import { isInsideWord, SecretIndex } from './secrets-index.ts'
import { findValues } from './secrets-search.ts'

export const MASK: string = '(masked)'

/** An operator remembers between one and two times this many characters of base64. */
const REMEMBERED = 256 * 1024
/** A larger value, such as a Helm release, would push all the others out. */
const LARGEST_REMEMBERED = 32 * 1024
/** Values such as `false` or `admin` are masked only in the work that read them, or one Secret would garble all. */
const PLAIN_WORD = /^([a-z]{1,8}|\d{1,5})$/
/** Under a key that ends so, even a plain word is a credential. A short ending must be a word, unlike that of `bypass`. */
const CREDENTIAL_KEYS = [
  /(passw(or)?d|passphrase|secret|token|apikey|(^|[^a-z])(pass|pwd|key|pin))$/i,
  /[a-z](Pass|Pwd|Key|Pin)$/,
]
/** That of a PIN. Anyone may make a Secret, and a password such as `a` would garble the messages of all objects. */
const SHORTEST_CREDENTIAL = 4

let maskKey: Buffer | undefined

export function isSecret(object: { readonly apiVersion?: string; readonly kind?: string }): boolean {
  return object.kind === 'Secret' && object.apiVersion === 'v1'
}

export function isCredentialKey(key: string): boolean {
  return CREDENTIAL_KEYS.some((each) => each.test(key))
}

function canBeCredential(base64: string): boolean {
  const value = Buffer.from(base64, 'base64').toString().trim()
  return value.length >= SHORTEST_CREDENTIAL && value !== 'true' && value !== 'false'
}

function valuesOf(object: object, field: string): [string, string][] {
  const values = fieldOf(object, field)
  return isJsonObject(values)
    ? Object.entries(values).flatMap(([key, value]): [string, string][] =>
        value == null ? [] : [[key, String(value as string)]],
      )
    : []
}

/** Keyed per process, so a diff shows that a value changed and nobody can guess at the value. */
function mask(value: string): string {
  maskKey ??= randomBytes(32)
  return `(masked ${createHmac('sha256', maskKey).update(value).digest('hex').slice(0, 6)})`
}

/** An object that is safe to show. Annotations go too, since kubectl keeps a Secret's values in one. */
export function maskSecret<T extends AnyObject>(object: T): T {
  if (!isSecret(object)) return object
  const masked = (owner: object, field: string): object => {
    const entries = valuesOf(owner, field).map(([key, value]) => [key, mask(value)])
    return entries.length > 0 ? { [field]: Object.fromEntries(entries) } : {}
  }
  const metadata = { ...object.metadata, ...masked(object.metadata, 'annotations') }
  return { ...object, metadata, ...masked(object, 'data'), ...masked(object, 'stringData') }
}

/** The keys of `data` and `stringData`, each with its value in base64. */
function encodedValuesOf(secret: object): [string, string][] {
  const plain = valuesOf(secret, 'stringData')
  const encoded = plain.map(([key, value]): [string, string] => [key, Buffer.from(value).toString('base64')])
  return [...valuesOf(secret, 'data'), ...encoded]
}

/**
 * Removes the values of Secrets from text. Every output of an operator passes through one.
 *
 * An operator has one masker, which remembers a bounded amount of the values seen most recently. Each reconcile and
 * each admission review takes its own from it with `about`, which forgets nothing while that work lasts.
 */
export class Masker {
  readonly #publicKeys: readonly string[]
  #operator: Masker | undefined
  readonly #subjects: object[] = []
  #shown: string | undefined
  readonly #shownValues: Map<string, boolean> = new Map()
  #current: SecretIndex | undefined
  #previous: SecretIndex | undefined
  #kept: SecretIndex | undefined

  /** @param publicKeys - Keys of Secrets whose values may be shown. */
  constructor(publicKeys: readonly string[] = []) {
    this.#publicKeys = publicKeys
  }

  /** A masker for one piece of work. It does not mask text that anyone who can read `subject` sees in it. */
  about(subject?: object): Masker {
    const masker = new Masker(this.#publicKeys)
    masker.#operator = this.#operator ?? this
    if (subject) masker.include(subject)
    return masker
  }

  /** Treats what one more object shows as public, and so does not mask it. */
  include(subject: object): void {
    this.#subjects.push(subject)
    this.#shown = undefined
    this.#shownValues.clear()
    this.see(subject)
  }

  /** Zero if there is nothing to mask. */
  get size(): number {
    return (
      (this.#current?.size ?? 0) + (this.#previous?.size ?? 0) + (this.#kept?.size ?? 0) + (this.#operator?.size ?? 0)
    )
  }

  /** Whether this piece of work has itself seen a Secret's value. */
  get hasSeenSecret(): boolean {
    return this.#current !== undefined
  }

  /** Learns the `data` and `stringData` of a Secret, or of the body of a write to one. */
  add(secret: object): void {
    for (const [key, value] of encodedValuesOf(secret)) {
      if (this.#publicKeys.includes(key)) continue
      if (this.#operator) (this.#current ??= new SecretIndex()).add(value)
      const isCredential = isCredentialKey(key) && canBeCredential(value)
      ;(this.#operator ?? this).#remember(value, isCredential)
    }
  }

  /**
   * Learns a value that is never forgotten, such as that of a secret setting.
   * @param isCredential - Whether it is masked however short it is.
   */
  keep(value: string, isCredential: boolean = true): void {
    ;(this.#kept ??= new SecretIndex()).add(Buffer.from(value).toString('base64'), isCredential)
  }

  /** Learns an object if it is a Secret, and returns it. */
  see<T extends object | undefined>(object: T): T {
    if (object && isSecret(object)) this.add(object)
    return object
  }

  mask(text: string): string {
    if (this.size === 0) return text
    const matches = findValues(text, this.#indexes(), (value) => this.#isShown(value))
    let [masked, done] = ['', -1]
    for (const { start, end } of matches.sort((a, b) => a.start - b.start)) {
      if (start > done) masked += text.slice(Math.max(done, 0), start) + MASK
      done = Math.max(done, end)
    }
    return masked + text.slice(Math.max(done, 0))
  }

  #remember(value: string, isCredential: boolean): void {
    if (value.length > LARGEST_REMEMBERED) return
    if (!this.#current || this.#current.size >= REMEMBERED)
      [this.#previous, this.#current] = [this.#current, new SecretIndex(PLAIN_WORD)]
    this.#current.add(value, isCredential)
  }

  #indexes(): SecretIndex[] {
    const own = [this.#current, this.#previous, this.#kept].filter((index) => index !== undefined)
    return this.#operator ? [...own, ...this.#operator.#indexes()] : own
  }

  #isShown(value: string): boolean {
    if (this.#subjects.length === 0) return false
    if (this.#shown === undefined) {
      this.#shown = this.#subjects.map(publicText).join('\n')
      // A shown value is usually a whole field, such as one of many users' names, and then needs no search.
      for (const line of this.#shown.split('\n')) this.#shownValues.set(line, true)
    }
    const isShown = this.#shownValues.get(value) ?? hasWord(this.#shown, value)
    this.#shownValues.set(value, isShown)
    return isShown
  }
}

function hasWord(text: string, word: string): boolean {
  for (let start = text.indexOf(word); start >= 0; start = text.indexOf(word, start + 1))
    if (!isInsideWord(text, { start, end: start + word.length })) return true
  return false
}

/** Removes the values of these Secrets from text. */
export function redact(text: string, secrets: Iterable<object>): string {
  const masker = new Masker().about()
  for (const secret of secrets) masker.add(secret)
  return masker.mask(text)
}

/** Leaves out status and annotations: a value that got into one of those by mistake must not count as public. */
function publicText(object: object): string {
  const stringsOf = (value: unknown): string[] =>
    typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsOf) : [String(value)]
  const metadata = ['name', 'namespace', 'labels'].map((field) => fieldOf(fieldOf(object, 'metadata'), field) ?? '')
  const content = isSecret(object) ? [] : Object.entries(object).filter(([key]) => !/^(metadata|status)$/.test(key))
  return stringsOf([metadata, content.map(([, value]: [string, unknown]) => value)]).join('\n')
}

/** Folds `stringData` into `data`, as the server does. Applied as it is, its fields could never be compared or removed. */
export function foldStringData(secret: object): object {
  const { stringData: _, ...rest } = secret as { stringData?: unknown }
  return valuesOf(secret, 'stringData').length > 0
    ? { ...rest, data: Object.fromEntries(encodedValuesOf(secret)) }
    : rest
}
