import { expect, test } from 'vitest'
import { realClock } from '../resource/clock.ts'
import { leaseTimings } from './timing.ts'
import { LeaseView } from './view.ts'

const lease = (resourceVersion, holderIdentity) => ({
  metadata: { name: 'a', resourceVersion },
  spec: { holderIdentity },
})

async function viewAfter(...lists) {
  const list = async (take) => {
    const [version, ...leases] = lists.shift()
    leases.forEach(take)
    return version
  }
  const view = new LeaseView({
    clock: realClock,
    timings: leaseTimings(),
    closed: new AbortController().signal,
    names: { covers: () => true },
    errors: { succeeded() {} },
    transport: { list },
    changed() {},
  })
  while (lists.length > 0) await view.refresh()
  return view
}

test('sees a Lease come back at a lower version after a restore lost it', async () => {
  const view = await viewAfter(['900', lease('900', 'one')], ['50'])
  view.record(lease('51', 'two'))
  expect(view.get('a')).toMatchObject({ holder: 'two', deleted: false })
})

test('sees another holder at the same version after a restore', async () => {
  const view = await viewAfter(['60', lease('60', 'one')], ['60', lease('60', 'two')])
  expect(view.get('a').holder).toBe('two')
})
