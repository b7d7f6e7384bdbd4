import { readFile } from 'node:fs/promises'
import { ConfigError } from '../../resource/errors.ts'

/** PEM text for one TLS connection. */
export interface Certificates {
  readonly ca?: string
  readonly cert?: string
  readonly key?: string
}

/** What a request presents to the server. */
export interface Identity extends Certificates {
  readonly headers: Readonly<Record<string, string | string[]>>
  /** Wall-clock time, so that a laptop's sleep counts. */
  readonly expires: number
}

/** How long a token or certificate from a file is used before the file is read again. */
export const FILE_LIFETIME = 60_000

/** Keeps an identity until it expires or is refused. However many requests wait, it is loaded once. */
export class Credentials {
  readonly #load: (signal: AbortSignal) => Promise<Identity>
  readonly #closed = new AbortController()
  #identity: Identity | undefined
  #loading: Promise<Identity> | undefined

  constructor(load: (signal: AbortSignal) => Promise<Identity>) {
    this.#load = load
  }

  get current(): Identity | undefined {
    return this.#identity && Date.now() < this.#identity.expires ? this.#identity : undefined
  }

  refresh(): Promise<Identity> {
    return (this.#loading ??= this.#load(this.#closed.signal)
      .then((identity) => (this.#identity = identity))
      .finally(() => (this.#loading = undefined)))
  }

  /** A late refusal of an older identity does not discard its successor. */
  refused(identity: Identity): void {
    if (this.#identity === identity) this.#identity = undefined
  }

  close(): void {
    this.#closed.abort()
  }
}

/**
 * Reads a file that may be rotated. Once it has been read, a missing or empty file
 * gives the last content, since a rotation need not be atomic.
 */
export function rotatingFile(path: string, what: string, fallback?: string): () => Promise<string> {
  let last = fallback
  return async () => {
    let problem = 'it is empty'
    try {
      last = (await readFile(path, 'utf8')).trim() || last
    } catch (error) {
      problem = fileProblem(error)
    }
    if (!last)
      throw new ConfigError(`Cannot read the ${what} ${path}: ${problem}. Correct the path or restore the file.`)
    return last
  }
}

export function fileProblem(error: unknown): string {
  const { code = 'unknown error' } = error as NodeJS.ErrnoException
  return { ENOENT: 'there is no such file', EACCES: 'permission denied', EISDIR: 'it is a directory' }[code] ?? code
}

/** The Authorization header for a token. */
export function bearer(token: string, source: string): string {
  if (!/^[\x20-\x7e]+$/.test(token.trim()))
    throw new ConfigError(`Cannot use the token from ${source}: it must be one line of printable ASCII.`)
  return `Bearer ${token.trim()}`
}
