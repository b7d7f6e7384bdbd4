/** The only place that makes nodes. A string always becomes a text node, so nothing from a cluster is ever markup. */

export type Content = Node | string | false | undefined | readonly Content[]

type Attributes = Readonly<Record<string, string | boolean | undefined>>

function append(parent: Element, content: Content): void {
  if (!content) return
  if (typeof content === 'string' || content instanceof Node) parent.append(content)
  else for (const each of content) append(parent, each)
}

function build<T extends Element>(
  create: (tag: string) => T,
  selector: string,
  attributes: Attributes,
  content: Content,
): T {
  const [tag = '', ...classes] = selector.split('.')
  const made = create(tag)
  for (const [name, value] of Object.entries<Attributes[string]>({ class: classes.join(' '), ...attributes }))
    if (value) made.setAttribute(name, value === true ? '' : value)
  append(made, content)
  return made
}

/** @param selector - A tag and its classes, such as `td.number`. */
export function element(selector: string, attributes: Attributes, ...content: Content[]): HTMLElement {
  return build((tag) => document.createElement(tag), selector, attributes, content)
}

export function drawing(selector: string, attributes: Attributes, ...content: Content[]): SVGElement {
  return build((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag), selector, attributes, content)
}

export function find<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id)
  if (found instanceof type) return found
  throw new Error(`The page has no #${id}.`)
}

export function tag(selector: string, ...content: Content[]): HTMLElement {
  return element(selector, {}, content)
}

function identityOf(node: Node): string {
  return node instanceof HTMLElement ? `${node.nodeName} ${node.dataset['key'] ?? ''}` : node.nodeName
}

function update(old: Node, next: Node): void {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue
    return
  }
  // Whether a section is open is the reader's choice. One that was unfolded as the latest makes way, unless it is being read.
  const isSuperseded = old.hasAttribute('data-latest') && !next.hasAttribute('data-latest')
  if (isSuperseded && !old.matches(':hover, :focus-within')) old.removeAttribute('open')
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name)
    if (name === 'open' || value === old.getAttribute(name)) continue
    if (value === null) old.removeAttribute(name)
    else old.setAttribute(name, value)
  }
  patch(old, [...next.childNodes])
}

/** Changes `parent`'s children in place, matched by `data-key`, so that focus and selected text survive a refresh. */
export function patch(parent: Element, wanted: readonly Node[]): void {
  const spare = new Map<string, ChildNode[]>()
  for (const node of parent.childNodes) spare.set(identityOf(node), [...(spare.get(identityOf(node)) ?? []), node])
  const nodes = wanted.map((next) => {
    const old = spare.get(identityOf(next))?.shift()
    if (old) update(old, next)
    return old ?? next
  })
  for (const node of [...spare.values()].flat()) node.remove()
  let place = parent.firstChild
  for (const node of nodes)
    if (node === place) place = place.nextSibling
    else parent.insertBefore(node, place)
}
