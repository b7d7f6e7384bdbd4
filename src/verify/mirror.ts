import { Cache } from '../cache/cache.ts'
import type { View } from '../cache/view.ts'
import { childLabel } from '../controller/api/marks.ts'
import { PersistentVolumeClaim, Pod } from '../kinds/core.ts'
import { DaemonSet, Deployment, Job, ReplicaSet, StatefulSet } from '../kinds/workloads.ts'
import { ConfigError } from '../resource/errors.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import type { AnyObject } from '../resource/object.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { TEST_LABEL } from '../testing/isolation.ts'
import { changedKinds, distinct, type VerifyTarget } from './target.ts'

/** An object with its kind. */
export interface Seen {
  readonly kind: Kind
  readonly object: AnyObject
}

const BUILT_IN_GROUP = /^[^.]*$/
/** What the cluster puts in every namespace, some time after it is made. */
const NAMESPACE_DEFAULTS = ['ConfigMap kube-root-ca.crt', 'ServiceAccount default']

/** The kinds through which the operator's workloads come to rest. */
function workloadKinds(kinds: readonly Kind[]): Kind[] {
  const has = (...some: Kind[]): boolean => some.some(({ plural }) => kinds.some((each) => each.plural === plural))
  if (!has(Pod, ReplicaSet, Deployment, StatefulSet, DaemonSet, Job)) return []
  return [Pod, PersistentVolumeClaim, ...(has(Deployment) ? [ReplicaSet] : [])]
}

/** The origin of the PodTemplate that the engine keeps beside a parent. It is not the author's work. */
export const ANCHOR = 'anchor'

/** Which call made a child, or `used`. `undefined` for any other object. */
export function originOf({ operator }: VerifyTarget, { metadata }: AnyObject): string | undefined {
  return metadata.labels?.[childLabel(operator.name)]
}

/** One run's objects, kept by watches that no fault touches. Asking it costs the API server nothing. */
export class Mirror {
  /** UIDs of objects outside the run's namespace that belong to the run all the same. */
  readonly claimed: Set<string> = new Set()
  started: boolean = false
  readonly #target: VerifyTarget
  readonly #namespace: string
  readonly #cache: Cache
  readonly #views: readonly View[]
  readonly #earlier: Set<string> = new Set()

  constructor(target: VerifyTarget, namespace: string) {
    const { operator, cluster, wide, secrets } = target
    this.#target = target
    this.#namespace = namespace
    const namespaces = wide ? undefined : [namespace]
    this.#cache = new Cache({ client: cluster.client, manager: '', log: silentLogger, namespaces })
    const watched = [...operator.controllers, ...operator.watchers].flatMap(({ watches }) => watches)
    const used = [...changedKinds(operator), ...watched.map((each) => each.watched)]
    const kinds = distinct([...used, ...workloadKinds(used)]).filter(({ scope }) => wide || scope === 'Namespaced')
    this.#views = kinds.map((kind) => this.#cache.view(kind))
    for (const view of this.#views)
      view.onChange(({ current }) => current && this.#belongs(view.kind, current) && secrets.add(current, namespace))
  }

  /** Whatever exists by now is not the run's. */
  async start(): Promise<void> {
    // A watch would wait for ever for a CRD that nobody installs.
    for (const { kind } of this.#views)
      if (
        !kind.optional &&
        !BUILT_IN_GROUP.test(kind.group) &&
        !(await this.#target.cluster.client.discover(kind.apiVersion, kind.kind))
      )
        throw new ConfigError(
          `The operator uses ${resourceName(kind)}, which the local cluster does not serve. ` +
            'Install its CRD from "prepare" in src/verify.ts, or put it in samples/.',
        )
    this.#cache.start()
    await this.#cache.synced()
    this.started = true
    for (const view of this.#views) for (const { metadata } of view.values()) this.#earlier.add(metadata.uid)
  }

  stop(): Promise<void> {
    return this.#cache.stop()
  }

  catchUp(): Promise<void> {
    return this.#cache.catchUp()
  }

  get objects(): Seen[] {
    let rest = this.#views
      .flatMap((view) => Array.from(view.values(), (object) => ({ kind: view.kind, object })))
      .filter(({ object: { kind, metadata } }) => {
        return !this.#earlier.has(metadata.uid) && !NAMESPACE_DEFAULTS.includes(`${kind} ${metadata.name}`)
      })
      .filter(({ object }) => originOf(this.#target, object) !== ANCHOR)
    const found = new Map<string, Seen>()
    for (let size = -1; size < found.size;) {
      size = found.size
      for (const seen of rest) {
        const { uid, ownerReferences = [] } = seen.object.metadata
        if (this.#belongs(seen.kind, seen.object) || ownerReferences.some((owner) => found.has(owner.uid)))
          found.set(uid, seen)
      }
      rest = rest.filter(({ object }) => !found.has(object.metadata.uid))
    }
    return [...found.values()]
  }

  /** Differs whenever any object does. */
  get version(): string {
    return this.objects.map(({ object: { metadata } }) => `${metadata.uid}:${metadata.resourceVersion}`).join()
  }

  #belongs(kind: Kind, { metadata: { uid, namespace = '', labels = {} } }: AnyObject): boolean {
    return (
      namespace === this.#namespace ||
      this.claimed.has(uid) ||
      labels[TEST_LABEL] === this.#namespace ||
      childLabel(this.#target.operator.name) in labels ||
      this.#target.fixedNamespaces.includes(namespace) ||
      kind.definition !== undefined
    )
  }
}
