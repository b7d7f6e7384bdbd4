import { type FieldChange, isQuiet, type Reason, type TimelineEntry, type Write } from '../wire.ts'
import { type Content, element, tag } from './dom.ts'
import { andMore, count, breakable, named, plural, span, status, timeOfDay, type Tone } from './parts.ts'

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

function trigger({ cause, object, by, fields = [], hasMoreFields }: Reason, most: number = fields.length): Content {
  return [
    object ? [named(object), ` ${cause}`] : by ? `Status written by controller ${by}` : CAUSES[cause],
    fields.slice(0, most).map((path) => [' ', tag('code', breakable(path))]),
    (hasMoreFields || fields.length > most) && tag('span.dim', ' and more fields'),
  ]
}

function headline({ triggers: [first, ...rest], moreTriggers }: TimelineEntry): Content {
  const more = rest.length + moreTriggers
  return [first && trigger(first, 2), more > 0 && tag('span.dim', ` · ${plural(more, 'more trigger')}`)]
}

function change({ path, before, after }: FieldChange): HTMLElement {
  return tag(
    'li',
    tag('span.path', breakable(path)),
    tag('span.values', before !== undefined && tag('del', before), after !== undefined && tag('ins', after)),
  )
}

/** Whether a write only keeps Setpoint's record or finalizer on the object. */
function isBookkeeping({ changes }: Write): boolean {
  return (
    changes.length > 0 && changes.every(({ path }) => /^metadata\.(finalizers|.*\.setpoint\.dev\/.*record)$/.test(path))
  )
}

function write(each: Write, index: number, all: readonly Write[]): HTMLElement {
  const { action, subresource, external, note, changes, more } = each
  const title = [
    tag(`span.pill.${ACTION_TONES[action]}`, action),
    named(each),
    subresource && ` ${subresource}`,
    isBookkeeping(each) && tag('span.dim', ' · bookkeeping'),
    external && tag('span.dim', ' · outside the cluster'),
    changes.length > 0 && tag('span.dim', ` · ${plural(changes.length + more, 'field')}`),
    note && tag('span.dim', ` · ${note}`),
  ]
  if (changes.length === 0) return tag('p.write', title)
  const isMain = action !== 'created' && !isBookkeeping(each) && (subresource !== 'status' || all.length === 1)
  return element(
    'details.write',
    { 'data-key': String(index), open: isMain && changes.length <= SHORT_DIFF },
    element('summary', { 'data-stop': true }, title),
    tag('ul.diff', changes.map(change), andMore('li', more)),
  )
}

function next({ result, nextIn, failures }: TimelineEntry): Content {
  const streak = failures > 1 ? ` ${count(failures)} tries in a row have not succeeded.` : ''
  if (nextIn !== undefined) return `${failures > 0 ? 'Retry' : 'Run again'} after ${span(nextIn)}.${streak}`
  return result === 'stalled' && 'No retry. It runs again when it, or something it uses, changes.'
}

function entry(each: TimelineEntry, open: boolean = false, isLatest: boolean = false): HTMLElement {
  const { run, times, startedAt, duration, handler, result, message, triggers, writes, skipped } = each
  const field = (label: string, content: Content): Content => content && [tag('dt', label), tag('dd', content)]
  const written = writes.length + each.moreWrites
  return element(
    `details.entry${isQuiet(each) ? '.quiet' : ''}${each.role === 'cause' ? '.cause' : ''}`,
    { 'data-key': String(run - times), 'data-latest': isLatest, open },
    element(
      'summary',
      { 'data-stop': true },
      element('time', { title: new Date(startedAt).toISOString() }, timeOfDay(startedAt)),
      status(TONES[result], result),
      tag(
        'span.why',
        times > 1 && tag('span.pill.calm', `${count(times)}×`),
        handler !== 'reconcile' && tag('span.pill.calm', handler),
        headline(each),
      ),
      tag(written > 0 ? 'span.number' : 'span.number.dim', written > 0 ? plural(written, 'write') : 'no writes'),
      tag('span.number.dim', span(duration)),
    ),
    tag(
      'dl',
      field('Trigger', [triggers.map((reason) => tag('p', trigger(reason))), andMore('p', each.moreTriggers)]),
      field(result === 'waiting' ? 'Waiting' : 'Error', message && tag(`p.said.${TONES[result]}`, message)),
      field('Writes', written > 0 && [writes.map(write), andMore('p', each.moreWrites)]),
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

function runsIn(entries: readonly TimelineEntry[]): number {
  return entries.reduce((sum, { times }) => sum + times, 0)
}

function targetsOf(writes: readonly Write[]): string {
  const objects = writes.filter((each) => each.subresource !== 'status' && !isBookkeeping(each))
  const [first, ...rest] = new Set(objects.map(({ kind, name }) => `${kind} ${name}`))
  if (!first) return writes.length === 0 ? 'nothing' : writes.some(isBookkeeping) ? 'no child' : 'only status'
  return rest.length > 0 ? `${first} and ${count(rest.length)} more` : first
}

/** The runs that only followed from the one above them, folded into a line that says what they wrote. */
function effects(entries: readonly TimelineEntry[], key: number): Content {
  const last = entries.at(-1)
  if (!last) return undefined
  const [runs, targets] = [plural(runsIn(entries), 'more run'), targetsOf(entries.flatMap(({ writes }) => writes))]
  return element(
    entries.every(isQuiet) ? 'details.effects.quiet' : 'details.effects',
    { 'data-key': `after ${key}` },
    element(
      'summary',
      { 'data-stop': true },
      `Then ${runs}, until ${timeOfDay(last.startedAt)}, which wrote ${targets}`,
    ),
    entries.map((each) => entry(each)),
  )
}

/** @param isNew - Whether the reader has just come. Of later arrivals only a cause unfolds, or the page would jump. */
export function timeline(entries: readonly TimelineEntry[], runs: number, isNew: boolean): Content {
  const groups: { lead: TimelineEntry; rest: TimelineEntry[] }[] = []
  for (const each of entries.toReversed()) {
    const group = each.role === 'effect' && groups[0]
    if (group) group.rest.push(each)
    else groups.unshift({ lead: each, rest: [] })
  }
  const leads = groups.map(({ lead }) => lead)
  const cause = leads.find((each) => each.role === 'cause' && !isQuiet(each))
  const telling = isNew ? (leads.find((each) => !isQuiet(each)) ?? leads[0]) : undefined
  const dropped = runs - runsIn(entries)
  return [
    tag('label.hide', element('input', { type: 'checkbox' }), ' Only writes and errors'),
    groups.map(({ lead, rest }) => [
      entry(lead, lead === cause || lead === telling, lead === cause),
      effects(rest, lead.run),
    ]),
    runs === 0 && tag('p.empty', 'This replica has not finished a run for it yet.'),
    dropped > 0 && tag('p.empty', `${plural(dropped, 'other run')} no longer kept.`),
  ]
}
