import { type FieldChange, isQuiet, type Reason, type TimelineEntry, type Write } from '../wire.ts'
import { type Content, element, tag } from './dom.ts'
import { count, named, plural, span, status, type Tone } from './parts.ts'

const CAUSES: Readonly<Record<Reason['cause'], string>> = {
  start: 'First look by this replica',
  created: 'Created',
  changed: 'Changed',
  deleted: 'Deleted',
  retry: 'Retry',
  requeue: 'Requeue',
  resync: 'Resync',
  requested: 'Resumed, or asked to run now',
  external: 'Triggered from outside',
  served: 'An optional kind came or went',
}

const TONES: Readonly<Record<TimelineEntry['result'], Tone>> = {
  success: 'good',
  requeue: 'good',
  waiting: 'busy',
  error: 'bad',
  stalled: 'bad',
}

const ACTION_TONES: Readonly<Record<Write['action'], Tone>> = {
  created: 'good',
  updated: 'calm',
  reverted: 'flag',
  deleted: 'busy',
  opened: 'calm',
  failed: 'bad',
}

/** A longer diff starts folded. */
const SHORT_DIFF = 6

function cause({ cause, object }: Reason): Content {
  return object ? [named(object), ` ${cause}`] : CAUSES[cause]
}

function headline(triggers: readonly Reason[]): Content {
  // A change to the object itself says more than what else happened meanwhile.
  const first = triggers.find(({ object, fields }) => !object && fields) ?? triggers[0]
  const fields = first?.fields ?? []
  return [
    first && cause(first),
    fields.length > 0 && fields.slice(0, 2).map((path) => [' ', tag('code', path)]),
    (fields.length > 2 || triggers.length > 1) && tag('span.dim', ' and more'),
  ]
}

function change({ path, before, after }: FieldChange): HTMLElement {
  return tag(
    'li',
    tag('span.path', path),
    tag('span.values', before !== undefined && tag('del', before), after !== undefined && tag('ins', after)),
  )
}

function write(each: Write, index: number): HTMLElement {
  const { action, subresource, note, changes, more } = each
  const title = [
    tag(`span.pill.${ACTION_TONES[action]}`, action),
    named(each),
    subresource && ` ${subresource}`,
    changes.length > 0 && tag('span.dim', ` · ${plural(changes.length + more, 'field')}`),
    note && tag('span.dim', ` · ${note}`),
  ]
  if (changes.length === 0) return tag('p.write', title)
  return element(
    'details.write',
    { 'data-key': String(index), open: action !== 'created' && changes.length <= SHORT_DIFF },
    element('summary', { 'data-stop': true }, title),
    tag('ul.diff', changes.map(change), more > 0 && tag('li.dim', `and ${count(more)} more`)),
  )
}

function next({ result, nextIn, failures }: TimelineEntry): Content {
  const streak = failures > 1 ? ` ${count(failures)} tries in a row have not succeeded.` : ''
  if (nextIn !== undefined) return `${failures > 0 ? 'Retry' : 'Run again'} after ${span(nextIn)}.${streak}`
  return result === 'stalled' && 'No retry. It runs again when it, or something it uses, changes.'
}

function entry(each: TimelineEntry, open: boolean): HTMLElement {
  const { run, times, startedAt, duration, handler, result, message, triggers, writes, skipped } = each
  const field = (label: string, content: Content): Content => content && [tag('dt', label), tag('dd', content)]
  const written = writes.length + each.moreWrites
  const started = new Date(startedAt)
  return element(
    isQuiet(each) ? 'details.entry.quiet' : 'details.entry',
    { 'data-key': String(run - times), open },
    element(
      'summary',
      { 'data-stop': true },
      element('time', { title: started.toISOString() }, started.toTimeString().slice(0, 8)),
      status(TONES[result], result),
      tag(
        'span.why',
        times > 1 && tag('span.pill.calm', `${count(times)}×`),
        handler !== 'reconcile' && tag('span.pill.calm', handler),
        headline(triggers),
      ),
      tag(written > 0 ? 'span.number' : 'span.number.dim', written > 0 ? plural(written, 'write') : 'no writes'),
      tag('span.number.dim', span(duration)),
    ),
    tag(
      'dl',
      field(
        'Trigger',
        triggers.map((reason) =>
          tag(
            'p',
            cause(reason),
            reason.fields?.map((path) => [' ', tag('code', path)]),
          ),
        ),
      ),
      field(result === 'waiting' ? 'Waiting' : 'Error', message && tag(`p.said.${TONES[result]}`, message)),
      field(
        'Writes',
        written > 0 && [writes.map(write), each.moreWrites > 0 && tag('p.dim', `and ${count(each.moreWrites)} more`)],
      ),
      field(
        'Skipped',
        skipped.length > 0 &&
          tag(
            'p.dim',
            'Already as described: ',
            skipped.map(({ kind, name }) => `${kind} ${name}`).join(', '),
            each.moreSkipped > 0 && ` and ${count(each.moreSkipped)} more`,
          ),
      ),
      field('Next', next(each)),
    ),
  )
}

/** @param unfold - Whether to open the entry that says most. Later arrivals stay folded, or the page would jump. */
export function timeline(entries: readonly TimelineEntry[], runs: number, unfold: boolean): Content {
  const telling = entries.find((each) => !isQuiet(each)) ?? entries[0]
  const dropped = runs - entries.reduce((sum, { times }) => sum + times, 0)
  return [
    tag('label.hide', element('input', { type: 'checkbox' }), ' Only writes and errors'),
    entries.map((each) => entry(each, unfold && each === telling)),
    runs === 0 && tag('p.empty', 'This replica has not finished a run for it yet.'),
    dropped > 0 && tag('p.empty', `${plural(dropped, 'earlier run')} no longer kept.`),
  ]
}
