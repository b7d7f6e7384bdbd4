/** Turns the changes that a loop's caches see into the keys of the objects to work on. */
import type { Change } from '../cache/object-store.ts'
import type { View } from '../cache/view.ts'
import type { Priority } from '../queue/work-queue.ts'
import { changedFields } from '../resource/changed-fields.ts'
import { messageOf } from '../resource/errors.ts'
import { sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey, parseKey } from '../resource/object.ts'
import { claimOn, needsAttention } from './leavers.ts'
import { select } from './reads.ts'
import { ownRecord } from './record.ts'
import type { Trigger } from './report.ts'
import type { Setup, Source } from './setup.ts'
import type { Query } from './uses.ts'

export interface TriggerSink {
  enqueue(key: string, trigger: Trigger, priority: Priority): void
  /** Queues every object. */
  enqueueAll(trigger: Trigger): void
  /** Sees each state of the loop's own objects, even one that no pass will, and its end. */
  saw(change: Change): void
  /** Work that may still queue something. */
  deciding(work: Promise<void>): void
}

const MOST_TRIGGERS = 8
const MOST_FIELDS = 16
const START: Trigger = { cause: 'start' }

/** Whether someone else changed the object itself. */
export function isEdit({ cause, object }: Trigger): boolean {
  return cause === 'changed' && !object
}

/** Folds repeats together. Only triggers about other objects are ever dropped. */
export function mergeTriggers(triggers: readonly Trigger[], next: Trigger): readonly Trigger[] {
  const { cause, object: about, fields } = next
  const same = triggers.find(
    ({ object, ...each }) =>
      each.cause === cause &&
      object?.kind === about?.kind &&
      object?.name === about?.name &&
      object?.namespace === about?.namespace,
  )
  if (!same) return about && triggers.length >= MOST_TRIGGERS ? triggers : [...triggers, next]
  if (!fields) return triggers
  return triggers.with(triggers.indexOf(same), {
    ...same,
    fields: [...new Set([...(same.fields ?? []), ...fields])].slice(0, MOST_FIELDS),
  })
}

export function connectTriggers(setup: Setup, sink: TriggerSink): void {
  const { parents, watched, owned, dependencies, declaration, ownWrites } = setup
  const describe = ({ old, current }: Change): Trigger => {
    if (!old || !current) return { cause: current ? 'created' : 'deleted' }
    return { cause: 'changed', fields: setup.onReconcile && changedFields(old, current).slice(0, MOST_FIELDS) }
  }
  /** @param related - The keys that a state of the object bears on, beside those that read it. */
  const follow = (view: View, related: (object: AnyObject) => Iterable<string>): void => {
    for (const informer of view.informers) informer.on('served', () => sink.enqueueAll({ cause: 'served' }))
    view.onChange((change, initial) => {
      // Every object gets a pass once the caches have synced.
      if (initial) return
      const states = [change.old, change.current].filter((each) => each !== undefined)
      const keys = new Set([
        ...dependencies.readersOf(view.kind, change.key, states),
        ...states.flatMap((each) => [...related(each)]),
      ])
      if (sameKind(view.kind, declaration.kind)) keys.delete(change.key)
      if (keys.size === 0) return
      const trigger = { ...describe(change), object: { kind: view.kind, ...parseKey(change.key) } }
      for (const key of keys) if (parents.view.get(parseKey(key))) sink.enqueue(key, trigger, 'fresh')
    })
  }

  parents.view.onChange((change, initial) => {
    const { key, old, current } = change
    sink.saw(change)
    if (initial) return sink.enqueue(key, START, 'background')
    const enqueue = (): void => {
      if (old && current && onlyBookkeepingDiffers(setup, old, current)) return
      sink.enqueue(key, describe(change), 'fresh')
    }
    const echo = old && current && ownWrites.caused(old, current)
    if (echo) sink.deciding(echo.then((isOwn) => (isOwn ? undefined : enqueue())))
    else enqueue()
  })
  setup.held?.onChange((change) => {
    const { key, old, current } = change
    if (parents.view.get(parseKey(key))) return
    sink.saw(change)
    const hasLostLabel = !current && old && !old.metadata.deletionTimestamp && claimOn(setup, old) === 'ours'
    if (hasLostLabel || (current && needsAttention(setup, current))) sink.enqueue(key, describe(change), 'fresh')
  })
  follow(parents.view, () => [])
  for (const source of watched) follow(source.view, (object) => mapped(setup, source, object))
  for (const view of owned) follow(view, (child) => [...setup.byParent(child), ...ownerOf(setup, child)])
}

/** Two operators or installs that each keep a record on one object would otherwise wake each other for ever. */
function onlyBookkeepingDiffers({ marks }: Setup, old: AnyObject, current: AnyObject): boolean {
  const [before, after] = [old, current].map(({ metadata }) => metadata.annotations?.[marks.record])
  if (before === after && old.metadata.generation !== current.metadata.generation) return false
  const record = ownRecord(current, marks) && `metadata.annotations.${marks.record}`
  const fields = changedFields(old, current)
  return fields.length > 0 && fields.every((field) => field === record || field.startsWith('status.operatorStates'))
}

/** For a child whose annotation is gone, or that another operator made. */
function ownerOf({ declaration: { kind } }: Setup, { metadata }: AnyObject): string[] {
  const owner = metadata.ownerReferences?.find((each) => each.controller && each.kind === kind.kind)
  return owner
    ? [formatKey({ name: owner.name, namespace: kind.scope === 'Cluster' ? undefined : metadata.namespace })]
    : []
}

function mapped({ parents, declaration, log }: Setup, { map }: Source, object: AnyObject): string[] {
  const find = (query: Query = {}): ObjectKey[] => select(parents, query)[0]().map(({ metadata }) => metadata)
  try {
    const keys = map?.(object, find) ?? []
    const isNamespaced = declaration.kind.scope === 'Namespaced'
    return keys.map(({ name, namespace = object.metadata.namespace }) =>
      formatKey({ name, namespace: isNamespaced ? namespace : undefined }),
    )
  } catch (error) {
    log.error(`The "map" of the ${object.kind} watch threw for ${formatKey(object.metadata)}: ${messageOf(error)}`)
    return []
  }
}
