/** Turns the changes that a controller's caches see into the keys of the objects to reconcile. */
import type { Change } from '../../cache/object-store.ts'
import type { Priority } from '../../queue/work-queue.ts'
import { changedFields } from '../../resource/json.ts'
import { messageOf } from '../../resource/errors.ts'
import { isKeptField } from '../../resource/kept-annotation.ts'
import { type Kind, sameKind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey, parseKey } from '../../resource/object.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { maskerOf } from '../../telemetry/masked-logger.ts'
import { type Marks, withoutMarks } from '../api/marks.ts'
import { isPaused, requestsRun } from '../api/pause.ts'
import { ownRecord } from '../api/record.ts'
import type { Trigger } from '../api/report.ts'
import type { Query } from '../api/uses.ts'
import type { EchoFilter, Writer } from './echo-filter.ts'
import type { ParentTracker } from './parent-tracker.ts'
import { type ReadTracker, UNCACHED } from './read-tracker.ts'
import { select, type Source, type Sources } from './sources.ts'
import type { StatusRelay } from './status-relay.ts'
import { hasLostMarks } from './target.ts'

/** The controller's queue, as event handlers see it. */
export interface Enqueuer {
  enqueue(key: string, trigger: Trigger, priority: Priority): void
  enqueueAll(trigger: Trigger): void
  /** Keeps the controller from counting as idle while `work` may still enqueue something. */
  track(work: Promise<void>): void
}

interface Dependencies {
  readonly marks: Marks
  readonly reads: ReadTracker
  readonly echoes: EchoFilter
  /** Absent for a watcher, whose callbacks are for other people's changes. */
  readonly relay?: StatusRelay
  readonly tracker: ParentTracker
  readonly log: Logger
  /** Whether triggers name the fields that changed. That costs a comparison, and only reports show it. */
  readonly namesFields: boolean
}

const MOST_TRIGGERS = 8
const MOST_FIELDS = 16
const START: Trigger = { cause: 'start' }

/** Folds repeats together. Only triggers about other objects are ever dropped. */
export function mergeTriggers(triggers: readonly Trigger[], next: Trigger): readonly Trigger[] {
  const { object: about, fields } = next
  const same = triggers.find((each) => isRepeat(each, next))
  if (!same) return about && triggers.length >= MOST_TRIGGERS ? triggers : [...triggers, next]
  if (!fields) return triggers
  const all = [...new Set([...(same.fields ?? []), ...fields])]
  return triggers.with(triggers.indexOf(same), { ...next, ...same, ...firstFields(all) })
}

/** As `mergeTriggers`, and counts what that drops, so that a report can say so. */
export function mergeAndCountTriggers(triggers: readonly Trigger[], next: Trigger): readonly Trigger[] {
  const [merged, last] = [mergeTriggers(triggers, next), triggers.at(-1)]
  if (merged !== triggers || !last || triggers.some((each) => isRepeat(each, next))) return merged
  return triggers.with(-1, { ...last, omitted: (last.omitted ?? 0) + 1 })
}

function isRepeat({ cause, object, by }: Trigger, next: Trigger): boolean {
  return (
    cause === next.cause &&
    by === next.by &&
    object?.kind === next.object?.kind &&
    object?.name === next.object?.name &&
    object?.namespace === next.object?.namespace
  )
}

function firstFields(all: readonly string[]): Pick<Trigger, 'fields' | 'hasMoreFields'> {
  return all.length > MOST_FIELDS ? { fields: all.slice(0, MOST_FIELDS), hasMoreFields: true } : { fields: all }
}

export function addEventHandlers(
  { parents, held, watched, owned }: Sources,
  queue: Enqueuer,
  { marks, reads, echoes, relay, tracker, log, namesFields }: Dependencies,
): void {
  const { kind } = parents.view
  const triggerOf = ({ old, current }: Change): Trigger => {
    if (!old || !current) return { cause: current ? 'created' : 'deleted' }
    return namesFields ? { cause: 'changed', ...firstFields(changedFields(old, current)) } : { cause: 'changed' }
  }

  const relayStatus = (change: Change, { controller, uid, round }: Writer): void => {
    const { key, old, current } = change
    if (!relay || (controller === marks.names[0] && uid === current?.metadata.uid)) return
    const fields = changedFields(old, current).filter((field) => /^status\b(?!\.operatorStates)/.test(field))
    if (fields.length > 0 && passes(change, parents, log))
      relay.wake(key, { cause: 'changed', by: controller, round: round + 1, ...firstFields(fields) })
  }

  // A change to one of the controller's own objects enqueues that object, unless it is the echo of a write for it.
  parents.view.onChange((change, initial) => {
    const { key, old, current } = change
    tracker.observe(change, parents.view.mayBeStale((current ?? old)?.metadata.namespace))
    if (initial) return queue.enqueue(key, START, 'background')
    const enqueue = (): void => {
      if (old && current && requestsRun(old, current)) queue.enqueue(key, { cause: 'requested' }, 'edited')
      if (old && current && onlyBookkeepingDiffers(old, current, marks)) return
      if (isVital(change, marks) || passes(change, parents, log)) queue.enqueue(key, triggerOf(change), 'edited')
    }
    const echo = old && current && echoes.writerOf(old, current)
    if (echo) queue.track(echo.then((writer) => (writer ? relayStatus(change, writer) : enqueue())))
    else enqueue()
  })
  held?.onChange((change) => {
    if (tracker.observeHeld(change, held.mayBeStale(parseKey(change.key).namespace)))
      queue.enqueue(change.key, triggerOf(change), 'edited')
  })

  // A change to any other object enqueues those that have read it, and those that `related` names.
  const follow = (
    source: Pick<Source, 'view' | 'triggerOn'>,
    related: (object: AnyObject) => Iterable<string>,
  ): void => {
    const { view } = source
    view.onServed(() => queue.enqueueAll({ cause: 'served' }))
    view.onPassed((passed, isDeleted) => {
      for (const key of reads.readersOf(view.kind, passed ?? UNCACHED, [])) {
        const object = passed === undefined ? undefined : { kind: view.kind, ...parseKey(passed) }
        if (!object) queue.enqueue(key, { cause: 'resync' }, 'background')
        else queue.enqueue(key, { cause: isDeleted ? 'deleted' : 'changed', object, isUncached: true }, 'fresh')
      }
    })
    view.onChange((change, initial) => {
      // Every object is reconciled anyway once the caches have synced.
      if (initial || !passes(change, source, log)) return
      const states = [change.old, change.current].filter((each) => each !== undefined)
      const keys = new Set([
        ...reads.readersOf(view.kind, change.key, states),
        ...states.flatMap((each) => [...related(each)]),
      ])
      if (sameKind(view.kind, kind)) keys.delete(change.key)
      if (keys.size === 0) return
      const trigger = { ...triggerOf(change), object: { kind: view.kind, ...parseKey(change.key) } }
      for (const key of keys) if (parents.view.get(parseKey(key))) queue.enqueue(key, trigger, 'fresh')
    })
  }
  follow({ view: parents.view }, () => [])
  for (const source of watched) follow(source, (object) => mapped(object, source.map, parents, log))
  owned.onOpen = (view) => follow({ view }, (child) => [...owned.byParent(child), ...ownerOf(child, kind)])
  for (const view of owned.views) owned.onOpen(view)
}

/** Whether the engine itself must see a change to a parent, whatever `triggerOn` says. */
function isVital({ old, current }: Change, marks: Marks): boolean {
  if (!old || !current || current.metadata.deletionTimestamp || hasLostMarks(old, current, marks)) return true
  return old.metadata.generation !== current.metadata.generation || isPaused(old) !== isPaused(current)
}

/** A predicate that throws lets the change through, since a needless run is better than a missed one. */
function passes({ old, current }: Change, { triggerOn }: Pick<Source, 'triggerOn'>, log: Logger): boolean {
  if (!triggerOn || !old || !current || old.metadata.uid !== current.metadata.uid) return true
  try {
    return triggerOn(withoutMarks(old), withoutMarks(current))
  } catch (error) {
    const cause = maskerOf(log).about(current).mask(messageOf(error))
    log.error(`"triggerOn" threw for ${current.kind} ${formatKey(current.metadata)}: ${cause}`)
    return true
  }
}

/** Two operators or installs that each keep a record on one object would otherwise wake each other for ever. */
function onlyBookkeepingDiffers(old: AnyObject, current: AnyObject, marks: Marks): boolean {
  const [before, after] = [old, current].map(({ metadata }) => metadata.annotations?.[marks.record])
  if (before === after && old.metadata.generation !== current.metadata.generation) return false
  if (hasLostMarks(old, current, marks)) return false
  const record = before !== after && ownRecord(current, marks) && `metadata.annotations.${marks.record}`
  const fields = changedFields(old, current)
  const isBookkeeping = (field: string): boolean =>
    field === record || field.startsWith('status.operatorStates') || isKeptField(field)
  return fields.length > 0 && fields.every(isBookkeeping)
}

/** The parent by owner reference, for a child whose annotation is gone or that another operator made. */
function ownerOf({ metadata }: AnyObject, kind: Kind): string[] {
  const owner = metadata.ownerReferences?.find((each) => each.controller && each.kind === kind.kind)
  const namespace = kind.scope === 'Cluster' ? undefined : metadata.namespace
  return owner ? [formatKey({ name: owner.name, namespace })] : []
}

function mapped(object: AnyObject, map: Source['map'], parents: Source, log: Logger): string[] {
  const find = (query: Query = {}): ObjectKey[] => select(parents, query).map(({ metadata }) => metadata)
  const isNamespaced = parents.view.kind.scope === 'Namespaced'
  try {
    return (map?.(object, find) ?? []).map(({ name, namespace = object.metadata.namespace }) =>
      formatKey({ name, namespace: isNamespaced ? namespace : undefined }),
    )
  } catch (error) {
    const cause = maskerOf(log).about(object).mask(messageOf(error))
    log.error(`The "map" of the ${object.kind} watch threw for ${formatKey(object.metadata)}: ${cause}`)
    return []
  }
}
