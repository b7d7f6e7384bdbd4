/** The context of `reconcileOnce`. It answers reads from the given objects, and notes each write as the handler asked for it. */
import { matcherOf } from '../../cache/matching.ts'
import { listableIn } from '../../controller/api/access.ts'
import type { AnyContext, ChildOptions } from '../../controller/api/context.ts'
import type { Controller } from '../../controller/api/define-controller.ts'
import { type External, isExternal } from '../../controller/api/external.ts'
import { childId } from '../../controller/api/report.ts'
import type { Query } from '../../controller/api/uses.ts'
import { ownershipConflict } from '../../controller/children/apply.ts'
import type { EventQueue } from '../../controller/reconcile/events.ts'
import { assertDeclared, keyOf } from '../../controller/reconcile/reads.ts'
import { asReason, type StatusWriter } from '../../controller/reconcile/status.ts'
import { type Erased, mostUrgent } from '../../controller/runtime/context.ts'
import { applyAll } from '../../controller/runtime-kinds/apply-all.ts'
import * as builtIn from '../../kinds/index.ts'
import { TerminalError } from '../../resource/errors.ts'
import { cloneJson, fieldOf } from '../../resource/json.ts'
import { type Kind, resourceName, sameKind, typeKey } from '../../resource/kind.ts'
import { pluralOf } from '../../resource/names.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import { childKinds } from '../child-kinds.ts'
import type { IntendedWrite } from './api.ts'
import { GivenExternals } from './externals.ts'
import type { Given, GivenChildOptions } from './given.ts'
import { completed, type GivenObjects, type Refuse } from './objects.ts'
import { recordingStore } from './store.ts'

interface Dependencies extends Pick<AnyContext, 'log' | 'signal' | 'services' | 'pods'> {
  readonly controller: Controller
  readonly objects: GivenObjects
  readonly given: readonly Given[]
  readonly unserved: readonly Kind[]
  readonly status: StatusWriter
  readonly events: EventQueue
  readonly refuse: Refuse
}

export interface Recording {
  readonly context: AnyContext
  readonly writes: IntendedWrite[]
  /** The last whole body of each object, by its id. */
  readonly bodies: Map<string, object>
  readonly externals: GivenExternals
  /** Throws what `attempt` has put off. */
  finish(): void
}

type ChildVerb = NonNullable<GivenChildOptions['madeBy']>

const POD_CALLS = ['exec', 'logs', 'followLogs', 'portForward', 'listen']

function nameOf(name: string | ObjectKey): string {
  return typeof name === 'string' ? name : name.name
}

/** There is no server to ask, so a kind that is not built in is taken to be namespaced, with the usual plural. */
function kindOf(type: string): Kind {
  const [apiVersion = '', kind = ''] = type.split(' ')
  const [version = '', group = ''] = apiVersion.split('/').reverse()
  const guess: Kind = {
    group,
    version,
    apiVersion,
    kind,
    plural: pluralOf(kind),
    scope: 'Namespaced',
    hasStatus: false,
  }
  return Object.values<Kind>(builtIn).find((each) => typeKey(each) === type) ?? guess
}

export function recordingContext(dependencies: Dependencies): Recording {
  const { controller, objects, unserved, status, events, refuse, log, signal, services } = dependencies
  const { parent, now } = objects
  const [writes, bodies] = [[] as IntendedWrite[], new Map<string, object>()]
  const [named, deferred] = [new Set<string>(), [] as unknown[]]
  const externals = new GivenExternals(controller, dependencies.given, writes)

  function record(kind: Kind, write: Omit<IntendedWrite, 'kind'>): void {
    // A copy, since the handler may go on to change its body.
    const noted = cloneJson({ ...write, kind: kind.kind })
    writes.push(noted)
    if (noted.body && !noted.subresource && noted.verb !== 'patch') bodies.set(childId(kind, noted), noted.body)
  }

  function ownedKey(kind: Kind, name: string | ObjectKey): ObjectKey {
    if (!controller.owns.some((each) => sameKind(each, kind)))
      throw new TerminalError(`Cannot manage ${resourceName(kind)}: add it to "owns" of ${controller.name}.`)
    return keyOf(parent, kind, name)
  }

  function keep(verb: ChildVerb, kind: Kind, asked: ObjectKey, body: object, options?: ChildOptions): AnyObject {
    const key = verb === 'create' ? { ...asked, name: asked.name + String(writes.length).padStart(5, '0') } : asked
    const found = objects.find(kind, key)
    if (found && !found.child && !options?.adopt) throw ownershipConflict(kind, found.object)
    record(kind, { verb, ...asked, body, options })
    named.add(childId(kind, key))
    const { labels: _, annotations: __, ...identity } = found?.object.metadata ?? {}
    const object = completed(kind, key, { ...body, status: fieldOf(found?.object, 'status') }, now, identity)
    return objects.set({ kind, object, child: { madeBy: verb, retain: options?.retain } })
  }

  function remove(kind: Kind, key: ObjectKey, options?: object): void {
    if (!objects.find(kind, key)?.child) return
    record(kind, { verb: 'delete', namespace: key.namespace, name: key.name, options })
    objects.delete(kind, key)
  }

  function list(kind: Kind, query: Query = {}): AnyObject[] {
    const found = objects.list(kind, query).map(({ object }) => object)
    const lookUps = Object.entries(query.index ?? {})
    if (lookUps.length === 0) {
      const namespaces = query.namespace ? [query.namespace] : listableIn(controller, kind, undefined)
      return found.filter(({ metadata }) => namespaces.some((each) => !each || each === metadata.namespace))
    }
    const source = [{ ...controller, watched: controller.kind }, ...controller.watches].find(
      ({ watched, indexes = {} }) => sameKind(watched, kind) && lookUps.every(([name]) => name in indexes),
    )
    if (!source) throw new TerminalError(`Cannot look up ${kind.kind} by that index: declare it under "indexes".`)
    // An index holds only what its watch does.
    const { namespaces, labels, fields, indexes } = source
    return found
      .filter(matcherOf({ labels, fields }))
      .filter(({ metadata }) => namespaces?.includes(metadata.namespace ?? '') ?? true)
      .filter((object) => lookUps.every(([name, value]) => [indexes?.[name]?.(object)].flat().includes(value)))
  }

  const declared = (kind: Kind): Kind => (assertDeclared(controller, kind), kind)
  const unanswered = (name: string): never => refuse(`no pod runs here. Give the option "pods: { ${name} }"`)
  const context: Erased<AnyContext> = {
    apply: async (kind: Kind | External, name, body, options) =>
      isExternal(kind)
        ? externals.apply(kind, nameOf(name), body, options)
        : keep('apply', kind, ownedKey(kind, name), body, options),
    async applyAll(manifests, options) {
      const { runtimeKinds } = controller
      if (!runtimeKinds)
        throw new TerminalError('Cannot use applyAll: give the controller runtimeKinds: allowKinds([...]).')
      const finder = {
        declared: runtimeKinds,
        find: async (type: string) => kindOf(type),
        async use() {},
        async save() {},
      }
      return applyAll(async (...args) => keep('apply', ...args), parent, finder, manifests, options)
    },
    replace: async (kind, name, body, options) => keep('replace', kind, ownedKey(kind, name), body, options),
    create: async (kind, prefix, body, options) => keep('create', kind, ownedKey(kind, prefix), body, options),
    async ensure(kind, name, make, options) {
      const key = ownedKey(kind, name)
      named.add(childId(kind, key))
      return objects.find(kind, key)?.object ?? keep('ensure', kind, key, await make(), options)
    },
    children: (kind: Kind | External) =>
      isExternal(kind)
        ? externals.list(kind)
        : objects.list(kind).flatMap(({ object, child }) => (child ? [object] : [])),
    remove: async (kind: Kind | External, name, options) =>
      isExternal(kind) ? externals.remove(kind, nameOf(name)) : remove(kind, ownedKey(kind, name), options),
    async prune() {
      if (deferred.length > 0) return
      for (const { kind, object, child } of childKinds(controller).flatMap((each) => objects.list(each))) {
        const { madeBy = 'apply', retain } = child ?? {}
        if (madeBy === 'apply' && !retain && !named.has(childId(kind, object.metadata))) remove(kind, object.metadata)
      }
      externals.prune()
    },
    async attempt(work) {
      try {
        return await work()
      } catch (error) {
        deferred.push(error)
        return undefined
      }
    },
    get: async (kind, name) => objects.find(declared(kind), keyOf(parent, kind, name))?.object,
    list: async (kind, query) => list(declared(kind), query),
    store: (kind) => recordingStore(declared(kind), objects, record, refuse),
    served: (kind) => !unserved.some((each) => sameKind(each, kind)),
    setStatus(fields, health = {}) {
      status.note(health)
      return status.write(fields, deferred.length > 0 ? { conditions: health.conditions } : health)
    },
    event: (type, reason, message, about) => events.add({ type, reason: asReason(reason), message, about }),
    now: () => new Date(now),
    pods: { ...Object.fromEntries(POD_CALLS.map((name) => [name, () => unanswered(name)])), ...dependencies.pods },
    services,
    log,
    signal,
    dryRun: false,
  }
  const finish = (): void => {
    if (deferred.length > 0) throw mostUrgent(deferred)
  }
  return { context: context as AnyContext, writes, bodies, externals, finish }
}
