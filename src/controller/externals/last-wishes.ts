/**
 * Learns what a deleted parent's last spec wanted to keep.
 *
 * A person sets a field that means `retain` and deletes the object at once, or while the operator is down. No reconcile
 * has seen that edit, so the record would have the thing deleted. The handler therefore runs once more, as a dry run in
 * which nothing is written. That can only spare things. If it does not get as far as a thing, that thing is spared too.
 */
import { ConnectionError, isApiError } from '../../client/errors.ts'
import { messageOf, TerminalError } from '../../resource/errors.ts'
import { isJsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import type { AnyContext, Health } from '../api/context.ts'
import { type External, type ExternalApplyOptions, isExternal } from '../api/external.ts'
import { isNextStep } from '../api/next-step.ts'
import type { EngineReconcile } from '../runtime/reconcile.ts'
import { type ExternalClient, keepOf } from './external-client.ts'
import { idOf } from './inventory.ts'

/** Nothing is created here, so a handler that creates until it has enough children would never end. */
const MOST_CREATES = 500
/** How often the run is repeated for an error that may pass. */
const TRIES = 3

export async function learnLastWishes(
  reconcile: EngineReconcile,
  context: AnyContext,
  externals: ExternalClient,
): Promise<void> {
  const { object, failures, engine } = reconcile
  const { inventory, calls } = externals
  const outages: unknown[] = []
  const reached = new Set<string>()
  let [isListening, creates, isComplete] = [true, 0, true]
  reconcile.intercept({
    call: (call, next) => next(isListening && call.verb !== 'get' ? { ...call, dryRun: true } : call),
  })

  const standIn = async (name: string | ObjectKey, body: object | (() => unknown)): Promise<object> => {
    const metadata = typeof name === 'string' ? { name, namespace: object.metadata.namespace } : name
    return { metadata, ...(typeof body === 'function' ? await body() : body) }
  }
  const child = async (kind: Kind, name: string | ObjectKey, body: object | (() => unknown)): Promise<object> =>
    (await context.get(kind, name)) ?? standIn(name, body)
  const thing = async (given: External, name: string, spec: object, options: ExternalApplyOptions): Promise<object> => {
    const [external, known] = [externals.checked(given, name), inventory.get({ type: given.name, name })]
    if (!known) return { name, spec }
    reached.add(idOf(known))
    inventory.set({ ...known, keep: keepOf(options) ?? known.keep })
    if (isJsonObject(spec)) calls.conceal(external, spec)
    const found = await calls.observe(external, name, spec).catch((error: unknown) => {
      if (!(error instanceof TerminalError)) outages.push(error)
      return undefined
    })
    return { name, spec, status: found?.status }
  }
  const nothing = async (): Promise<void> => {}
  const listening: Partial<Record<keyof AnyContext, unknown>> = {
    ...context,
    dryRun: true,
    apply: (type: Kind | External, name: string, body: object, options: ExternalApplyOptions = {}) =>
      isExternal(type) ? thing(type, name, body, options) : child(type, name, body),
    applyAll: async () => [],
    children: (type: Kind | External) => (isExternal(type) ? externals.list(type) : context.children(type)),
    ensure: child,
    replace: child,
    async create(_: Kind, prefix: string | ObjectKey, body: object) {
      if (++creates > MOST_CREATES) throw new Error('The handler keeps creating children.')
      return standIn(prefix, body)
    },
    attempt: async (work: () => unknown) => (async () => work())().catch(failed),
    remove: nothing,
    prune: nothing,
    async setStatus(_: object, { ready, stalled }: Health = {}) {
      if (ready === false || stalled) isComplete = false
    },
    event() {},
  }
  function failed(error: unknown): undefined {
    const isOutage =
      error instanceof ConnectionError || (isApiError(error) && (error.code >= 500 || error.code === 429))
    const mayPass = !(error instanceof TerminalError) && failures < TRIES
    isComplete = false
    if (isOutage || mayPass) outages.push(error)
    else context.log.debug(`The last spec could not be read to its end. ${messageOf(error)}`)
  }

  try {
    if (isNextStep(await engine.controller.reconcile(object, listening as AnyContext))) isComplete = false
  } catch (error) {
    failed(error)
  } finally {
    isListening = false
  }
  context.signal.throwIfAborted()
  // A spec that cannot work must not hold up its deletion, but a try that may go better next time is no answer.
  if (outages.length > 0 && inventory.entries.some(({ keep }) => !keep)) throw outages[0]
  for (const entry of inventory.entries)
    if (!isComplete && !entry.keep && !reached.has(idOf(entry)))
      externals.spare(
        entry,
        'the object was edited before its deletion, and the handler did not get as far as saying whether that edit retains it',
      )
}
