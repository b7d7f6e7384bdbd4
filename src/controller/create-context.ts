import { setMaxListeners } from 'node:events'
import { createStore } from '../client/store.ts'
import type { Kind } from '../resource/kind.ts'
import type { AnyObject } from '../resource/object.ts'
import { apply, create, prune, remove, replace } from './children.ts'
import type { Context } from './context.ts'
import { ensure } from './ensure.ts'
import { childId, childKey, childrenOf } from './family.ts'
import type { Pass } from './pass.ts'
import { assertDeclared, get, isServed, keyOf, list } from './reads.ts'
import { attempt } from './setbacks.ts'
import { asReason, writeStatus } from './status.ts'
import type { Writes } from './uses.ts'

export type AnyContext = Context<Kind, Kind, Kind, Writes>

/** A context without the link from each kind to its objects' type, which only the API server can vouch for. */
type Erased<T> = { [P in keyof T]: T[P] extends (...args: infer A) => unknown ? (...args: A) => unknown : T[P] }

/** The handler's view of a pass. */
export function createContext(pass: Pass): AnyContext {
  const { signal, setup } = pass
  setMaxListeners(0, signal)
  const applied = new Set<string>()
  // Calls that the cache answers obey the signal too.
  const guarded =
    <A extends unknown[], R>(call: (...args: A) => Promise<R>) =>
    async (...args: A): Promise<R> => {
      signal.throwIfAborted()
      return call(...args)
    }
  const context: Erased<AnyContext> = {
    apply: guarded((kind, name, body, options) => {
      const key = childKey(pass, kind, name)
      applied.add(childId(kind, key))
      return apply(pass, kind, key, body, options)
    }),
    ensure: guarded((kind, name, make) => ensure(pass, kind, childKey(pass, kind, name), make)),
    replace: guarded((kind, name, body) => replace(pass, kind, childKey(pass, kind, name), body)),
    create: guarded((kind, prefix, body) => create(pass, kind, childKey(pass, kind, prefix), body)),
    children: (kind): AnyObject[] =>
      childrenOf(pass, kind).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)),
    remove: guarded((kind, name, options) => remove(pass, kind, keyOf(pass, kind, name), options?.propagation)),
    prune: guarded(async () => {
      // A failed attempt may have stopped short of applying a child that is still wanted.
      if (pass.setbacks.length === 0) await prune(pass, applied)
    }),
    attempt: guarded((work) => attempt(pass, work)),
    get: guarded((kind, name) => get(pass, kind, name)),
    list: guarded((kind, query) => list(pass, kind, query)),
    store(kind) {
      assertDeclared(pass, kind)
      const store = createStore(pass.api.client(signal), kind, { namespace: pass.object.metadata.namespace })
      // Lists do not pass the interceptor, which notes the Secrets to mask.
      const list: typeof store.list = async (query) => (await store.list(query)).map((each) => pass.api.see(each))
      return { ...store, list }
    },
    served: (kind) => isServed(pass, kind),
    setStatus: guarded((status, health = {}) => {
      const { conditions: _, ...verdict } = health
      pass.health = health.ready === undefined && !health.stalled ? { ...pass.health, ...verdict } : verdict
      // The pass is going to fail, and saying otherwise first would make the conditions flap.
      return writeStatus(
        pass,
        status,
        pass.setbacks.length > 0 || pass.terminating ? { conditions: health.conditions } : health,
      )
    }),
    event(type, reason, message) {
      // Retries must fold into one Event, although a message often holds a request's id or a time.
      const isRetry = pass.memory.failures !== undefined
      const isVarying = (word: string): boolean =>
        /\d/.test(word) && (isRetry || (type === 'Warning' && word.length > 7))
      const series = message.replace(/[\w-]+/g, (word) => (isVarying(word) ? '' : word))
      if (!signal.aborted) pass.event({ type, reason: asReason(reason), message, series, isNews: !isRetry })
    },
    // Not a getter: V8 puts those in its old generation, where each would keep a whole pass alive.
    log: pass.log(),
    signal,
    dryRun: setup.dryRun,
  }
  return context as AnyContext
}
