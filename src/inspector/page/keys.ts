export interface Shortcuts {
  readonly search: HTMLInputElement
  back(): void
  togglePause(): void
  toMetrics(): void
  toResults(): void
  openResult(): void
}

export function move(step: number): void {
  const stops = [...document.querySelectorAll<HTMLElement>('[data-stop]')].filter((stop) => stop.checkVisibility())
  const at = stops.findIndex((stop) => stop === document.activeElement)
  stops[at < 0 ? 0 : at + step]?.focus()
}

/** Everything is a link, a button or a disclosure, and so works by Tab and Enter. These keys are only quicker. */
export function bindKeys({ search, back, togglePause, toMetrics, toResults, openResult }: Shortcuts): void {
  const anywhere: Partial<Record<string, () => void>> = {
    '/': () => {
      search.focus()
      search.select()
    },
    j: () => move(1),
    k: () => move(-1),
    m: toMetrics,
    p: togglePause,
    Escape: back,
  }
  const onStop = { ...anywhere, ArrowDown: () => move(1), ArrowUp: () => move(-1) }
  const inSearch = { ArrowDown: toResults, Enter: openResult, Escape: back }
  addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return
    const focused = document.activeElement
    const actions: typeof anywhere = focused === search ? inSearch : focused?.matches('[data-stop]') ? onStop : anywhere
    const action = actions[event.key]
    if (!action) return
    event.preventDefault()
    action()
  })
}
