/** The objects that answer one reconcile's reads. They hold what the test gave, and nothing that a server would work out. */
import { randomUUID } from 'node:crypto'
import { matcherOf } from '../../cache/matching.ts'
import type { Selection } from '../../client/api.ts'
import { childId, describe } from '../../controller/api/report.ts'
import { keyOf } from '../../controller/reconcile/reads.ts'
import { defaulter } from '../../plan/installed.ts'
import { timestamp } from '../../resource/conditions.ts'
import { ConfigError } from '../../resource/errors.ts'
import { cloneJson, deepFreeze } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import { withoutNulls } from '../../resource/nulls.ts'
import { type AnyObject, formatKey, type ObjectKey, type ObjectMeta } from '../../resource/object.ts'
import { foldStringData, isSecret, type Masker } from '../../resource/secrets.ts'
import type { GivenChildOptions } from './given.ts'

/** The test has asked for what only a cluster can do, or has left something out. It fails the test, not the reconcile. */
export type Refuse = (problem: string) => never

export interface Entry {
  readonly kind: Kind
  readonly object: AnyObject
  readonly child?: GivenChildOptions
}

const defaulters = new WeakMap<Kind, (object: AnyObject) => AnyObject>()

/** A body as a handler would get it: frozen, with its type, its identity and its schema's defaults. */
export function completed(kind: Kind, key: ObjectKey, body: object, now: Date, known?: object): AnyObject {
  const { metadata: own, ...content } = (isSecret(kind) ? foldStringData(body) : withoutNulls(kind, body)) as {
    metadata?: Partial<ObjectMeta>
  }
  const identity = { uid: randomUUID(), resourceVersion: '1', generation: 1, creationTimestamp: timestamp(now) }
  const metadata = { ...identity, ...cloneJson(own ?? {}), ...known, name: key.name, namespace: key.namespace }
  const withDefaults = defaulters.get(kind) ?? defaulter(kind)
  defaulters.set(kind, withDefaults)
  return deepFreeze(withDefaults(cloneJson({ ...content, apiVersion: kind.apiVersion, kind: kind.kind, metadata })))
}

export class GivenObjects {
  readonly parent: AnyObject
  readonly now: Date
  readonly #masker: Masker
  readonly #entries: Map<string, Entry> = new Map()

  constructor(kind: Kind, parent: AnyObject, now: Date, masker: Masker) {
    this.parent = parent
    this.now = now
    this.#masker = masker
    this.set({ kind, object: parent })
  }

  give(kind: Kind, name: string | ObjectKey, body: object, child?: GivenChildOptions): void {
    const key = keyOf(this.parent, kind, name)
    if (this.find(kind, key)) throw new ConfigError(`${describe(kind, key)} is given twice. Keep one of them.`)
    this.set({ kind, object: completed(kind, key, body, this.now), child })
  }

  set(entry: Entry): AnyObject {
    this.#entries.set(childId(entry.kind, entry.object.metadata), entry)
    return this.#masker.see(entry.object)
  }

  delete(kind: Kind, key: ObjectKey): void {
    this.#entries.delete(childId(kind, key))
  }

  find(kind: Kind, key: ObjectKey): Entry | undefined {
    return this.#entries.get(childId(kind, key))
  }

  /** In the API server's order. */
  list(kind: Kind, { namespace, labels, fields }: Selection = {}): Entry[] {
    const matches = matcherOf({ namespace: kind.scope === 'Cluster' ? undefined : namespace, labels, fields })
    return [...this.#entries.values()]
      .filter((each) => resourceName(each.kind) === resourceName(kind) && matches(each.object))
      .sort((a, b) => (formatKey(a.object.metadata) < formatKey(b.object.metadata) ? -1 : 1))
  }
}
