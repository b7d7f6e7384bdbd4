/**
 * Lets only a few objects at a time restart their pods for a change that nobody asked for, as a new operator makes.
 *
 * An object's record holds hashes of what its last finished reconcile was based on. If those still hold and a pod
 * template changes all the same, the cause is the operator's own code. The turns are conditions on the objects, so
 * they outlast a restart and a change of leader.
 */
import type { ShardRule } from '../../cache/share.ts'
import type { View } from '../../cache/view.ts'
import type { Clock } from '../../resource/clock.ts'
import type { Condition, StandardStatus } from '../../resource/conditions.ts'
import { parseDuration } from '../../resource/duration.ts'
import { fieldOf, hashJson } from '../../resource/json.ts'
import { type AnyObject, formatKey } from '../../resource/object.ts'
import { isReady } from '../../resource/readiness.ts'
import type { AnyContext } from '../api/context.ts'
import type { UpgradePolicy } from '../api/declaration.ts'
import type { Owner } from '../children/ownership.ts'
import { type Middleware, succeeded } from '../api/middleware.ts'
import { isPaused } from '../api/pause.ts'
import type { ChildChange, ChildClient } from '../children/child-client.ts'
import { type Path, valueAt } from '../children/field-set.ts'
import { ownObjectsAnd } from '../watch/shard-rules.ts'
import { noLaterThan } from './next-run.ts'

/** The reasons of the condition `Upgrading`, which is true for the first two. */
type Stage = 'Rolling' | 'RolloutTimedOut' | 'WaitingForTurn' | 'UpgradeHalted'

const MOST_INPUTS = 64

function upgradingOf(object: AnyObject | undefined): Condition | undefined {
  const { conditions } = (fieldOf(object, 'status') ?? {}) as StandardStatus
  return conditions?.find(({ type }) => type === 'Upgrading')
}

/** Pausing an object that does not become ready is how a person lets the others go on. */
function turnOf(object: AnyObject | undefined): string | undefined {
  const condition = upgradingOf(object)
  const counts = object && condition?.status === 'True' && !isPaused(object) && !object.metadata.deletionTimestamp
  return counts ? condition.reason : undefined
}

/** The limit on turns holds across shards, so every replica keeps the objects that have one. */
export const OWN_AND_UPGRADING: ShardRule = ownObjectsAnd('upgrading', (object) => turnOf(object) !== undefined)

function runsPods(object: AnyObject): boolean {
  const hasTemplate = valueAt(object, 'spec', 'template', 'spec', 'containers') !== undefined
  return hasTemplate && object.kind !== 'Job' && valueAt(object, 'spec', 'replicas') !== 0
}

function restartsPods({ live, fields, mayRecreate }: ChildChange): boolean {
  return runsPods(live) && fields.some(([first, second]) => first === 'spec' && (second === 'template' || mayRecreate))
}

/** Whether all that changes is labels of the parent that the handler passes on. */
function passesOnLabels({ fields }: ChildChange, labels: object): boolean {
  const isLabel = (path: Path): boolean =>
    path.at(-2) === 'labels' && Object.keys(labels).some((key) => key === path.at(-1))
  return fields.every((path) => path[0] === 'metadata' || isLabel(path))
}

const hashes: WeakMap<AnyObject, string> = new WeakMap()

/** Changes when a person edits the object. A generation does not count the defaults that a new CRD brings. */
function editOf(object: AnyObject): string {
  const { name, generation } = object.metadata
  const hash =
    hashes.get(object) ?? hashJson([name, generation ?? { ...object, metadata: undefined, status: undefined }])
  hashes.set(object, hash)
  return hash
}

/** One controller's turns. */
export class UpgradePacer {
  readonly #policy: UpgradePolicy
  readonly #clock: Clock
  /** Queues an object, and says whether this replica works on it. */
  readonly #wake: (key: string) => boolean
  /** By key, the stage of each object that has a turn. */
  readonly #turns: Map<string, string> = new Map()
  /** In the order of their coming. */
  readonly #waiting: Set<string> = new Set()

  constructor(policy: UpgradePolicy, parents: Pick<View, 'onChange'>, clock: Clock, wake: (key: string) => boolean) {
    this.#policy = policy
    this.#clock = clock
    this.#wake = wake
    parents.onChange(({ key, old, current }) => {
      if (turnOf(old) !== turnOf(current)) this.#setTurn(key, turnOf(current))
      if (!current || isPaused(current)) this.#leave(key)
    })
  }

  /** Goes around the middleware that writes `Ready`, since a turn ends when that is true. */
  middleware(children: ChildClient): Middleware {
    return async (reconcile, next) => {
      if (reconcile.phase !== 'live' || reconcile.context.dryRun) return next()
      const { parent } = children
      const { context, handler, object } = reconcile
      const key = formatKey(object.metadata)
      // A chart stamps its version on the labels of all its objects at once, and kubectl copies those into its annotation.
      const {
        labels = {},
        annotations: { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } = {},
      } = object.metadata
      const inputs: Record<string, string> = { '': hashJson([editOf(object), annotations]).slice(0, 8) }
      const isObserved = valueAt(object, 'status', 'observedGeneration') === object.metadata.generation
      const finished = parent.record.inputs ?? (isObserved ? inputs : { '': 'unfinished' })
      const isEdited = (): boolean => Object.entries(inputs).some(([id, hash]) => (finished[id] ?? hash) !== hash)
      const show = (stage: Stage | undefined, message?: string): Promise<void> => {
        const status = stage === 'Rolling' || stage === 'RolloutTimedOut'
        return context.setStatus({}, { conditions: { Upgrading: stage && { status, reason: stage, message } } })
      }

      let claim: Promise<void> | undefined
      let hasTurn = upgradingOf(object)?.status === 'True'
      let isHeld = false
      children.mayChange = async (change) => {
        // What comes after a change that waits may rely on it, and so waits too.
        if (isHeld || !change || !restartsPods(change) || isEdited() || passesOnLabels(change, labels)) return !isHeld
        if (!hasTurn && this.#isFree()) {
          hasTurn = true
          this.#setTurn(key, 'Rolling')
          claim = show('Rolling', 'Its pods are being restarted for a new version of the operator.')
          claim.catch(() => this.#setTurn(key, undefined))
        }
        isHeld = !hasTurn
        await claim
        return hasTurn
      }
      reconcile.handler = { ...handler, run: (each, given) => handler.run(each, noting(given, inputs, parent)) }
      const result = await next().finally(() => (reconcile.handler = handler))
      if (context.signal.aborted) return result

      const workloads = children.named().filter(({ object: child }) => runsPods(child))
      const isSound =
        succeeded(result) &&
        (isReady(parent.latest) || (hasTurn && workloads.length === 0)) &&
        workloads.every((each) => isReady(each.object))
      // A handler that merely reads less than it did has no news to store.
      const hasNews = Object.entries(inputs).some(([id, hash]) => finished[id] !== hash)
      parent.record.inputs = isSound && hasNews ? inputs : finished
      parent.keepRecord()
      await parent.saveMarks()
      if (isHeld) return this.#wait(key, show).then(() => result)
      this.#leave(key)
      if (!hasTurn || isSound) {
        if (upgradingOf(parent.latest) && (succeeded(result) || isSound)) await show(undefined)
        return result
      }

      const timeout = parseDuration(this.#policy.timeout ?? '10m')
      const left = Date.parse(upgradingOf(parent.latest)?.lastTransitionTime ?? '') + timeout - this.#clock.wall()
      if (left > 0) return noLaterThan(result, { outcome: 'requeue', requeueAfter: left })
      const message =
        'It has not become ready since its pods were restarted, so the upgrade of all others is halted. Mend it, roll the operator back, or pause it to let them go on.'
      if (upgradingOf(parent.latest)?.reason === 'Rolling') {
        context.event('Warning', 'UpgradeHalted', message)
        context.log.warn(message)
      }
      await show('RolloutTimedOut', message)
      return result
    }
  }

  counts(): Record<'upgrade_waiting' | 'upgrade_halted', number> {
    const [waiting, isHalted] = [this.#waiting.size, this.#culprit() !== undefined]
    return { upgrade_waiting: isHalted ? 0 : waiting, upgrade_halted: isHalted ? waiting : 0 }
  }

  #culprit(): string | undefined {
    return [...this.#turns].find(([, stage]) => stage === 'RolloutTimedOut')?.[0]
  }

  #isFree(): boolean {
    return this.#turns.size < this.#policy.concurrency && !this.#culprit()
  }

  #wait(key: string, show: (stage: Stage, message: string) => Promise<void>): Promise<void> {
    this.#waiting.add(key)
    // A turn may have ended while this reconcile was running.
    if (this.#isFree()) this.#wake(key)
    const culprit = this.#culprit()
    return culprit
      ? show('UpgradeHalted', `The upgrade is halted, because ${culprit} has not become ready since its own.`)
      : show('WaitingForTurn', 'A new version of the operator will restart its pods when its turn comes.')
  }

  #setTurn(key: string, stage: string | undefined): void {
    const culprit = this.#culprit()
    if (stage) this.#turns.set(key, stage)
    else this.#turns.delete(key)
    if (stage) this.#waiting.delete(key)
    // When the upgrade halts or goes on, each waiting object's condition changes.
    if (culprit !== this.#culprit()) for (const each of this.#waiting) this.#wake(each)
    else this.#wakeNext()
  }

  #leave(key: string): void {
    if (this.#waiting.delete(key)) this.#wakeNext()
  }

  #wakeNext(): void {
    let free = this.#isFree() ? this.#policy.concurrency - this.#turns.size : 0
    for (const key of this.#waiting) {
      if (free === 0) return
      if (this.#wake(key)) free--
      else this.#waiting.delete(key)
    }
  }
}

/** A context that notes a hash of each thing that the handler reads. */
function noting(context: AnyContext, inputs: Record<string, string>, { object, marks }: Owner): AnyContext {
  // Pods and the like come and go by themselves.
  const isWrittenByPeople = ({ metadata: { labels, ownerReferences } }: AnyObject): boolean =>
    labels?.[marks.child] ? labels[marks.child] !== 'applied' : !ownerReferences?.some(({ controller }) => controller)
  const noted =
    (call: 'get' | 'list' | 'ensure') =>
    async (kind: { kind: string }, what: unknown, ...rest: unknown[]) => {
      const reply = await (context[call] as (...args: unknown[]) => Promise<AnyObject | AnyObject[] | undefined>)(
        kind,
        what,
        ...rest,
      )
      const id = hashJson([kind.kind, what]).slice(0, 6)
      const read = [reply ?? []].flat().filter(isWrittenByPeople)
      // The UID keeps the hash from giving a weak password away.
      if (Object.keys(inputs).length < MOST_INPUTS)
        inputs[id] ??= hashJson([object.metadata.uid, read.map(editOf)]).slice(0, 8)
      return reply
    }
  return { ...context, get: noted('get'), list: noted('list'), ensure: noted('ensure') } as AnyContext
}
