import type { Branch, Child, Detail, Row, ShownCondition } from '../wire.ts'
import { type Content, element, tag } from './dom.ts'
import { andMore, linkTo, moment, named, nextRun, panel, plural, relative, stateBadge, warning } from './parts.ts'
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
        origin && [' ', tag('span.pill.calm', origin)],
      ),
      stateBadge(state),
      detail && tag('small', detail),
    ),
    branch(each),
  )
}

function branch({ children, more }: Branch): Content {
  return children.length + more > 0 && tag('ul.tree', children.map(child), andMore('li', more))
}

function condition({ type, status, reason, message }: ShownCondition): HTMLElement {
  return tag('li', tag('span', tag('b', type), ` ${status}`), tag('span.dim', reason), message && tag('small', message))
}

/** Each controller has its own children and reconciles, so the reader chooses one. */
function controllerChoice({ key, controller: chosen, controllers }: Row): Content {
  const links = controllers?.map(({ controller, state }) =>
    element(
      'a',
      { href: linkTo({ controller, key }), 'data-key': controller, 'aria-current': controller === chosen && 'true' },
      tag('b', controller),
      ' ',
      stateBadge(state),
    ),
  )
  return links && element('nav.filters.controllers', { 'aria-label': 'Controllers' }, links)
}

export function deletion({ row, departure, deletingSince, now }: Detail): HTMLElement | undefined {
  if (deletingSince) return tag('p.banner.busy', tag('b', 'Being deleted'), ` since ${moment(deletingSince, now)}.`)
  if (row.state !== 'gone') return undefined
  const title = departure?.isDeleted ? 'Deleted' : 'Deleted, or no longer watched by this replica,'
  const when = departure ? `at ${moment(departure.at, now)}` : 'some time ago'
  return tag('p.banner.bad', tag('b', title), ` ${when}. What follows is its history.`)
}

/** @param isNew - Whether the reader has just come here. */
export function objectView(detail: Detail, back: string, isNew: boolean): HTMLElement {
  const { row, now, conditions, finalizers, departure } = detail
  const { kind, key, controller, state, message, flags, runs, lastAt } = row
  const planned = nextRun(row, now)
  const facts = [
    `controller ${controller}`,
    plural(runs, 'run'),
    lastAt !== undefined && `last ${relative(lastAt, now)}`,
    planned && `next ${planned}`,
    departure && state !== 'gone' && `an earlier object of this name went ${relative(departure.at, now)}`,
    state === 'elsewhere' && 'this replica does not hold its Lease',
  ]
  const finalizerList = finalizers.map((name) => tag('li', name))
  return element(
    'div',
    { 'data-key': linkTo(row) },
    element('a.back', { href: back }, '← Objects'),
    tag('div.title', tag('h1', named({ kind, name: key })), stateBadge(state)),
    tag('p.dim', facts.filter(Boolean).join(' · ')),
    controllerChoice(row),
    tag(
      'div',
      flags.map((flag) => warning(flag, now)),
      message && tag('p.lead', message),
    ),
    tag(
      'div.columns.detail',
      tag(
        'div',
        panel('Children', branch(detail) || tag('p.dim', 'None.')),
        conditions.length > 0 &&
          panel('Conditions', tag('ul.facts', conditions.map(condition), andMore('li', detail.moreConditions))),
        finalizers.length > 0 && panel('Finalizers', tag('ul.facts', finalizerList)),
      ),
      panel('Reconciles', timeline(detail.timeline, runs, isNew)),
    ),
  )
}
