export function find<T extends Element = HTMLElement>(selector: string, within: ParentNode = document): T {
  const element = within.querySelector<T>(selector)
  if (!element) throw new Error(`index.html has no ${selector}.`)
  return element
}

/** The only way that text reaches the page. Unchanged text is left alone, so that a selection in it survives. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text
}

/** Tells a screen reader what an action did. */
export function announce(text: string): void {
  find('#announcer').textContent = text
}
