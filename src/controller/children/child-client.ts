/** A client for one parent's children. It finds them, marks them, and checks the parent before it writes. */
import type { Cache } from '../../cache/cache.ts'
import type { View } from '../../cache/view.ts'
import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import type { Clock } from '../../resource/clock.ts'
import { TerminalError } from '../../resource/errors.ts'
import { equalJson } from '../../resource/json.ts'
import { type Kind, sameKind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../../resource/object.ts'
import type { AnyContext } from '../api/context.ts'
import { isNamespaceTerminating } from '../api/errors.ts'
import { namedParent, type Origin, wasWrittenBy } from '../api/marks.ts'
import { heldFinalizer } from '../api/record.ts'
import { childId, describe, type ObjectId, type Trigger } from '../api/report.ts'
import type { Parent } from '../reconcile/parent.ts'
import type { NoteRead } from '../watch/read-tracker.ts'
import type { Owned } from '../watch/sources.ts'
import { keepAnchor } from './anchor.ts'
import type { Path } from './field-set.ts'
import { Fights, type FightState } from './fights.ts'
import {
  hasForeignHash,
  hasOutdatedReference,
  isRetained,
  marked,
  NO_OWNER,
  relationOf,
  takesOwnerReference,
  withRetention,
} from './ownership.ts'
import { ParentCheck } from './parent-check.ts'

/** What the children of all of a controller's objects have in common. */
export interface ChildClientOptions {
  readonly owned: Owned
  readonly parents: Pick<View, 'get'>
  readonly cache: Pick<Cache, 'forget' | 'peek' | 'selection'>
  /** Field managers of an operator that this one replaces. */
  readonly formerManagers?: readonly string[]
}

/** What is kept about a parent's children between reconciles. */
export interface ChildState {
  /** For children that the server stores differently than they were sent: a hash of both, by child id. */
  rewritten?: Map<string, string>
  /** By child id. */
  fights?: Map<string, FightState>
  /** Whether the anchor is known to exist. Anchors are not watched, so an edit of the parent clears this. */
  anchored?: boolean
  /** The UIDs of the Jobs with a time to live that this process has seen running. */
  runningJobs?: ReadonlySet<string>
}

/** A new body for an applied child. */
export interface ChildChange {
  readonly live: AnyObject
  /** The fields that it would change. */
  readonly fields: readonly Path[]
  /** Whether the child may be deleted with its pods for it. */
  readonly mayRecreate: boolean
}

type ChildClientDependencies = Pick<ChildClient, 'client' | 'parent' | 'state' | 'noteRead' | 'warn'> & {
  readonly triggers: readonly Trigger[]
  readonly clock: Clock
}

const MOST_PASSED_OVER = 500

export class ChildClient {
  readonly client: Client
  readonly parent: Parent
  readonly state: ChildState
  readonly options: ChildClientOptions
  readonly noteRead: NoteRead
  /** The children that were found as described. */
  readonly unchanged: ObjectId[] = []
  /** The caches of its children's kinds. Middleware adds those that are known only at run time. */
  readonly views: View[]
  readonly fights: Fights
  /** The errors that the handler was let past. The reconcile fails with one of them when the handler has returned. */
  readonly deferred: unknown[] = []
  /** Records a warning Event on the parent. */
  readonly warn: (reason: string, message: string) => void
  /** Asked before a child gets a new body, or with no argument before one is deleted. Where it says no, the child stays as it is. */
  mayChange?: (change?: ChildChange) => Promise<boolean>
  /** Gives a context its `applyAll`, if the controller has run-time kinds. */
  withApplyAll?: (context: AnyContext) => AnyContext
  /** Whether a child that the cache lacks may be created without looking for an object of its name first. */
  expectsFreeNames: boolean = false
  readonly #check: ParentCheck
  #passedOver: number = 0
  #anchoring: Promise<void> | undefined

  constructor(
    { client, parent, state, triggers, clock, noteRead, warn }: ChildClientDependencies,
    options: ChildClientOptions,
  ) {
    this.client = client
    this.parent = parent
    this.state = state
    this.fights = new Fights(state, triggers, clock)
    this.noteRead = noteRead
    this.warn = warn
    this.options = options
    this.views = [...options.owned.views]
    this.#check = new ParentCheck(parent, () => this.#versions())
  }

  view(kind: Kind): View {
    const view = this.views.find((each) => sameKind(each.kind, kind))
    if (view) return view
    const [controller] = this.parent.marks.names
    throw new TerminalError(`Cannot manage ${kind.kind} (${kind.apiVersion}): add it to "owns" of ${controller}.`)
  }

  /** Returns the key, if a child can be made there. */
  checked(kind: Kind, key: ObjectKey): ObjectKey {
    const view = this.view(kind)
    const refuse = (reason: string, why: string): never => {
      throw new TerminalError(`Cannot make ${describe(kind, key)}: ${why}`, { reason })
    }
    if (!view.served) refuse('KindNotServed', `the cluster does not serve ${kind.apiVersion}. Install its CRD.`)
    const { selection } = this.options.cache
    const remedy = selection ? 'Label it to match --namespace-selector.' : 'Add it to --namespace.'
    if (!view.spans(key.namespace))
      refuse('NamespaceNotWatched', `the operator does not watch that namespace. ${remedy}`)
    return key
  }

  /** The cached children of a kind. */
  list(kind: Kind): AnyObject[] {
    return this.#candidates(this.view(kind)).filter((each) => relationOf(this.parent, each) === 'child')
  }

  /** The cached objects of every kind that name this parent, children or not. */
  named(): { kind: Kind; object: AnyObject }[] {
    const { byParent } = this.options.owned
    const key = formatKey(this.parent.object.metadata)
    return this.views.flatMap((view) => view.lookUp(byParent, key).map((object) => ({ kind: view.kind, object })))
  }

  /** The children that have no owner reference, and so are unknown to the garbage collector, but must go with the parent. */
  crossNamespace(): { kind: Kind; object: AnyObject }[] {
    const { parent } = this
    if (!parent.object.metadata.namespace) return []
    return this.named()
      .filter(({ object }) => !takesOwnerReference(parent.object, object.metadata) && !isRetained(object, parent.marks))
      .filter(({ object }) => relationOf(parent, object) === 'child')
  }

  /** Notes that a child needed no write, and returns it. */
  skip(kind: Kind, live: AnyObject): AnyObject {
    this.unchanged.push({ kind, name: live.metadata.name, namespace: live.metadata.namespace })
    return live
  }

  /**
   * Call before each write to a child. It ends the reconcile if the parent has been deleted or paused.
   *
   * @param live - The object that the write is based on. Absent for one that is to be created.
   * @returns Whether the write relies on an earlier read of the parent, and so must be guarded by `live`'s resourceVersion.
   */
  async beforeWrite(kind: Kind, key: ObjectKey, live?: AnyObject): Promise<boolean> {
    const { parent } = this
    let needsGuard = false
    // An object that is adopted for a parent which has just gone would be collected with all that it holds.
    if (live && relationOf(parent, live) !== 'child') await parent.confirm()
    else needsGuard = await this.#check.before(childId(kind, key), live)
    if (!takesOwnerReference(parent.object, key)) await this.holdParent()
    return needsGuard
  }

  /** Stores the finalizer and the anchor, which it takes to delete or to orphan cross-namespace children. */
  async holdParent(): Promise<void> {
    const { client, parent, state } = this
    if (parent.isDeleting) return
    const hold = async (): Promise<void> => {
      parent.record.anchored = true
      await parent.saveMarks(heldFinalizer(parent.latest, parent.marks) ? undefined : parent.marks.finalizer)
      if (!state.anchored) await keepAnchor(client, parent)
      state.anchored = true
    }
    await (this.#anchoring ??= hold())
  }

  /**
   * Rethrows any error but the refusal by another namespace that is terminating. The handler goes on past that one, as
   * if the namespace had deleted the child at once, so that it reaches its other children and `prune` knows them all.
   */
  passOverTerminating(key: ObjectKey, error: unknown): void {
    const { isDeleting, object } = this.parent
    if (!isNamespaceTerminating(error) || isDeleting || key.namespace === object.metadata.namespace) throw error
    // A handler that creates until it has enough children would otherwise never end.
    if (++this.#passedOver > MOST_PASSED_OVER) throw error
    this.deferred.push(error)
  }

  /** Writes a child's labels, annotations and owner reference if they are not current, and none of its content. */
  async mark(
    kind: Kind,
    live: AnyObject,
    origin: Origin,
    change: { hash?: string; retain?: boolean } = {},
  ): Promise<AnyObject> {
    const { hash, retain = isRetained(live, this.parent.marks) } = change
    const { parent } = this
    const { marks } = parent
    const { name, namespace, resourceVersion, labels, annotations, ownerReferences } = live.metadata
    let metadata: object = { labels: { [marks.child]: origin } }
    if (origin === 'used') {
      if (labels?.[marks.child]) return live
      await this.#check.before(childId(kind, live.metadata), undefined)
    } else {
      const wanted = marked(parent, live.metadata, origin, {
        labels,
        annotations: withRetention(hash ? { ...annotations, [marks.hash]: hash } : annotations, marks, retain),
        ownerReferences: ownerReferences && [...ownerReferences],
      })
      const isMarked = equalJson([wanted.labels, wanted.annotations], [labels, annotations])
      if (isMarked && relationOf(parent, live) === 'child' && !hasOutdatedReference(live, parent.object)) return live
      await this.beforeWrite(kind, live.metadata, live)
      // The hash covers these marks, and `replace` would take one that no longer fits for a change of the body.
      const isHashStale = hasForeignHash(parent, live) || (origin === 'replaced' && retain !== isRetained(live, marks))
      const outdated = !hash && isHashStale && { [marks.hash]: null }
      metadata = {
        ...wanted,
        annotations: { ...wanted.annotations, ...outdated, [marks.retain]: retain ? 'true' : null },
      }
    }
    const body = { metadata: { ...metadata, resourceVersion } }
    try {
      return await this.client.call({ verb: 'patch', kind, name, namespace, body })
    } catch (error) {
      // Parents that use one object race to label it, and those that lose have what they wanted.
      const now = origin === 'used' && isApiError(error, 409) && (await this.client.find(kind, live.metadata))
      if (now && now.metadata.labels?.[marks.child] === 'used') return now
      throw error
    }
  }

  /** Adopts the children that were restored with the parent, and brings the marks of earlier releases up to date. */
  async adopt(): Promise<void> {
    for (const view of this.views)
      for (const child of this.#candidates(view)) {
        const origin = child.metadata.labels?.[this.parent.marks.child] as Origin
        if (origin === 'used' || child.metadata.deletionTimestamp) continue
        const relation = relationOf(this.parent, child)
        // The next `apply` writes the marks of an applied child together with its content.
        const needsMarks = origin !== 'applied' || hasOutdatedReference(child, this.parent.object)
        if (relation === 'child' && needsMarks) await this.mark(view.kind, child, origin)
        if (relation === 'restored' || (relation === 'inherited' && (await this.#isOriginalGone(child))))
          await this.#adoptIfRestored(view.kind, child, origin)
      }
  }

  /** A parent that is made again from its export looks restored, but its orphans are still the objects that we wrote. */
  async #adoptIfRestored(kind: Kind, child: AnyObject, origin: Origin): Promise<unknown> {
    const { marks } = this.parent
    const live = await this.client.find(kind, child.metadata, { metadataOnly: true })
    if (!live) return undefined
    if (!wasWrittenBy(live.metadata, [marks.operator], 'f:annotations', `f:${marks.parent}`))
      return this.mark(kind, child, origin)
    return this.release(kind, child)
  }

  /** Marks an orphan as nobody's, so that no parent adopts it unasked. */
  async release(kind: Kind, { metadata }: AnyObject): Promise<void> {
    const annotations = { [this.parent.marks.owner]: NO_OWNER }
    await this.client.patch(kind, metadata, { metadata: { uid: metadata.uid, annotations } })
  }

  #versions(): Map<string, string> {
    const versions = new Map<string, string>()
    for (const { kind, object } of this.named())
      versions.set(childId(kind, object.metadata), object.metadata.resourceVersion)
    return versions
  }

  /** The cached objects whose marks point to this parent, or to one that it is a copy of. */
  #candidates(view: View): AnyObject[] {
    const { byParent, byOwner } = this.options.owned
    const { record, object } = this.parent
    const ofAncestors = (record.was ?? []).flatMap((ancestor) => view.lookUp(byOwner, ancestor))
    return [...new Set([...view.lookUp(byParent, formatKey(object.metadata)), ...ofAncestors])]
  }

  /** Whether the parent that a child names is known not to exist, as after a restore into another namespace. */
  async #isOriginalGone(child: AnyObject): Promise<boolean> {
    const original = namedParent(child, this.parent.marks)
    if (!original || this.options.parents.get(original)) return false
    try {
      return !(await this.client.find(this.parent.kind, original))
    } catch (error) {
      if (!isApiError(error, 403)) throw error
      return false
    }
  }
}
