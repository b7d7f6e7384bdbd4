/** The pieces that the views are made of. */
import type { ControllerKey, Flag, Named, Row } from '../wire.ts'
import { type Content, element, tag } from './dom.ts'

export type Tone = 'good' | 'busy' | 'bad' | 'flag' | 'calm'

const TONES: Readonly<Record<Row['state'] | 'flagged', Tone>> = {
  failing: 'bad',
  stalled: 'bad',
  'upgrade stuck': 'bad',
  flagged: 'flag',
  running: 'busy',
  waiting: 'busy',
  deleting: 'busy',
  'not ready': 'busy',
  upgrading: 'busy',
  'upgrade queued': 'calm',
  paused: 'calm',
  pending: 'calm',
  ready: 'good',
  elsewhere: 'calm',
  gone: 'calm',
}

/** Each tone has a shape too, so that colour is never the only sign. */
export function status(tone: Tone, ...content: Content[]): HTMLElement {
  return tag(`span.status.${tone}`, content)
}

export function stateBadge(state: keyof typeof TONES): HTMLElement {
  return status(TONES[state], state)
}

export function named({ kind, name }: Named): HTMLElement {
  return tag('span.named', tag('span.dim', kind), ' ', tag('b', name))
}

export function panel(title: string, ...content: Content[]): HTMLElement {
  return element('section.panel', { 'aria-label': title, 'data-key': title }, tag('h2', title), content)
}

/** Nothing is left out without a sign. */
export function andMore(name: 'p' | 'li', more: number): Content {
  return more > 0 && tag(`${name}.dim`, `and ${count(more)} more`)
}

/** Lets a long name without spaces, such as a field's path, break between its words. */
export function breakable(name: string): Content {
  return name.split(/(?<=[./_])/).map((part) => [part, tag('wbr')])
}

export function warning({ name, text, remedy, at }: Flag, now: number): HTMLElement {
  const title = tag('b', name === 'fight' ? 'Fight. ' : 'Hot loop. ')
  return tag(
    'p.banner.flag',
    title,
    text,
    ' ',
    tag('span.dim', `Last seen ${relative(at, now)}.`),
    tag('small', remedy),
  )
}

export function linkTo({ controller, key }: ControllerKey): string {
  return `#${new URLSearchParams({ controller, key }).toString()}`
}

export function count(number: number): string {
  return number.toLocaleString('en')
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? '' : 's'}`
}

export function span(milliseconds: number): string {
  if (milliseconds < 999.5) return `${Math.round(milliseconds)} ms`
  const seconds = milliseconds / 1000
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`
}

/** Such as `5 s ago` or `in 2 min`. */
export function relative(time: number, now: number): string {
  const distance = Math.round(Math.abs(time - now) / 1000) * 1000
  if (distance === 0) return time > now ? 'now' : 'just now'
  return time < now ? `${span(distance)} ago` : `in ${span(distance)}`
}

export function timeOfDay(time: number): string {
  return new Date(time).toTimeString().slice(0, 8)
}

/** Such as `10:49:45, 5 s ago`. */
export function moment(time: number, now: number): string {
  return `${timeOfDay(time)}, ${relative(Math.min(time, now), now)}`
}

export function nextRun({ nextAt }: Row, now: number): string | undefined {
  return nextAt === undefined ? undefined : relative(Math.max(nextAt, now + 1), now)
}
