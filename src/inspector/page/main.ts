/** Shows what the address's fragment names, and asks for it again each second while the page is visible. */
import type { Detail, Metrics, Overview } from '../wire.ts'
import { element, find, patch, tag } from './dom.ts'
import { showFreshness } from './freshness.ts'
import { bindKeys, move } from './keys.ts'
import { listView } from './list-view.ts'
import { metricsView } from './metrics-view.ts'
import { deletion, objectView } from './object-view.ts'
import { andMore, linkTo } from './parts.ts'

type Answer = Overview | Detail | Metrics

const INTERVAL = 1000
/** After a slow answer the page waits this many times as long, so that it never keeps a busy operator busier. */
const SLOWDOWN = 5
const TIMEOUT = 10_000
const TYPING_PAUSE = 80
const MOST_PROBLEMS = 3

const view = find('view', HTMLElement)
const search = find('search', HTMLInputElement)
const pause = find('pause', HTMLButtonElement)

let paused = false
let reachable = true
let timer: number | undefined
/** Counts requests, so that an answer that was overtaken is dropped. */
let asked = 0
/** The fragments of what is on the screen, and of the list to go back to. */
let shown: string | undefined
let list = '#'
/** The last answer, which a page that cannot ask goes on showing. */
let latest: { readonly answer: Answer; readonly hash: string; readonly at: number } | undefined

function currentQuery(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1))
}

function pathOf(query: URLSearchParams): string {
  return query.has('key') ? 'object' : query.has('metrics') ? 'metrics' : 'objects'
}

function updateFreshness(): void {
  showFreshness({ paused, reachable, since: latest?.hash === location.hash ? latest.at : undefined })
}

/** @param notice - Goes in the header, where it is seen however far the page is scrolled. */
function show(content: HTMLElement, problems: readonly string[] = [], notice?: HTMLElement): void {
  const focused = document.activeElement
  const banners = problems.slice(0, MOST_PROBLEMS).map((problem) => tag('p.banner.bad', problem))
  const more = andMore('p', problems.length - MOST_PROBLEMS)
  patch(view, [element('div', { 'data-key': 'problems' }, banners, more), content])
  patch(find('deletion', HTMLElement), notice ? [notice] : [])
  const isMetrics = pathOf(currentQuery()) === 'metrics'
  find('objects-tab', HTMLElement).ariaCurrent = isMetrics ? null : 'page'
  find('metrics-tab', HTMLElement).ariaCurrent = isMetrics ? 'page' : null
  const left = shown
  shown = location.hash
  // A row that moves loses the focus.
  if (focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true })
  if (left === undefined || left === shown || focused === search) return
  scrollTo(0, 0)
  const origin = [...view.querySelectorAll<HTMLAnchorElement>('tbody a')].find(({ hash }) => hash === left)
  if (origin) origin.focus()
  else if (!focused?.isConnected) view.focus({ preventScroll: true })
}

function showNothing(why: string): void {
  show(tag('p.empty', why, ' ', element('a', { href: list }, 'Back to the objects')))
}

function render(answer: Answer, query: URLSearchParams): void {
  const { operator, problems } = answer
  patch(find('home', HTMLElement), [tag('b', operator), tag('span.dim', ' inspector')])
  document.title = 'row' in answer ? `${answer.row.key} · ${operator}` : `${operator} inspector`
  if ('row' in answer) return show(objectView(answer, list, shown !== location.hash), problems, deletion(answer))
  if ('engine' in answer) return show(metricsView(answer), problems)
  list = `#${query.toString()}`
  show(listView(answer, query), problems)
}

/** @returns The answer that is now on the screen, unless this request was overtaken. */
async function refresh(): Promise<Answer | undefined> {
  clearTimeout(timer)
  const [request, query, { hash }, started] = [++asked, currentQuery(), location, performance.now()]
  // A paused page still asks whether the operator is there.
  const onlyChecks = paused && latest?.hash === hash
  const reply = await fetch(`api/${onlyChecks ? 'health' : pathOf(query)}?${query.toString()}`, {
    signal: AbortSignal.timeout(TIMEOUT),
  })
    .then(async (response) => ({ ok: response.ok, text: await response.text() }))
    .catch(() => undefined)
  if (request !== asked || hash !== location.hash) return undefined
  const delay = Math.min(Math.max(INTERVAL, (performance.now() - started) * SLOWDOWN), TIMEOUT)
  if (!document.hidden) timer = setTimeout(() => void refresh(), reply ? delay : INTERVAL)

  reachable = reply !== undefined
  const answer = reply?.ok && !onlyChecks ? (JSON.parse(reply.text) as Answer) : undefined
  if (answer) latest = { answer, hash, at: Date.now() }
  if (reply && !reply.ok) showNothing(reply.text)
  else if (latest?.hash !== hash) showNothing('This view has not been loaded.')
  else if (answer || shown !== hash) render(latest.answer, query)
  updateFreshness()
  return latest?.hash === hash ? latest.answer : undefined
}

function navigate(): void {
  search.value = currentQuery().get('q') ?? ''
  void refresh()
}

function togglePause(): void {
  paused = !paused
  pause.textContent = paused ? 'Resume' : 'Pause'
  updateFreshness()
  void refresh()
}

/** A search looks at every object, whichever state was chosen before. */
function searchFor(text: string): void {
  const hash = `#${new URLSearchParams(text ? { q: text } : {}).toString()}`
  history[pathOf(currentQuery()) === 'objects' ? 'replaceState' : 'pushState'](null, '', hash)
  // The server reads every object for a search, so not at each key.
  clearTimeout(timer)
  timer = setTimeout(() => void refresh(), TYPING_PAUSE)
}

/** Asks first, since the rows on the screen may be those of an earlier search. */
async function openResult(): Promise<void> {
  const answer = await refresh()
  const text = search.value.trim().toLowerCase()
  const rows = answer && 'rows' in answer && text ? answer.rows : []
  const row = rows.find(({ key }) => key === text || key.endsWith(`/${text}`)) ?? rows[0]
  if (!row) return
  view.focus({ preventScroll: true })
  location.assign(linkTo(row))
}

function back(): void {
  const isSearching = document.activeElement === search
  if (isSearching && !search.value) search.blur()
  location.assign(isSearching || pathOf(currentQuery()) === 'objects' ? '#' : list)
}

search.addEventListener('input', () => searchFor(search.value))
pause.addEventListener('click', togglePause)
addEventListener('hashchange', navigate)
document.addEventListener('visibilitychange', () => {
  if (!document.hidden) void refresh()
})
bindKeys({
  search,
  back,
  togglePause,
  openResult: () => void openResult(),
  toResults: () => void refresh().then(() => move(1)),
  toMetrics: () => location.assign('#metrics'),
})
navigate()
