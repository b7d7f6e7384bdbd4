/**
 * What an unquoted word means to kubectl and Helm. Their dialect is close to YAML 1.1, but has no
 * dates and no base 60, and also takes `1e3` and `0o17` as numbers.
 */

const words = new Map<string, boolean | number | null>([
  ...spellings(['y', 'yes', 'on', 'true'], true),
  ...spellings(['n', 'no', 'off', 'false'], false),
  ...spellings(['', '~', 'null'], null),
  ...['.inf', '.Inf', '.INF'].flatMap((word) => ['', '+', '-'].map((sign) => [sign + word, Infinity] as const)),
  ...['.nan', '.NaN', '.NAN'].map((word) => [word, NaN] as const),
])

function spellings<T>(lowerCase: string[], value: T): [string, T][] {
  return lowerCase
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value])
}

export function plainValue(text: string): string | number | boolean | null {
  const word = words.get(text)
  if (word !== undefined) return word
  if (/^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i.test(text)) return decimal(text.replaceAll('_', '')) ?? text
  if (!/^[-+\d]/.test(text)) return text
  const digits = text.replaceAll('_', '')
  return integer(digits) ?? decimal(digits) ?? text
}

function integer(text: string): number | undefined {
  const [, sign, digits] = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i.exec(text) ?? []
  if (digits === undefined) return undefined
  const size = BigInt(digits.replace(/^0(?=\d)/, '0o'))
  const largest = sign === '' ? 2n ** 64n - 1n : sign === '+' ? 2n ** 63n - 1n : 2n ** 63n
  return size > largest ? undefined : Number(sign === '-' ? -size : size)
}

function decimal(text: string): number | undefined {
  if (!/^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(text)) return undefined
  const value = Number(text)
  return Number.isFinite(value) ? value || 0 : undefined
}
