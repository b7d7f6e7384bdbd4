/** Turns what an author wrote for a child into the body to send. */
import { TerminalError } from '../../resource/errors.ts'
import { cloneJson, fieldOf, hashJson, isJsonObject, type JsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import { withoutNulls } from '../../resource/nulls.ts'
import type { AnyObject, KubeObject, MetadataInput, ObjectKey } from '../../resource/object.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import { foldStringData, isSecret } from '../../resource/secrets.ts'
import { isBookkeeping, type Origin } from '../api/marks.ts'
import type { JobRecord } from '../api/record.ts'
import { describe } from '../api/report.ts'
import { withoutRepeats } from './env.ts'
import { marked, type Owner, takesOwnerReference, withRetention } from './ownership.ts'

export interface Body {
  readonly apiVersion: string
  readonly metadata: MetadataInput & ObjectKey
}

/** Only the first four are sent, so the server could not refuse a misspelt one. The others come with a copied object. */
const METADATA =
  /^(labels|annotations|finalizers|ownerReferences|name|generateName|namespace|uid|resourceVersion|generation|selfLink|managedFields|creationTimestamp|deletion\w+)$/

/** Changes the part of a body that is called `name`, inside the field `holder`. Items of a list have the list's name. */
type Mend = (part: unknown, name: string, holder: string) => unknown

/** Copies only what `mend` changes, and the way to it. */
function mended(value: unknown, mend: Mend, name: string = ''): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) {
    const items = value.map((item) => mended(item, mend, name))
    return items.every((item, i) => item === value[i]) ? value : items
  }
  let result: object = value
  for (const key of Object.keys(value)) {
    const part = (value as JsonObject)[key]
    const next = mended(mend(part, key, name), mend, key)
    if (next !== part) result = { ...result, [key]: next }
  }
  return result
}

/** Authors pass annotations on to pods, which would restart whenever our bookkeeping among them changed. */
const withoutBookkeeping: Mend = (part, name, holder) =>
  holder === 'annotations' && (isBookkeeping(name) || name.endsWith('.setpoint.dev/parent')) ? undefined : part

/** Respells what a create accepts, and what server-side apply would refuse or fight over. */
function applicable(kind: Kind, content: object): Mend {
  return (part, name, holder) => {
    if (name === 'env' && /^(c|initC)ontainers$/.test(holder) && Array.isArray(part)) return withoutRepeats(part)
    // The server would file the port under the empty protocol, and store it under TCP.
    if (name === 'protocol' && holder === 'ports' && part === '' && isBuiltIn(kind)) return undefined
    // A controller fills in the rules of an aggregated ClusterRole, and even an empty list of ours would wipe them.
    if (name === 'rules' && kind.kind === 'ClusterRole' && fieldOf(content, 'aggregationRule')) return undefined
    return withoutBookkeeping(part, name, holder)
  }
}

/** `stringData` is encoded here, so the server cannot refuse a number or a map in it, as an unquoted template gives. */
function checkValues(secret: object, what: string): void {
  for (const field of ['data', 'stringData']) {
    const values = fieldOf(secret, field) ?? {}
    const bad = isJsonObject(values)
      ? Object.keys(values).find((key) => values[key] !== undefined && typeof values[key] !== 'string')
      : ''
    if (bad !== undefined)
      throw new TerminalError(
        `Cannot make ${what}: ${bad ? `${field}.${bad} must be a string. Quote it` : `${field} must be a map`}.`,
        { reason: 'InvalidChild' },
      )
  }
}

/** The author's body, completed and marked. */
export function bodyOf(
  owner: Owner,
  kind: Kind,
  key: ObjectKey,
  origin: Origin,
  given: object,
  retain?: boolean,
): Body {
  if (isSecret(kind)) checkValues(given, describe(kind, key))
  const {
    status: _,
    metadata: input,
    ...content
  } = (isSecret(kind) ? foldStringData(given) : withoutNulls(kind, given)) as {
    metadata?: MetadataInput
    status?: unknown
  }
  const { finalizers, ownerReferences } = input ?? {}
  const unknown = Object.keys(input ?? {}).find((field) => !METADATA.test(field))
  if (unknown)
    throw new TerminalError(`Cannot make ${describe(kind, key)}: metadata has no field "${unknown}".`, {
      reason: 'InvalidChild',
    })
  const annotations = withRetention(input?.annotations, owner.marks, retain)
  const labels = { 'app.kubernetes.io/managed-by': owner.marks.operator, ...input?.labels }
  const metadata = marked(owner, key, origin, { annotations, finalizers, ownerReferences, labels })
  const mend = origin === 'applied' ? applicable(kind, content) : withoutBookkeeping
  const body = { ...(mended(content, mend) as object), apiVersion: kind.apiVersion, kind: kind.kind }
  return { ...body, metadata: { ...metadata, name: key.name, namespace: key.namespace } }
}

/**
 * Adds the hash of a body to it. The parent's UID is left out, so that a child restored from backup still matches.
 * The hash is a stored format: if it covered other marks than these, an upgrade would run every replaced Job again.
 */
export function withHash({ object, marks }: Owner, kind: Kind, body: Body): [Body, string] {
  const { metadata } = body
  const isNear = takesOwnerReference(object, metadata)
  const hash = hashJson({
    ...body,
    metadata: {
      ...metadata,
      annotations: { ...metadata.annotations, [marks.owner]: undefined, ...(isNear && { [marks.place]: undefined }) },
      ownerReferences: metadata.ownerReferences?.filter(({ uid }) => uid !== object.metadata.uid),
    },
    salt: isSecret(kind) ? object.metadata.uid : undefined,
  })
  return [{ ...body, metadata: { ...metadata, annotations: { ...metadata.annotations, [marks.hash]: hash } } }, hash]
}

/** What a handler gets for a child that is not stored: a Job that has expired, or one in a terminating namespace. */
export function standIn(body: Body, finished?: JobRecord): AnyObject {
  const metadata = { ...body.metadata, uid: finished?.uid ?? '', resourceVersion: '' }
  return cloneJson<object>({ ...body, metadata, status: finished?.status }) as KubeObject
}
