/** Folds the writes of a plan into one change for each object, leaving out the server's and Setpoint's bookkeeping. */
import type { WriteRecord } from '../controller/api/report.ts'
import { maskObject } from '../operator/mask-report.ts'
import { maskFormerValues } from '../resource/former-values.ts'
import { cloneJson, equalJson, fieldOf, mergePatch, omit } from '../resource/json.ts'
import { isKeptField } from '../resource/kept-annotation.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { isSecret } from '../resource/secrets.ts'
import type { Mask } from '../telemetry/masked-logger.ts'
import { type DryRun, idOf, patched } from './dry-run.ts'

/** What would happen to one object. The values of Secrets are masked. */
export interface PlannedChange {
  /** `recreate` is a delete and a create. */
  readonly action: 'create' | 'update' | 'recreate' | 'delete' | 'exec' | 'port-forward'
  readonly apiVersion: string
  readonly kind: string
  readonly namespace?: string
  readonly name: string
  /** Whether running pods would be replaced or stopped. */
  readonly restartsPods: boolean
  readonly before?: object
  /** For `exec` the container and the command, and for `port-forward` the port. */
  readonly after?: object
}

/** The metadata that the server sets, and that an apply would refuse. */
export const SERVER_FIELDS: string[] = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'managedFields',
  'selfLink',
]
const NOISY_ANNOTATION =
  /\.setpoint\.dev\/(hash|owner|place|.*\.(record|ensured))$|^(kubectl\.kubernetes\.io\/last-applied-configuration|deployment\.kubernetes\.io\/revision)$/
const STATUS_NOISE = ['lastTransitionTime', 'lastEvaluation', 'observedGeneration']
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/

function unlessEmpty(object: object): object | undefined {
  return Object.keys(object).length > 0 ? object : undefined
}

function identityOf({
  kind,
  namespace,
  name,
}: WriteRecord): Pick<PlannedChange, 'apiVersion' | 'kind' | 'namespace' | 'name'> {
  return { apiVersion: kind.apiVersion, kind: kind.kind, namespace, name }
}

/** Status is shown only if the operator writes it. Times in it are hidden, since they only say when the plan was made. */
function displayed(object: AnyObject, hasOwnStatus: boolean): object {
  const { apiVersion, kind, metadata, status, ...content } = object as AnyObject & { status?: unknown }
  const quiet = (key: string, value: unknown): unknown =>
    STATUS_NOISE.includes(key) ? undefined : typeof value === 'string' && TIME.test(value) ? '(a time)' : value
  const shown = {
    metadata: {
      ...omit(metadata, (key) => SERVER_FIELDS.includes(key)),
      annotations: unlessEmpty(omit(metadata.annotations, (key) => NOISY_ANNOTATION.test(key) || isKeptField(key))),
      ownerReferences: metadata.ownerReferences?.map((owner) => omit(owner, (key) => /^(uid|block)/.test(key))),
    },
    ...content,
    status: hasOwnStatus && status ? unlessEmpty(JSON.parse(JSON.stringify(status, quiet)) as object) : undefined,
  }
  return cloneJson({ apiVersion, kind, ...shown })
}

function restartsPods(
  action: PlannedChange['action'],
  orphans: boolean,
  before?: AnyObject,
  after?: AnyObject,
): boolean {
  if (!before) return false
  const spec = (object: AnyObject | undefined, ...keys: string[]): unknown =>
    ['spec', ...keys].reduce<unknown>(fieldOf, object)
  const goes = action !== 'update' && !orphans
  if (before.apiVersion === 'v1' && before.kind === 'Pod') return action !== 'update'
  if (before.kind === 'Job') return goes && Boolean(fieldOf(fieldOf(before, 'status'), 'active'))
  if (before.apiVersion !== 'apps/v1' || !spec(before, 'template') || spec(before, 'replicas') === 0) return false
  const rolls =
    before.kind !== 'ReplicaSet' && !spec(after, 'paused') && spec(after, 'updateStrategy', 'type') !== 'OnDelete'
  return goes || (after !== undefined && rolls && !equalJson(spec(before, 'template'), spec(after, 'template')))
}

function changeOf(
  writes: readonly [WriteRecord, ...WriteRecord[]],
  { orphaning }: DryRun,
  mask: Mask,
  isUsers: (id: string) => boolean,
): PlannedChange | undefined {
  const [{ kind, name, namespace, before }] = writes
  const id = idOf(kind, { name, namespace })
  let [after, deleted] = [before, false]
  for (const write of writes) {
    // The reply to an apply is based on the stored object, so only each write's own difference counts.
    if (write.verb === 'delete' || write.subresource === 'eviction') [after, deleted] = [undefined, true]
    else if (after && write.before && write.after)
      after = patched(after, mergePatch(write.before, write.after)) as AnyObject
    else after = write.after ?? after
  }
  if (!before && !after && !deleted) return undefined
  const action = !after ? 'delete' : deleted ? 'recreate' : before ? 'update' : 'create'
  const hasOwnStatus = !deleted && writes.some(({ subresource }) => subresource === 'status')
  // The installed operator may have copied a Secret that this version does not read, or that has changed since.
  const former =
    before && !isSecret(kind) ? maskFormerValues(before, { successor: after, mask, isKnown: isUsers(id) }) : before
  const was = former && displayed(maskObject(former, mask), hasOwnStatus)
  const will = after && displayed(maskObject(after, mask), hasOwnStatus)
  // Two values that are both masked may still differ.
  const [rawWas, rawWill] = [before, after].map((each) => each && displayed(each, hasOwnStatus))
  if (action === 'update' && equalJson(rawWas, rawWill)) return undefined
  const evicted = writes.some(({ subresource }) => subresource === 'eviction')
  const restarts = evicted || restartsPods(action, orphaning.has(id), before, after)
  return cloneJson({ action, ...identityOf(writes[0]), restartsPods: restarts, before: was, after: will })
}

/** Shown as a change of a Scale, because a custom kind may keep its replicas in any field. */
function scalingOf(write: WriteRecord, { scaled }: DryRun): PlannedChange | undefined {
  const replicas = scaled.get(idOf(write.kind, write))
  if (!replicas || replicas.from === replicas.to) return undefined
  const [before, after] = [replicas.from, replicas.to].map((count) => ({ kind: 'Scale', spec: { replicas: count } }))
  return { action: 'update', ...identityOf(write), restartsPods: replicas.to < replicas.from, before, after }
}

/** What would be done inside pods, by pod and then in order. Input is never shown. */
export function streamsOf({ streams }: DryRun, mask: Mask): PlannedChange[] {
  return streams
    .toSorted((a, b) => formatKey(a).localeCompare(formatKey(b)))
    .map((call) => ({
      action: call.subresource === 'exec' ? 'exec' : 'port-forward',
      apiVersion: 'v1',
      kind: 'Pod',
      namespace: call.namespace,
      name: call.name,
      restartsPods: false,
      after: cloneJson(
        call.subresource === 'exec'
          ? { container: call.container, command: call.command.map(mask), stdin: call.input && '(not shown)' }
          : { port: call.port },
      ),
    }))
}

/** @param isUsers - Whether a user wrote the object with this id, and not a handler. */
export function changesOf(
  writes: readonly WriteRecord[],
  dryRun: DryRun,
  mask: Mask,
  isUsers: (id: string) => boolean,
): PlannedChange[] {
  const byObject = new Map<string, [WriteRecord, ...WriteRecord[]]>()
  for (const write of writes.filter(({ error }) => !error)) {
    const id = idOf(write.kind, write) + (write.subresource === 'scale' ? ' scale' : '')
    const earlier = byObject.get(id)
    if (earlier) earlier.push(write)
    else byObject.set(id, [write])
  }
  return [...byObject.values()].flatMap(
    (some) =>
      (some[0].subresource === 'scale' ? scalingOf(some[0], dryRun) : changeOf(some, dryRun, mask, isUsers)) ?? [],
  )
}
