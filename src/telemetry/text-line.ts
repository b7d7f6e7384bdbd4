/** Formats a log record for a terminal. No text in it can start a line, move the cursor or reverse what follows. */

export type LogRecord = Readonly<Record<string, unknown>>

const LEVEL_COLOURS: ReadonlyMap<unknown, number> = new Map([
  ['debug', 90],
  ['info', 32],
  ['warn', 33],
  ['error', 31],
])
const DIM = 2
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu

export function textLine({ time, level, msg = '', ...fields }: LogRecord, colour: boolean): string {
  const paint = (code: number, text: string): string => (colour ? `\u001b[${code}m${text}\u001b[0m` : text)
  return [
    paint(DIM, new Date(plain(time)).toTimeString().slice(0, 8)),
    paint(LEVEL_COLOURS.get(level) ?? DIM, escape(plain(level)).toUpperCase().padEnd(5)),
    escape(plain(msg)),
    ...Object.entries(fields).map(([key, value]) => paint(DIM, `${word(key)}=`) + word(value)),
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
