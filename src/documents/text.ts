import { ConfigError } from '../resource/errors.ts'
import { limits } from './limits.ts'

/** An error at a line of a file. `cause` never quotes the file, which may hold credentials. */
export function errorAt(file: string, line: number, cause: string): ConfigError {
  return new ConfigError(`${file}:${line}: ${cause}`)
}

export function tooLarge(file: string): ConfigError {
  return new ConfigError(`${file} is larger than the limit of ${limits.bytes / 1024 / 1024} MiB. Split it.`)
}

export const tooDeep: string = `the document is nested more than ${limits.depth} levels deep, which is the limit.`

export function lineAt(text: string, offset: number): number {
  let line = 1
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++
  return line
}

/** The text of a file in UTF-8 or UTF-16, with `\n` line ends and no byte order marks. */
export function decode(content: Uint8Array | string, file: string): string {
  if (content.length > limits.bytes) throw tooLarge(file)
  const raw = typeof content === 'string' ? content : decodeBytes(content, file)
  // Joining files with `cat` leaves a mark at the start of each.
  const text = raw.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '')
  const control = text.search(/[^\t\n -\uFFFF]/)
  if (control !== -1) {
    throw errorAt(file, lineAt(text, control), 'found a control character. Is this a YAML or JSON file?')
  }
  return text
}

function decodeBytes(bytes: Uint8Array, file: string): string {
  const encoding = encodingOf(bytes)
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    const text = new TextDecoder(encoding).decode(bytes)
    const line = lineAt(text, text.indexOf('\uFFFD'))
    throw errorAt(file, line, `the text is not valid ${encoding.toUpperCase()}. Save the file as UTF-8.`)
  }
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le'
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be'
  return 'utf-8'
}
