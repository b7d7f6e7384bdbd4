const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']
const DECIMAL: Readonly<Record<string, number>> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 }

/**
 * The number that a quantity such as `500m` or `1Gi` stands for, or `NaN` if it is not one.
 *
 * @example
 * ```ts
 * parseQuantity('500m') // 0.5
 * parseQuantity('1Gi') // 1073741824
 * ```
 */
export function parseQuantity(quantity: string | number): number {
  const [, digits, suffix = ''] =
    /^([-+]?(?:\d+\.?\d*|\.\d+))([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/.exec(`${quantity}`) ?? []
  if (BINARY.includes(suffix)) return Number(digits) * 1024 ** (BINARY.indexOf(suffix) + 1)
  return Number(suffix in DECIMAL ? `${digits}e${DECIMAL[suffix]}` : `${digits}${suffix}`)
}
