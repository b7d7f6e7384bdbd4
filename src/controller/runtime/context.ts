/** The context that a handler gets: each call hands over to `children/` or `reconcile/`. */
import type { Client } from '../../client/api.ts'
import { createStore } from '../../client/store.ts'
import { TerminalError } from '../../resource/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import { isSecret, type Masker } from '../../resource/secrets.ts'
import type { AnyContext, PruneOptions, RetainOptions } from '../api/context.ts'
import { trimEnsured } from '../api/ensured.ts'
import { ParentChangedError, WaitingError } from '../api/errors.ts'
import { childId } from '../api/report.ts'
import { apply, replace } from '../children/apply.ts'
import type { ChildClient } from '../children/child-client.ts'
import { create, ensure } from '../children/create.ts'
import { prune, remove } from '../children/delete.ts'
import { holdIfRetainable, noteRetention } from '../children/retention.ts'
import type { EventQueue } from '../reconcile/events.ts'
import { copyingReplies } from '../reconcile/interceptors.ts'
import { keyOf, type Reader } from '../reconcile/reads.ts'
import { asReason, type StatusWriter } from '../reconcile/status.ts'

/** A context without the link from each kind to its objects' type, which only the API server can vouch for. */
export type Erased<T> = { [P in keyof T]: T[P] extends (...args: infer A) => unknown ? (...args: A) => unknown : T[P] }

interface Dependencies extends Pick<AnyContext, 'now' | 'log' | 'signal' | 'dryRun' | 'services' | 'pods'> {
  readonly client: Client
  readonly children: ChildClient
  readonly reader: Reader
  readonly status: StatusWriter
  readonly events: EventQueue
  readonly masker: Masker
  readonly isRetry: boolean
}

/** An error that is retried and shown goes first, so that no other is forgotten. */
export function mostUrgent(errors: readonly unknown[]): unknown {
  const rank = (error: unknown): number => (error instanceof TerminalError ? 2 : error instanceof WaitingError ? 1 : 0)
  return errors.toSorted((a, b) => rank(a) - rank(b))[0]
}

/** @returns The context, and a function to call when the handler has returned, which throws what was put off until then. */
export function createContext(dependencies: Dependencies): [AnyContext, finish: () => void] {
  const { client, children, reader, status, events, masker, isRetry, log, signal, dryRun } = dependencies
  const { object, record } = children.parent
  const [applied, ensured, replaced] = [new Set<string>(), new Set<string>(), new Set<string>()]
  const deferred: unknown[] = []

  // Calls that the cache answers obey the signal too, and the masker learns the Secrets that they give.
  const guarded =
    <A extends unknown[], R>(call: (...args: A) => Promise<R>) =>
    async (...args: A): Promise<R> => {
      signal.throwIfAborted()
      return seen(await call(...args))
    }
  const seen = <R>(reply: R): R => {
    for (const each of Array.isArray(reply) ? reply : [reply]) if (each && typeof each === 'object') masker.see(each)
    return reply
  }
  const seenBody = (kind: Kind, body: object): object => (isSecret(kind) && masker.add(body), body)
  const childKey = (kind: Kind, name: string | ObjectKey, named?: Set<string>): ObjectKey => {
    const key = children.checked(kind, keyOf(object, kind, name))
    named?.add(childId(kind, key))
    return key
  }
  const keeping = <Body, Options extends RetainOptions | undefined>(
    keep: (children: ChildClient, kind: Kind, key: ObjectKey, body: Body, options: Options) => Promise<AnyObject>,
    kind: Kind,
    key: ObjectKey,
    body: Body,
    options: Options,
  ): Promise<AnyObject> => {
    const write = (): Promise<AnyObject> => keep(children, kind, key, body, options)
    return holdIfRetainable(children.parent, kind, options)?.then(write) ?? write()
  }

  const context: Erased<AnyContext> = {
    apply: guarded((kind, name, body, options) =>
      keeping(apply, kind, childKey(kind, name, applied), seenBody(kind, body), options),
    ),
    applyAll: () =>
      Promise.reject(new TerminalError('Cannot use applyAll: give the controller runtimeKinds: allowKinds([...]).')),
    ensure: guarded((kind, name, make, options) => keeping(ensure, kind, childKey(kind, name, ensured), make, options)),
    replace: guarded((kind, name, body, options) =>
      keeping(replace, kind, childKey(kind, name, replaced), seenBody(kind, body), options),
    ),
    create: guarded((kind, prefix, body, options) =>
      create(children, kind, childKey(kind, prefix), seenBody(kind, body), options),
    ),
    children(kind): AnyObject[] {
      // A handler that goes by its children must find them after a restore too, which takes the record.
      children.parent.keepRecord()
      return seen(children.list(kind)).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    },
    remove: guarded((kind, name, options) => remove(children, kind, keyOf(object, kind, name), options?.propagation)),
    prune: guarded(async ({ keep = [] }: PruneOptions = {}) => {
      // A failed attempt may have stopped short of applying a child that is still wanted.
      if (deferred.length === 0) await prune(children, applied, new Set(keep.map((child) => child?.metadata.uid)))
    }),
    async attempt(work) {
      signal.throwIfAborted()
      try {
        return await work()
      } catch (error) {
        if (error instanceof ParentChangedError || signal.aborted) throw error
        deferred.push(error)
        return undefined
      }
    },
    get: guarded((kind, name) => reader.get(kind, keyOf(object, kind, name))),
    list: guarded((kind, query) => reader.list(kind, query)),
    store(kind) {
      reader.assertDeclared(kind)
      return createStore(client.intercept(copyingReplies), kind, { namespace: object.metadata.namespace })
    },
    served: (kind) => reader.isServed(kind),
    setStatus: guarded((fields, health = {}) => {
      status.note(health)
      // If the reconcile is going to fail, saying otherwise first would make the conditions flap.
      const willFail = deferred.length + children.deferred.length > 0
      return status.write(fields, willFail ? { conditions: health.conditions } : health)
    }),
    event(type, reason, message, about) {
      // Retries must fold into one Event, although a message often holds a request's id or a time.
      const isVarying = (word: string): boolean =>
        /\d/.test(word) && (isRetry || (type === 'Warning' && word.length > 7))
      const series = message.replace(/[\w-]+/g, (word) => (isVarying(word) ? '' : word))
      if (!signal.aborted) events.add({ type, reason: asReason(reason), message, series, about, isNews: !isRetry })
    },
    now: dependencies.now,
    // Not a getter: V8 puts those in its old generation, where each would keep a whole reconcile alive.
    log,
    signal,
    dryRun,
    services: dependencies.services,
    pods: dependencies.pods,
  }

  const finish = (): void => {
    signal.throwIfAborted()
    for (const errors of [deferred, children.deferred]) if (errors.length > 0) throw mostUrgent(errors)
    trimEnsured(record, ensured)
    noteRetention(children, (id) => applied.has(id) || ensured.has(id) || replaced.has(id))
  }
  return [context as AnyContext, finish]
}
