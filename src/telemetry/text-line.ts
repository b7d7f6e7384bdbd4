/** Formats a log record for a terminal. No text in it can start a line, move the cursor or reverse what follows. */
import type { Writable } from 'node:stream'
import { styleText } from 'node:util'

export type LogRecord = Readonly<Record<string, unknown>>

type Style = 'gray' | 'green' | 'yellow' | 'red' | 'dim'

const LEVEL_COLOURS: ReadonlyMap<unknown, Style> = new Map<unknown, Style>([
  ['debug', 'gray'],
  ['info', 'green'],
  ['warn', 'yellow'],
  ['error', 'red'],
])
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu

export function textLine({ time, level, msg = '', ...fields }: LogRecord, stream: Writable): string {
  const paint = (style: Style, text: string): string => styleText(style, text, { stream })
  return [
    paint('dim', new Date(plain(time)).toTimeString().slice(0, 8)),
    paint(LEVEL_COLOURS.get(level) ?? 'dim', escape(plain(level)).toUpperCase().padEnd(5)),
    escape(plain(msg)),
    ...Object.entries(fields).map(([key, value]) => paint('dim', `${word(key)}=`) + word(value)),
  ].join(' ')
}

function plain(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value)
}

function word(value: unknown): string {
  return escape(typeof value === 'string' && /^[^\s"=]+$/.test(value) ? value : JSON.stringify(value))
}

function escape(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}
