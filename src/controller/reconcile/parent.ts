/**
 * The object that a reconcile works on, and the one way to change its metadata and status.
 *
 * Every write is guarded by the resourceVersion, so nobody else's change is lost, and a reconcile whose object has
 * begun to go ends at its next write.
 */
import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { equalJson, fieldOf, hashJson, isJsonObject, mergePatch } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import { compareVersions } from '../../resource/version.ts'
import { ParentChangedError } from '../api/errors.ts'
import { type Marks, withoutMarks } from '../api/marks.ts'
import { isPaused } from '../api/pause.ts'
import { claimOn, currentRecord, type Install, type ParentRecord } from '../api/record.ts'
import type { Target } from '../watch/target.ts'
import { withFinalizer, withRecord } from './finalizers.ts'
import type { ReconcileCall } from './interceptors.ts'

/** What a controller's parents have in common. */
export interface ParentOptions {
  readonly kind: Kind
  readonly marks: Marks
  readonly install: Install
  /** Whether an object passes the controller's filter. */
  selects(object: AnyObject): boolean
  /** The cached object, unless its watch is down. */
  watched(key: ObjectKey): AnyObject | undefined
}

const CONFLICT_TRIES = 10

/** What a handler may base its decisions on. */
export function inputOf(object: AnyObject): object {
  const { labels, annotations } = withoutMarks(object).metadata
  return { ...object, metadata: { labels, annotations }, status: undefined }
}

/** Stands for that input in the record. A copy has another. */
export function inputHash(object: AnyObject): string {
  return hashJson([object.metadata.uid, inputOf(object)]).slice(0, 12)
}

/** In a merge patch `null` removes a field, so it cannot set one to `null`. */
function writesNull(patch: unknown, wanted: unknown): boolean {
  if (!isJsonObject(patch)) return patch === null && wanted === null
  return Object.entries(patch).some(([key, part]) => writesNull(part, fieldOf(wanted, key)))
}

export class Parent {
  /** The version that the handler is given. */
  readonly object: AnyObject
  readonly kind: Kind
  readonly marks: Marks
  readonly isDeleting: boolean
  readonly isGone: boolean
  /** What `saveMarks` stores. Those that add to it call `keepRecord`. */
  readonly record: ParentRecord
  readonly #client: Client
  readonly #options: ParentOptions
  #latest: AnyObject
  #generation: number | undefined
  #needsRecord: boolean
  /** The newest version that was found to have the handler's input. */
  #unchanged: AnyObject | undefined
  /** Whether `latest` has come from a read, and no conflict has shown it to be old. */
  #isLikelyCurrent: boolean = false
  #lastRead: Promise<unknown> = Promise.resolve()
  /** A read that has not been sent yet. */
  #nextRead: Promise<AnyObject> | undefined

  constructor(client: Client, { object, marked, phase, isGone = false }: Target, options: ParentOptions) {
    this.object = this.#latest = object
    this.kind = options.kind
    this.marks = options.marks
    this.isDeleting = phase === 'deleting' || phase === 'gone'
    this.record = currentRecord(marked, options.marks)
    this.#client = client
    this.#options = options
    this.isGone = isGone
    this.#generation = object.metadata.generation
    this.#needsRecord = marked !== object
  }

  /** The newest version known: `object`, or a reply since. */
  get latest(): AnyObject {
    return this.#latest
  }

  /** The generation that the handler was given, or the one to which only our own annotations have moved it. */
  get generation(): number | undefined {
    return this.#generation
  }

  /** Prefers the newest version, which is the cached one, and so costs no memory to keep. */
  handled(): AnyObject {
    const { object, latest, generation } = this
    if (latest === object || (latest.metadata.generation === generation && equalJson(inputOf(object), inputOf(latest))))
      return latest
    return { ...object, metadata: { ...object.metadata, generation } }
  }

  /**
   * Reads the object afresh, and ends the reconcile if it is gone or has begun to go. One read is on its way at a
   * time, and all who ask meanwhile share the next.
   */
  confirm(): Promise<AnyObject> {
    if (this.isGone) return Promise.resolve(this.object)
    if (!this.#nextRead) {
      this.#nextRead = this.#lastRead.then(() => {
        this.#nextRead = undefined
        return this.#read()
      })
      this.#lastRead = this.#nextRead.catch(() => {})
    }
    return this.#nextRead
  }

  /** Also ends the reconcile if the object has been edited, since the new version may want what the old one would delete. */
  async confirmUnchanged(): Promise<void> {
    const live = await this.confirm()
    if (this.isDeleting || live === this.#unchanged) return
    if (!equalJson(inputOf(this.object), inputOf(live)))
      throw new ParentChangedError('The object was edited during the reconcile.')
    this.#unchanged = live
  }

  /** Whether a working watch shows nothing that would make `confirm` end the reconcile. */
  seemsToStand(): boolean {
    const cached = this.#options.watched(this.object.metadata)
    return cached !== undefined && this.#obstacleIn(cached) === undefined
  }

  /** Has the record stored, although the object may hold no finalizer. */
  keepRecord(): void {
    this.#needsRecord = true
  }

  /**
   * Brings the finalizer, the record and the label up to date, in one write or none.
   *
   * @param finalizer - The one finalizer to hold, or `null` for none. By default it stays as it is.
   */
  saveMarks(finalizer?: string | null): Promise<void> {
    const { marks, install, selects } = this.#options
    return this.edit('metadata', (latest) => {
      const metadata = withFinalizer(latest, finalizer, marks)
      // Releasing goes alone, because a write that also changed an annotation would have to pass admission webhooks.
      if (latest.metadata.deletionTimestamp) return metadata
      // Another install may have taken over an object that left this one's filter.
      if (!selects(latest) && claimOn(latest, marks, install) === 'theirs') return latest.metadata
      return withRecord({ ...latest, metadata }, this.record, this.#needsRecord, marks, install)
    })
  }

  /** Writes what `change` makes of one part. After a conflict, `change` runs again on the newer version. */
  async edit(part: 'metadata' | 'status', change: (latest: AnyObject) => object): Promise<void> {
    const { kind } = this
    for (let tries = 1; !this.isGone; tries++) {
      const before: AnyObject & { status?: object } = this.#latest
      const [old, next] = [before[part] ?? {}, change(before)]
      if (equalJson(old, next)) return
      const { name, namespace, uid, resourceVersion } = before.metadata
      const [patch, guard] = [mergePatch(old, next), { uid, resourceVersion }]
      let body: object = part === 'status' ? { metadata: guard, status: patch } : { metadata: { ...patch, ...guard } }
      if (part === 'status' && writesNull(patch, next))
        body = [
          { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
          { op: 'add', path: '/status', value: next },
        ]
      const subresource = part === 'status' && kind.hasStatus ? 'status' : undefined
      const call: ReconcileCall = { verb: 'patch', kind, name, namespace, subresource, body, quiet: guard }
      try {
        const after = await this.#client.call(call)
        // A Deployment's generation also counts changes to its annotations.
        if (before.metadata.generation === this.#generation) this.#generation = after.metadata.generation
        return this.#advance(after)
      } catch (error) {
        if (!(isApiError(error, 409) || isApiError(error, 404)) || tries === CONFLICT_TRIES) throw error
        this.#isLikelyCurrent = false
        await this.confirm()
      }
    }
  }

  /** A parent may be as large as all its children, so a repeated read asks first whether it has a new version at all. */
  async #read(): Promise<AnyObject> {
    const [{ kind, object }, known] = [this, this.#latest]
    const head = this.#isLikelyCurrent
      ? await this.#client.find(kind, object.metadata, { metadataOnly: true })
      : undefined
    const { uid, resourceVersion } = head?.metadata ?? {}
    const isCurrent = uid === known.metadata.uid && resourceVersion === known.metadata.resourceVersion
    const live = isCurrent ? known : await this.#client.find(kind, object.metadata)
    const obstacle = this.#obstacleIn(live)
    if (obstacle || !live) throw new ParentChangedError(obstacle)
    this.#isLikelyCurrent = true
    this.#advance(live)
    return live
  }

  #obstacleIn(live: AnyObject | undefined): string | undefined {
    if (live?.metadata.uid !== this.object.metadata.uid || (live.metadata.deletionTimestamp && !this.isDeleting))
      return 'The object is being deleted.'
    return isPaused(live) && !isPaused(this.object) ? 'The object has been paused.' : undefined
  }

  /** Calls made at once can be answered out of order. */
  #advance(version: AnyObject): void {
    if ((compareVersions(version.metadata.resourceVersion, this.#latest.metadata.resourceVersion) ?? 0) >= 0)
      this.#latest = version
  }
}
