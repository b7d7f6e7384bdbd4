/** Runs a handler once on a recording context. Conditions, results and the choice of callback come from the engine's own code. */
import type { AnyContext } from '../../controller/api/context.ts'
import type { Controller } from '../../controller/api/define-controller.ts'
import { type External, isExternal } from '../../controller/api/external.ts'
import { type Middleware, type Reconcile, type Result, runMiddleware } from '../../controller/api/middleware.ts'
import { isNextStep, nextStep } from '../../controller/api/next-step.ts'
import { pausing } from '../../controller/api/pause.ts'
import { childId, describe } from '../../controller/api/report.ts'
import { EventQueue } from '../../controller/reconcile/events.ts'
import { keyOf } from '../../controller/reconcile/reads.ts'
import { StatusWriter } from '../../controller/reconcile/status.ts'
import { classify } from '../../controller/runtime/classify.ts'
import { conditionsOf } from '../../controller/runtime/manager.ts'
import { noLaterThan, requeueIn, withDelay } from '../../controller/runtime/next-run.ts'
import { handlerOf, timeoutOf } from '../../controller/runtime/reconcile.ts'
import { failureShower, showingFailure, showingSuccess } from '../../controller/runtime/show-result.ts'
import { ConfigError, TerminalError } from '../../resource/errors.ts'
import { cloneJson, equalJson, fieldOf } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type MetadataInput, type ObjectKey } from '../../resource/object.ts'
import { Masker } from '../../resource/secrets.ts'
import { validateSpec } from '../../schema/validate.ts'
import { handlerLogger, maskerOf, operatorLogger } from '../../telemetry/masked-logger.ts'
import { type LogLine, recordingLogger } from '../operator-under-test.ts'
import type { IntendedEvent, ParentInput, Reconciled, ReconcileOnceOptions } from './api.ts'
import { recordingContext } from './context.ts'
import { completed, GivenObjects, type Refuse } from './objects.ts'
import { withServices } from './services.ts'

interface Scene extends Pick<AnyContext, 'log' | 'services'> {
  readonly objects: GivenObjects
  readonly old?: AnyObject
  readonly masker: Masker
  readonly refuse: Refuse
}

/**
 * Runs one reconcile with no cluster, and gives back what it meant to do. It tests a handler's own decisions:
 * nothing here validates, defaults or merges a write as an API server would. For that there is {@link testOperator}.
 *
 * @example
 * ```ts
 * const blog = { metadata: { name: 'blog' }, spec: { image: 'nginx' } }
 * const { written, status } = await reconcileOnce(sites, blog, {
 *   objects: [givenChild(Deployment, 'blog', { status: { readyReplicas: 1 } })],
 * })
 * expect(written(Deployment, 'blog').spec?.replicas).toBe(1)
 * expect(status?.url).toBe('http://blog')
 * ```
 */
export function reconcileOnce<K extends Kind>(
  controller: Controller<K>,
  object: ParentInput<NoInfer<K>>,
  options?: ReconcileOnceOptions<NoInfer<K>>,
): Promise<Reconciled<K>>
export async function reconcileOnce(
  controller: Controller,
  input: ParentInput<Kind>,
  options: ReconcileOnceOptions = {},
): Promise<Omit<Reconciled, 'status'> & { status: unknown }> {
  const { kind, name } = controller
  const now = new Date(options.now ?? Date.now())
  if (Number.isNaN(now.getTime())) throw new ConfigError('"now" must be a Date, or text such as 2030-01-31T12:00:00Z.')
  const [object, old] = versionsOf(kind, input, options.old, now)
  const logs: LogLine[] = []
  const operatorLog = operatorLogger(recordingLogger(logs), new Masker())
  const masker = maskerOf(operatorLog).about(object)
  const objects = new GivenObjects(kind, object, now, masker)
  for (const each of options.objects ?? [])
    if (!isExternal(each.kind)) objects.give(each.kind, each.name, each.body, each.child)

  let refusal: Error | undefined
  const refuse: Refuse = (problem) => {
    throw (refusal ??= new ConfigError(`Cannot run "${name}" in reconcileOnce: ${problem}.`))
  }
  const log = handlerLogger(operatorLog, masker)
  const done = await withServices(
    controller,
    { overrides: options.services ?? [], log: operatorLog, refuse },
    (services) => run(controller, { objects, old, masker, log, services, refuse }, options),
  )
  // The handler may have caught it.
  if (refusal) throw refusal
  return { ...done, logs }
}

/** The object and its former version, which differ in their generation if they differ in their content. */
function versionsOf(kind: Kind, input: object, former: object | undefined, now: Date): [AnyObject, AnyObject?] {
  const metadata: MetadataInput & { generation?: number } = fieldOf(input, 'metadata') ?? {}
  const { name = 'test', namespace = 'default' } = metadata
  const key = kind.scope === 'Cluster' ? { name } : { name, namespace }
  const object = completed(kind, key, input, now)
  if (!former) return [object]
  const old = completed(kind, key, former, now, { uid: object.metadata.uid })
  const content = (each: AnyObject): object => ({ ...each, metadata: undefined, status: undefined })
  const generation =
    metadata.generation ?? (old.metadata.generation ?? 1) + Number(!equalJson(content(old), content(object)))
  return [completed(kind, key, object, now, { generation }), old]
}

async function run(
  controller: Controller,
  { objects, old, masker, ...scene }: Scene,
  options: ReconcileOnceOptions,
): Promise<Omit<Reconciled, 'status' | 'logs'> & { status: unknown }> {
  const { kind, name, retry, adapter, middleware = [] } = controller
  const { parent: object, now } = objects
  const phase = options.phase ?? (object.metadata.deletionTimestamp ? 'deleting' : 'live')
  const mask = (text: string): string => masker.mask(text)
  const parent = {
    latest: object,
    generation: object.metadata.generation,
    isGone: phase === 'gone',
    async edit(part: 'metadata' | 'status', change: (latest: AnyObject) => object): Promise<void> {
      const next = change(parent.latest)
      if (parent.isGone || equalJson(fieldOf(parent.latest, part) ?? {}, next)) return
      parent.latest = { ...parent.latest, [part]: cloneJson(next) }
    },
  }
  const kept = conditionsOf(controller, [controller])
  const status = new StatusWriter(parent, kept, mask)
  const recorded: IntendedEvent[] = []
  const events = new EventQueue(async ({ type, reason, message, about }) => {
    const other = about && { kind: about.kind, namespace: about.metadata.namespace, name: about.metadata.name }
    recorded.push(cloneJson({ type, reason, message: mask(message), about: other }))
  }, scene.log)
  const abort = new AbortController()
  const { context, writes, bodies, externals, finish } = recordingContext({
    ...scene,
    controller,
    objects,
    given: options.objects ?? [],
    unserved: options.unserved ?? [],
    pods: options.pods ?? {},
    status,
    events,
    signal: abort.signal,
  })

  const reconcile: Reconcile = {
    controller: name,
    kind,
    object,
    phase,
    isNew: !old && controller.finalize !== undefined,
    edited: old !== undefined && !equalJson(old, object),
    failures: 0,
    triggers: [{ cause: 'start' }],
    keepsConditions: kept === 'standard',
    context,
    memory: old ? { handled: old } : {},
    unchanged: [],
    fights: [],
    writes: [],
    handler: handlerOf(controller, { phase }),
    handled: () => parent.latest,
    async holdDeletion() {},
    intercept() {},
    onStatus: (change) => void status.changes.push(change),
    mask,
  }

  let askedFor: Result | undefined
  const resultOf = (error: unknown): Result => {
    const result = classify(error, { retry, failures: 1, attempts: 1, isDeleting: phase === 'deleting' })
    const message = mask(result.message ?? '')
    return { ...(askedFor && result.outcome !== 'error' ? noLaterThan(result, askedFor) : result), message }
  }
  const runHandler = async (): Promise<Result> => {
    const problem = phase === 'live' && validateSpec(kind, object)
    if (problem) throw new TerminalError(problem, { reason: 'InvalidSpec' })
    const returned = await reconcile.handler.run(object, context)
    askedFor = isNextStep(returned) ? undefined : requeueIn(returned)
    finish()
    if (isNextStep(returned)) return nextStep()
    const isUnfinished = phase === 'deleting' && (status.health.ready === false || status.health.stalled)
    if (phase === 'deleting' && !askedFor && !isUnfinished) externals.finalize()
    return askedFor ?? { outcome: isUnfinished ? 'requeue' : 'success' }
  }
  const timeOut = (error: Error): Result => (abort.abort(error), resultOf(error))
  const layers: Middleware[] = [
    pausing,
    ...(adapter ? [adapter] : []),
    showingFailure(failureShower(parent, status, events), timeoutOf(controller), timeOut),
    showingSuccess(status),
    ...middleware,
  ]
  const result = withDelay(await runMiddleware(layers, reconcile, runHandler, resultOf), now.getTime())
  await events.flush()

  function written(type: Kind | External, named: string | ObjectKey): object {
    const [body, what] = isExternal(type)
      ? [
          writes.findLast((each) => each.kind === type.name && each.name === named && each.body)?.body,
          `${type.name} ${JSON.stringify(named)}`,
        ]
      : [bodies.get(childId(type, keyOf(object, type, named))), describe(type, keyOf(object, type, named))]
    if (body) return body
    const others = writes.map((write) => `${write.verb} ${write.kind} ${formatKey(write)}`).join(', ') || 'none'
    const ending = `${result.outcome}${result.message ? `: ${result.message}` : ''}`
    throw new Error(`No body was written for ${what}. The writes were: ${others}. The outcome was ${ending}`)
  }
  // Each body is the one that the handler gave for that kind.
  return {
    result,
    status: fieldOf(parent.latest, 'status'),
    writes,
    events: recorded,
    written: written as Reconciled['written'],
  }
}
