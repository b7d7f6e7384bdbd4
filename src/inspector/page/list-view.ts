import { type Lease, type Overview, type Queue, type Row, STATES, type Upgrade, type Watch } from '../wire.ts'
import { type Content, element, tag } from './dom.ts'
import { andMore, count, breakable, linkTo, nextRun, panel, relative, stateBadge, status, type Tone } from './parts.ts'

const WATCH_TONES: Readonly<Record<Watch['health'], Tone>> = {
  live: 'good',
  listing: 'busy',
  down: 'bad',
  'not served': 'calm',
}

/** A link to this list with one parameter changed. */
function varied(query: URLSearchParams, name: 'state' | 'page', value: string): string {
  const next = new URLSearchParams(query)
  next.delete('page')
  if (value) next.set(name, value)
  else next.delete(name)
  return `#${next.toString()}`
}

function filters({ counts }: Overview, query: URLSearchParams): HTMLElement {
  const chosen = query.get('state') ?? ''
  const filter = (state: string, label: Content, number: number): HTMLElement =>
    element(
      'a',
      { href: varied(query, 'state', state), 'data-key': state, 'aria-current': state === chosen && 'true' },
      [label, ' ', tag('b', count(number))],
    )
  const all = STATES.reduce((sum, state) => sum + (counts[state] ?? 0), 0)
  const [first, second, ...rest] = STATES
  const groups = [first, second, 'flagged' as const, ...rest].filter((state) => counts[state] || state === chosen)
  return element(
    'nav.filters',
    { 'aria-label': 'States' },
    filter('', 'all', all),
    groups.map((state) => filter(state, stateBadge(state), counts[state] ?? 0)),
  )
}

function tableRow(row: Row, { now, queues }: Overview): HTMLElement {
  const { controller, key, kind, state, message, flags, runs, lastAt, controllers } = row
  const nameStart = key.indexOf('/') + 1
  const by = !controllers && queues.length > 1 && controller !== kind.toLowerCase() && ` (${controller})`
  const [flag] = flags
  const figure = (label: string, text?: string | false): HTMLElement =>
    element('td.number', { 'data-label': text && label }, text)
  return element(
    'tr',
    { 'data-key': `${controller} ${key}` },
    tag('td', stateBadge(state)),
    tag(
      'td.object',
      tag('span', kind, by, ' '),
      element(
        'a',
        { href: linkTo(row), 'data-stop': true },
        tag('span.dim', key.slice(0, nameStart)),
        tag('b', key.slice(nameStart)),
      ),
      controllers &&
        tag('small', 'controllers ', controllers.map((each) => `${each.controller}: ${each.state}`).join(' · ')),
    ),
    tag(
      'td.message',
      flag && tag('p', tag('span.pill.flag', flag.name), flag.text, ' ', flag.remedy),
      andMore('p', flags.length - 1),
      // That all is well would only distract from the flag.
      message && !(flag && state === 'ready') && tag('p', message),
    ),
    figure('runs', count(runs)),
    figure('last', lastAt !== undefined && relative(lastAt, now)),
    figure('next', nextRun(row, now)),
  )
}

function table(overview: Overview): HTMLElement {
  const { rows, total } = overview
  if (total === 0) return tag('p.empty', 'No objects yet. Apply one, and it appears here.')
  if (rows.length === 0) return tag('p.empty', 'No object matches. ', element('a', { href: '#' }, 'Show all'))
  const titles = [
    ['State', 'Object', 'Message'].map((title) => tag('th', title)),
    ['Runs', 'Last', 'Next'].map((title) => tag('th.number', title)),
  ]
  const body = rows.map((row) => tableRow(row, overview))
  return tag('table.objects', tag('thead', tag('tr', titles)), tag('tbody', body))
}

function pager({ offset, pageSize, matches, rows }: Overview, query: URLSearchParams): Content {
  if (matches <= pageSize) return undefined
  const page = offset / pageSize + 1
  const turn = (label: string, to: number): HTMLElement =>
    element('a', { href: varied(query, 'page', String(to)), 'data-key': label, 'data-stop': true }, label)
  return element(
    'nav.pager',
    { 'aria-label': 'Pages' },
    tag('span.dim', `${count(offset + 1)}–${count(offset + rows.length)} of ${count(matches)}`),
    page > 1 && turn('Previous', page - 1),
    offset + pageSize < matches && turn('Next', page + 1),
  )
}

function fact(name: Content, value: Content, note?: Content): HTMLElement {
  return tag('li', tag('span', name), tag('span.dim', value), note && tag('small', note))
}

function queueFact({ name, depth, running, workers }: Queue): HTMLElement {
  return fact(name, `${count(depth)} queued · ${running}/${workers} busy`)
}

function upgradeFact({ controller, concurrency, rolling, queued, stuck }: Upgrade): HTMLElement {
  const halted = stuck && [
    'Halted until ',
    element('a', { href: linkTo({ controller, key: stuck }) }, stuck),
    ' is ready or paused.',
  ]
  const turns = `${count(rolling)}/${count(concurrency)} rolling · ${count(queued)} queued`
  return fact([status(stuck ? 'bad' : 'busy'), controller], turns, halted)
}

function watchFact({ resource, scope, objects, health, problem }: Watch): HTMLElement {
  const label = element('span.resource', { title: scope }, status(WATCH_TONES[health]), breakable(resource))
  return fact(label, health === 'live' ? count(objects) : health, problem)
}

function leaseFact({ name, holder, mine }: Lease): HTMLElement {
  const tone = mine ? 'good' : holder ? 'calm' : 'busy'
  return fact(
    [status(tone), breakable(name)],
    undefined,
    holder ? `${mine ? 'This replica: ' : ''}${holder}` : 'Nobody holds it.',
  )
}

export function listView(overview: Overview, query: URLSearchParams): HTMLElement {
  const { upgrades, queues, leases } = overview
  const watches = overview.watches.toSorted((a, b) => Number(b.health === 'down') - Number(a.health === 'down'))
  return tag(
    'div.columns.list',
    tag('div', filters(overview, query), tag('div.panel', table(overview), pager(overview, query))),
    tag(
      'aside',
      upgrades.length > 0 && panel('Upgrades', tag('ul.facts', upgrades.map(upgradeFact))),
      panel('Queues', tag('ul.facts', queues.map(queueFact))),
      panel(
        'Leases',
        leases.length > 0
          ? tag('ul.facts', leases.map(leaseFact))
          : tag('p.dim', 'None. This replica works on every object.'),
      ),
      panel('Watches', tag('ul.facts', watches.map(watchFact))),
    ),
  )
}
