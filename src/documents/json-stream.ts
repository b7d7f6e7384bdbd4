import { limits } from './limits.ts'
import { errorAt, tooDeep } from './text.ts'

/** One document of a file. */
export interface ParsedDocument {
  readonly value: unknown
  /** Where its content starts, counted from 1. */
  readonly line: number
}

/** Reads JSON values that follow each other, as `jq` prints them. Undefined if the text is anything else. */
export function parseJsonStream(text: string, file: string): ParsedDocument[] | undefined {
  const documents: ParsedDocument[] = []
  let start = { offset: 0, line: 1 }
  let depth = 0
  let line = 1
  let quoted = false
  for (let offset = 0; offset < text.length; offset++) {
    const char = text[offset]
    if (char === '\n') line++
    else if (quoted) {
      if (char === '\\') offset++
      else if (char === '"') quoted = false
    } else if (char === '{' || char === '[') {
      if (depth++ === 0) start = { offset, line }
      if (depth > limits.depth) throw errorAt(file, line, tooDeep)
    } else if (depth === 0) {
      if (char !== ' ' && char !== '\t') return undefined
    } else if (char === '"') quoted = true
    else if ((char === '}' || char === ']') && --depth === 0) {
      try {
        documents.push({ value: JSON.parse(text.slice(start.offset, offset + 1)), line: start.line })
      } catch {
        return undefined
      }
    }
  }
  return depth === 0 ? documents : undefined
}
