/**
 * Who should hold each slot: members' shares differ by at most one, and as few slots move as that allows.
 *
 * Every replica works this out for itself. Carrying out part of the answer does not change the rest,
 * so replicas that see a hand-over at different stages still agree.
 *
 * @param holders - The present holder of each slot. One that is not a member counts as none.
 */
export function balance(holders: readonly (string | undefined)[], members: readonly string[]): (string | undefined)[] {
  const sorted = members.toSorted()
  const share = Math.floor(holders.length / sorted.length)
  const counts = new Map<string | undefined, number>()
  for (const holder of holders) counts.set(holder, (counts.get(holder) ?? 0) + 1)

  // The odd slots go first to those who would otherwise have to give one up.
  const hasMore = (member: string): boolean => (counts.get(member) ?? 0) > share
  const ranked = [...sorted.filter(hasMore), ...sorted.filter((member) => !hasMore(member))]
  const room = new Map(ranked.map((member, rank) => [member, share + (rank < holders.length % sorted.length ? 1 : 0)]))

  const kept = holders.map((holder) => {
    if (holder === undefined || !room.get(holder)) return undefined
    room.set(holder, (room.get(holder) ?? 0) - 1)
    return holder
  })
  const takers = sorted.flatMap((member) => Array<string>(room.get(member) ?? 0).fill(member))
  return kept.map((holder) => holder ?? takers.shift())
}
