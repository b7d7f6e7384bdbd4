/** A copy of the start of a text. V8 would keep the whole text alive behind a plain slice. */
export function clip(text: string, length: number): string {
  return text.length > length ? structuredClone(`${text.slice(0, length)}\u2026`) : text
}
