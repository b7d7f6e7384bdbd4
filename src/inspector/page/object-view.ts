import type { Branch, Child, Detail, Flag, ShownCondition } from '../wire.ts'
import { type Content, element, tag } from './dom.ts'
import { count, linkTo, named, nextRun, panel, plural, relative, stateBadge } from './parts.ts'
import { timeline } from './timeline.ts'

function child(each: Child): HTMLElement {
  const { kind, name, state, detail, origin, subject } = each
  return element(
    'li',
    { 'data-key': `${kind} ${name}` },
    tag(
      'div.node',
      tag(
        'span',
        subject ? element('a', { href: linkTo(subject), 'data-stop': true }, named(each)) : named(each),
        origin && origin !== 'applied' && [' ', tag('span.pill.calm', origin)],
      ),
      stateBadge(state),
      detail && tag('small', detail),
    ),
    branch(each),
  )
}

function branch({ children, more }: Branch): Content {
  const rest = more > 0 && tag('li.dim', `and ${count(more)} more`)
  return children.length + more > 0 && tag('ul.tree', children.map(child), rest)
}

function condition({ type, status, reason, message }: ShownCondition): HTMLElement {
  return tag('li', tag('span', tag('b', type), ` ${status}`), tag('span.dim', reason), message && tag('small', message))
}

function warning({ name, text, remedy }: Flag): HTMLElement {
  return tag('p.banner.flag', tag('b', name === 'fight' ? 'Fight. ' : 'Hot loop. '), text, tag('small', remedy))
}

/** @param isNew - Whether the reader has just come here. */
export function objectView(detail: Detail, back: string, isNew: boolean): HTMLElement {
  const { row, now, conditions, finalizers } = detail
  const { kind, key, controller, state, message, flags, runs, lastAt } = row
  const planned = nextRun(row, now)
  const facts = [
    `controller ${controller}`,
    plural(runs, 'run'),
    lastAt !== undefined && `last ${relative(lastAt, now)}`,
    planned && `next ${planned}`,
    state === 'elsewhere' && 'this replica does not hold its Lease',
  ]
  const finalizerList = finalizers.map((name) => tag('li', name))
  return element(
    'div',
    { 'data-key': linkTo(row) },
    element('a.back', { href: back }, '← Objects'),
    tag('div.title', tag('h1', named({ kind, name: key })), stateBadge(state)),
    tag('p.dim', facts.filter(Boolean).join(' · ')),
    tag('div', message && tag('p.lead', message), flags.map(warning)),
    tag(
      'div.columns.detail',
      tag(
        'div',
        panel('Children', branch(detail) || tag('p.dim', 'None.')),
        conditions.length > 0 && panel('Conditions', tag('ul.facts', conditions.map(condition))),
        finalizers.length > 0 && panel('Finalizers', tag('ul.facts', finalizerList)),
      ),
      panel('Reconciles', timeline(detail.timeline, runs, isNew)),
    ),
  )
}
