/** Shows what the address's fragment names, and asks for it again each second while the page is visible. */
import type { Detail, Overview } from '../wire.ts'
import { element, patch, tag } from './dom.ts'
import { bindKeys } from './keys.ts'
import { listView } from './list-view.ts'
import { objectView } from './object-view.ts'
import { status, type Tone } from './parts.ts'

const INTERVAL = 1000
/** After a slow answer the page waits this many times as long, so that it never keeps a busy operator busier. */
const SLOWDOWN = 5
const TIMEOUT = 10_000

function find<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id)
  if (found instanceof type) return found
  throw new Error(`The page has no #${id}.`)
}

const view = find('view', HTMLElement)
const search = find('search', HTMLInputElement)
const pause = find('pause', HTMLButtonElement)

let paused = false
let timer: number | undefined
/** Counts requests, so that an answer that was overtaken is dropped. */
let asked = 0
/** The fragments of what is on the screen, and of the list to go back to. */
let shown: string | undefined
let list = '#'

function currentQuery(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1))
}

function showConnection(tone: Tone, text: string): void {
  patch(find('connection', HTMLElement), [status(tone, text)])
}

function show(content: HTMLElement, problems: readonly string[] = []): void {
  const focused = document.activeElement
  const banners = problems.slice(0, 3).map((problem) => tag('p.banner.bad', problem))
  patch(view, [element('div', { 'data-key': 'problems' }, banners), content])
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

function render(answer: Overview | Detail, query: URLSearchParams): void {
  const { operator, problems } = answer
  patch(find('home', HTMLElement), [tag('b', operator), tag('span.dim', ' inspector')])
  document.title = 'row' in answer ? `${answer.row.key} · ${operator}` : `${operator} inspector`
  if ('row' in answer) return show(objectView(answer, list, shown !== location.hash), problems)
  list = `#${query.toString()}`
  show(listView(answer, query), problems)
}

async function refresh(): Promise<void> {
  clearTimeout(timer)
  const [request, query, started] = [++asked, currentQuery(), performance.now()]
  try {
    const path = query.has('key') ? 'api/object' : 'api/objects'
    const response = await fetch(`${path}?${query.toString()}`, { signal: AbortSignal.timeout(TIMEOUT) })
    const text = await response.text()
    if (request !== asked) return
    if (response.ok) render(JSON.parse(text) as Overview | Detail, query)
    else show(tag('p.empty', text, element('a', { href: list }, 'Back to the objects')))
    showConnection(paused ? 'calm' : 'good', paused ? 'paused' : 'live')
  } catch {
    if (request !== asked) return
    showConnection('bad', 'cannot reach the operator')
  }
  const delay = Math.min(Math.max(INTERVAL, (performance.now() - started) * SLOWDOWN), TIMEOUT)
  if (!paused && !document.hidden) timer = setTimeout(() => void refresh(), delay)
}

function navigate(): void {
  search.value = currentQuery().get('q') ?? ''
  void refresh()
}

function togglePause(): void {
  paused = !paused
  pause.textContent = paused ? 'Resume' : 'Pause'
  if (!paused) return void refresh()
  clearTimeout(timer)
  asked++
  showConnection('calm', 'paused')
}

search.addEventListener('input', () => {
  const query = new URLSearchParams(list.slice(1))
  query.delete('page')
  if (search.value) query.set('q', search.value)
  else query.delete('q')
  history[currentQuery().has('key') ? 'pushState' : 'replaceState'](null, '', `#${query.toString()}`)
  // The server reads every object for a search, so not at each key.
  clearTimeout(timer)
  asked++
  timer = setTimeout(() => void refresh(), 80)
})
pause.addEventListener('click', togglePause)
addEventListener('hashchange', navigate)
document.addEventListener('visibilitychange', () => {
  if (!paused && !document.hidden) void refresh()
})
bindKeys({ search, togglePause, back: () => location.assign(currentQuery().has('key') ? list : '#') })
navigate()
