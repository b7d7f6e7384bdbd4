/** JSON in which integers beyond 2^53, which Kubernetes stores exactly, come out as they went in. */

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** A `JSON.stringify` that gives each integer that was rounded in parsing `source` its digits back. */
export function exactStringify(source: string): (value: unknown) => string {
  if (!/[:,[]\s*-?\d{16}/.test(source)) return (value) => JSON.stringify(value)
  const originals = new Map<number, Set<string>>()
  for (const [token] of source.matchAll(STRING_OR_NUMBER))
    if (/^-?\d{16,}$/.test(token)) originals.set(Number(token), (originals.get(Number(token)) ?? new Set()).add(token))
  return (value) =>
    JSON.stringify(value).replace(STRING_OR_NUMBER, (token) => {
      const [original = token, rival] = originals.get(Number(token)) ?? []
      if (rival) throw new RangeError(`JavaScript cannot tell the integers ${original} and ${rival} apart`)
      return original
    })
}
