/** Says whether the page is live. One that is not says so above everything, and how old it is. */
import { find, patch, tag } from './dom.ts'
import { moment, status } from './parts.ts'

interface Freshness {
  readonly paused: boolean
  readonly reachable: boolean
  /** When what is on the screen was loaded. */
  readonly since?: number
}

export function showFreshness({ paused, reachable, since }: Freshness): void {
  const badge = !reachable ? status('bad', 'offline') : paused ? status('calm', 'paused') : status('good', 'live')
  patch(find('connection', HTMLElement), [badge])
  const age = since !== undefined && ` This is how things were at ${moment(since, Date.now())}.`
  const notice = reachable
    ? tag('p.banner.calm', tag('b', 'The page is paused.'), age)
    : tag('p.banner.bad', tag('b', 'Cannot reach the operator.'), age, ' Trying again.')
  patch(find('notice', HTMLElement), paused || !reachable ? [notice] : [])
  document.body.classList.toggle('stale', !reachable)
}
