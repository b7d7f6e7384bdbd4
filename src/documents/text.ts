/** Turns a file's bytes into text, and words the errors about files. They never quote a file, which may hold credentials. */
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import { ConfigError, messageOf } from '../resource/errors.ts'

export function errorAt(file: string, line: number, cause: string): ConfigError {
  return new ConfigError(`${file}:${line}: ${cause}`)
}

export function fileError(verb: 'read' | 'write', path: string, error: unknown): ConfigError {
  return new ConfigError(`Cannot ${verb} ${path}: ${messageOf(error)}.`, { cause: error })
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length
}

/** Reads UTF-8, or UTF-16 if a byte order mark says so, as kubectl does. The mark is left out. */
export function decode(bytes: Uint8Array, file: string): string {
  const encoding = getBOMEncoding(bytes) ?? 'utf-8'
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    const text = new TextDecoder(encoding).decode(bytes)
    const line = lineAt(text, text.indexOf('\uFFFD'))
    throw errorAt(file, line, `the text is not valid ${encoding.toUpperCase()}. Save the file as UTF-8.`)
  }
}
