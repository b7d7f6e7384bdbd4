/** Reads a ResourceQuota's refusal, to tell whether deleting an object would make room for its replacement. */
import { isApiError } from '../client/errors.ts'
import { parseQuantity } from '../resource/quantity.ts'

interface Refusal {
  readonly quota: string
  readonly requested: ReadonlyMap<string, number>
  readonly used: ReadonlyMap<string, number>
  readonly limited: ReadonlyMap<string, number>
}

function amounts(text: string): Map<string, number> {
  const pairs = text.split(',').map((pair) => pair.split('='))
  return new Map(pairs.map(([resource = '', quantity = '']) => [resource, parseQuantity(quantity)]))
}

function refusalOf(error: unknown): Refusal | undefined {
  const message = isApiError(error, 403) ? (error.status.message ?? '') : ''
  const [, quota, requested = '', used = '', limited = ''] =
    /exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)/.exec(message) ?? []
  if (!quota) return undefined
  return { quota, requested: amounts(requested), used: amounts(used), limited: amounts(limited) }
}

export function isOverQuota(error: unknown): boolean {
  return refusalOf(error) !== undefined
}

/**
 * @param forNew - The server's refusal to create the replacement.
 * @param forOld - Its refusal to create a second copy of the old object, which says how much that one takes.
 */
export function fitsOnceFreed(forNew: unknown, forOld: unknown): boolean {
  const [wanted, freed] = [refusalOf(forNew), refusalOf(forOld)]
  if (!wanted || wanted.quota !== freed?.quota) return false
  return [...wanted.requested].every(([resource, amount]) => {
    const [used = Infinity, limit = 0] = [wanted.used.get(resource), wanted.limited.get(resource)]
    return used - (freed.requested.get(resource) ?? 0) + amount <= limit
  })
}
