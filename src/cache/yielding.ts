import { setImmediate as nextTurn } from 'node:timers/promises'

const ITEMS_A_TURN = 2000

/**
 * Goes through a whole cache without holding up the event loop, on which the Leases depend.
 * The first items are visited before it returns, so a small collection is done at once.
 */
export async function forEachYielding<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let count = 0
  for (const item of items) {
    visit(item)
    if (++count % ITEMS_A_TURN === 0) await nextTurn()
  }
}
