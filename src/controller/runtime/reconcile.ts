/** Runs one reconcile: builds its client from interceptors, its context from that client, and runs the middleware. */
import { setMaxListeners } from 'node:events'
import type { Cluster } from '../../cache/cluster.ts'
import type { Interceptor } from '../../client/api.ts'
import { chain } from '../../client/interceptors.ts'
import { notingSecrets } from '../../client/noting-secrets.ts'
import type { Clock } from '../../resource/clock.ts'
import { milliseconds, parseDuration } from '../../resource/duration.ts'
import { isJsonObject } from '../../resource/json.ts'
import { formatKey } from '../../resource/object.ts'
import type { Masker } from '../../resource/secrets.ts'
import { validateSpec } from '../../schema/validate.ts'
import type { Services } from '../../services/service.ts'
import { valuesOf } from '../../services/uses.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { handlerLogger, maskerOf } from '../../telemetry/masked-logger.ts'
import type { Tracing } from '../../telemetry/tracing.ts'
import type { Controller } from '../api/define-controller.ts'
import { type Marks, withoutMarks } from '../api/marks.ts'
import { type Handler, type Middleware, type Reconcile, type Result, runMiddleware } from '../api/middleware.ts'
import { recordingOperatorState } from '../api/operator-states.ts'
import { dampingSteps, isNextStep, nextStep } from '../api/next-step.ts'
import { pausing } from '../api/pause.ts'
import type { Install } from '../api/record.ts'
import type { Fight, Trigger } from '../api/report.ts'
import { ChildClient, type ChildClientOptions } from '../children/child-client.ts'
import { EventQueue, type EventRecorder } from '../reconcile/events.ts'
import {
  announcingEchoes,
  overlayingCache,
  retryingWithoutOwnerBlock,
  WriteGuard,
  WriteLog,
} from '../reconcile/interceptors.ts'
import { Parent, type ParentOptions } from '../reconcile/parent.ts'
import { Reader, type ReaderOptions } from '../reconcile/reads.ts'
import { type KeptConditions, StatusWriter } from '../reconcile/status.ts'
import type { Keeper } from '../runtime-kinds/keeper.ts'
import type { EchoFilter } from '../watch/echo-filter.ts'
import type { NoteRead, ReadTracker } from '../watch/read-tracker.ts'
import { readableSources, type Sources } from '../watch/sources.ts'
import { roundOf, warningOfStatusLoops } from '../watch/status-relay.ts'
import type { Target } from '../watch/target.ts'
import { classify } from './classify.ts'
import { createContext } from './context.ts'
import { learnLastWishes, owesLastWishes } from './last-wishes.ts'
import { holdDeletion, reconcileDeleting, reconcileLeft, reconcileLive } from './lifecycle.ts'
import { noLaterThan, requeueIn } from './next-run.ts'
import type { ObjectState } from './object-state.ts'
import type { UpgradePacer } from './paced-upgrades.ts'
import { logging, reporting, type ReportListener, spanning, warningOfFights } from './reporting.ts'
import { requiringServices } from './requiring-services.ts'
import { type Schedule, scheduling } from './scheduling.ts'
import { failureShower, showingFailure, showingSuccess } from './show-result.ts'

/** What the manager gives each of its controllers. */
export interface ReconcilerOptions {
  readonly operator: string
  readonly cluster: Cluster
  readonly log: Logger
  readonly tracing: Tracing
  /** Times the handlers' `now()` and every planned run. Timeouts are on real time. */
  readonly clock: Clock
  readonly events: EventRecorder
  readonly echoes: EchoFilter
  /** `services.get(declaration)` gives a value. Inside a reconcile, all that the controller or its `owns` use have started. */
  readonly services: Services
  /** The finalizers that any of the operator's controllers answers for. */
  readonly finalizers: ReadonlySet<string>
  /** The operator's own middleware, which goes around each controller's. */
  readonly middleware?: readonly Middleware[]
  /** Only told to handlers. What makes a run dry is an interceptor on the cluster's client. */
  readonly dryRun?: boolean
  readonly onReconcile?: ReportListener
  countFight(controller: string, fight: Fight): void
}

/** One controller, bound to its caches. */
export interface Binding {
  readonly controller: Controller
  readonly sources: Sources
  readonly reads: ReadTracker
  readonly marks: Marks
  readonly install: Install
  readonly conditions: KeptConditions
  readonly pacer?: UpgradePacer
}

/** The right to work on an object. */
export interface Turn {
  /** Fires on shutdown and when the Lease is lost. The reconcile aborts it on a timeout. */
  readonly abort: AbortController
  /** Throws unless the Lease is valid at this instant. */
  checkLease(): void
}

/** The parts of one reconcile that the layer in `externals/` works with. */
export interface Engine extends Pick<Binding, 'controller' | 'install'>, Pick<Turn, 'checkLease'> {
  readonly options: ReconcilerOptions
  readonly target: Target
  readonly children: ChildClient
  readonly status: StatusWriter
  readonly masker: Masker
}

export interface EngineReconcile extends Reconcile {
  readonly engine: Engine
}

export type Reconciler = (
  target: Target,
  state: ObjectState,
  triggers: readonly Trigger[],
  turn: Turn,
) => Promise<Result>

export function timeoutOf({ timeout = '2m' }: Controller): number {
  return milliseconds(timeout)
}

export function resyncOf({ resync }: Controller): number | undefined {
  return resync === undefined ? undefined : parseDuration(resync)
}

export function handlerOf(
  { reconcile, finalize = () => {}, gone = () => {} }: Controller,
  { phase }: Pick<Target, 'phase'>,
): Handler {
  if (phase === 'gone') return { name: 'gone', run: gone, keepsStatus: true }
  if (phase === 'left') return { name: 'leave', run() {}, keepsStatus: true }
  return phase === 'live' ? { name: 'reconcile', run: reconcile } : { name: 'finalize', run: finalize }
}

export function createReconciler(binding: Binding, options: ReconcilerOptions): Reconciler {
  const { controller, sources, reads, marks, install, conditions, pacer } = binding
  const { operator, cluster, tracing, clock, onReconcile, dryRun = false } = options
  const { name, kind, retry, operatorState, adapter, formerManagers } = controller
  const { cache, namespaces } = cluster
  const parents = sources.parents.view
  const parentOptions: ParentOptions = {
    kind,
    marks,
    install,
    selects: (object) => parents.selects(object),
    watched: (key) => (parents.isFollowing(key.namespace) ? parents.get(key) : undefined),
  }
  const childOptions: ChildClientOptions = { owned: sources.owned, parents, cache, formerManagers }
  const readerOptions: ReaderOptions = { controller, sources: readableSources(sources), cache, namespaces }
  const overlay = overlayingCache(cache)
  const timeout = timeoutOf(controller)
  const isOutage = (): boolean => cache.problems().length > 0
  const schedule: Schedule = { retry, resync: resyncOf(controller), clock, isOutage }
  const adapters = [
    ...(adapter ? [adapter] : []),
    ...(operatorState ? [recordingOperatorState(operatorState === true ? `${operator}/${name}` : operatorState)] : []),
  ]
  const now = (): Date => new Date(clock.wall())
  const services = valuesOf(controller.uses, options.services)
  const { runtimeKinds } = controller
  const external = controller.externals?.[0]
  const keeper = runtimeKinds && new (runtimeKinds.Keeper as typeof Keeper)(runtimeKinds, sources)
  const innermost = [
    ...requiringServices(controller, options.services),
    ...(options.middleware ?? []),
    ...(controller.middleware ?? []),
  ]

  return (target, state, triggers, turn) => {
    const { object, phase } = target
    const key = formatKey(object.metadata)
    const failures = state.failing?.count ?? 0
    const round = roundOf(triggers, options.echoes)
    const { signal } = turn.abort
    setMaxListeners(0, signal)

    const masker = maskerOf(options.log).about(object)
    for (const each of Object.values(state.memory)) if (isJsonObject(each)) masker.see(each)
    const mask = (text: string): string => masker.mask(text)
    const own: Record<string, unknown> = { namespace: object.metadata.namespace, name: object.metadata.name }
    const logWith = (more?: object): Logger => handlerLogger(options.log, masker, { ...own, ...more })
    const log = handlerLogger(options.log, masker, own)

    // Each call passes these in order. The handler's client obeys its signal, and the engine's can still show a timeout.
    const [added, writes, guard] = [[] as Interceptor[], new WriteLog(), new WriteGuard(turn.checkLease)]
    const interceptors = [
      chain(added),
      notingSecrets(masker),
      writes,
      overlay,
      announcingEchoes(options.echoes, { controller: name, uid: object.metadata.uid, round }),
      retryingWithoutOwnerBlock,
      guard,
    ]
    const engineClient = cluster.client.intercept(chain(interceptors))
    const client = engineClient.intercept({}, { signal })

    const noted = new Set<string>()
    const noteRead: NoteRead = (...read) => {
      if (!guard.closed) noted.add(reads.note(key, ...read))
    }
    const parent = new Parent(engineClient, target, parentOptions)
    const reader = new Reader(client, noteRead, readerOptions)
    const status = new StatusWriter(parent, conditions, mask)
    const events = new EventQueue(
      (event) =>
        options.events.record(cluster.client.intercept(guard), event.about ?? object, {
          ...event,
          message: mask(event.message),
        }),
      log,
    )
    const warn = (reason: string, message: string): void => events.add({ type: 'Warning', reason, message })
    const children = new ChildClient({ client, parent, state, triggers, clock, noteRead, warn }, childOptions)
    const isRetry = failures > 0
    // An object whose child's name is taken is polled, which must not send a write each time.
    children.expectsFreeNames = !isRetry && !dryRun
    const [context, finish] = createContext({
      client,
      children,
      reader,
      status,
      events,
      masker,
      isRetry,
      now,
      log,
      signal,
      dryRun,
      services,
      pods: controller.pods?.bind(client, object.metadata.namespace) ?? {},
    })

    const reconcile: Reconcile = {
      controller: name,
      kind,
      object: withoutMarks(object),
      phase,
      isNew: target.isNew && controller.finalize !== undefined,
      edited: state.edited ?? false,
      failures,
      triggers,
      keepsConditions: conditions === 'standard',
      context,
      memory: state.memory,
      unchanged: children.unchanged,
      fights: children.fights.found,
      writes: [],
      handler: handlerOf(controller, target),
      handled: () => parent.handled(),
      holdDeletion: () => holdDeletion(controller, target, parent),
      intercept: (interceptor) => void added.push(interceptor),
      onStatus: (change) => void status.changes.push(change),
      mask,
    }

    let askedFor: Result | undefined
    const resultOf = (error: unknown): Result => {
      const attempts = (state.failing?.attempts ?? 0) + 1
      const result = classify(error, { retry, failures: failures + 1, attempts, isDeleting: parent.isDeleting })
      // Cleanup also runs for an object that does not fit the schema, which may be why it fails.
      const invalid = parent.isDeleting && validateSpec(kind, object)
      const message = mask(invalid ? `${result.message} (${invalid})` : (result.message ?? ''))
      // One child's trouble does not cancel the next run that a handler has asked for.
      return { ...(askedFor && result.outcome !== 'error' ? noLaterThan(result, askedFor) : result), message }
    }

    // Nothing of a reconcile is still on its way when its next run is planned.
    const closing: Middleware = (_, next) => next().finally(() => events.flush().then(() => guard.close()))

    const runHandler = async (): Promise<Result> => {
      // The layer in `externals/` makes this run itself, for the children and its things at once.
      if (phase === 'deleting' && !external && owesLastWishes(reconcile, children))
        await learnLastWishes(reconcile, controller, children)
      const returned = await reconcile.handler.run(reconcile.object, context)
      askedFor = isNextStep(returned) ? undefined : requeueIn(returned)
      finish()
      return isNextStep(returned) ? nextStep() : (askedFor ?? { outcome: 'success' })
    }
    const runPhase = (): Promise<Result> => {
      if (phase === 'live') return reconcileLive(controller, target, children, runHandler)
      if (phase === 'gone') return runHandler()
      if (phase === 'left') return reconcileLeft(controller, target, children, runHandler)
      return reconcileDeleting(target, children, runHandler, () => status.health, options.finalizers)
    }

    const layers = [
      ...(onReconcile ? [reporting(cache, onReconcile, masker)] : []),
      logging(logWith, isOutage),
      scheduling({ state, parent, writes, forgetUnread: () => reads.retain(key, noted) }, schedule),
      closing,
      pausing,
      ...adapters,
      dampingSteps,
      warningOfStatusLoops,
      warningOfFights(warn, logWith, options.countFight),
      ...(pacer ? [pacer.middleware(children)] : []),
      showingFailure(
        failureShower(parent, status, events),
        timeout,
        (error) => (turn.abort.abort(error), resultOf(error)),
      ),
      spanning(tracing, (traceId) => (own['trace_id'] = traceId), resultOf),
      showingSuccess(status),
      ...innermost,
      ...(keeper ? [keeper.middleware(children)] : []),
    ]
    if (external) {
      const engine: Engine = {
        controller,
        install,
        checkLease: turn.checkLease,
        options,
        target,
        children,
        status,
        masker,
      }
      layers.push((_, next) => external.keep(Object.assign(reconcile, { engine }), next))
    }
    return runMiddleware(layers, reconcile, runPhase, resultOf)
  }
}
