/** What a person needs to see when a wait times out. Secret values are masked. */
import type { Client } from '../client/api.ts'
import type { ObjectId, ReconcileReport } from '../controller/api/report.ts'
import { toYaml } from '../documents/write.ts'
import { Event } from '../kinds/core.ts'
import type { DraftOf, Kind } from '../resource/kind.ts'
import { formatKey, type KubeObject, type ObjectKey } from '../resource/object.ts'
import { maskSecret } from '../resource/secrets.ts'
import { compareVersions } from '../resource/version.ts'
import { formatLine, type OperatorUnderTest } from './operator-under-test.ts'
import { objectsIn, type TestScope } from './settle/pending-work.ts'

const SHOWN = 8

export async function eventsAbout(
  client: Client,
  namespace: string,
  kind?: Kind,
  key?: ObjectKey,
): Promise<DraftOf<typeof Event>[]> {
  const events = await client.list(Event, {
    namespace: kind?.scope === 'Cluster' ? 'default' : (key?.namespace ?? namespace),
  })
  return events
    .filter(({ involvedObject: about }) => (!kind || about.kind === kind.kind) && (!key || about.name === key.name))
    .sort((a, b) => compareVersions(a.metadata.resourceVersion, b.metadata.resourceVersion) ?? 0)
}

/** @param about - The object that was waited for. Default: every object that has been reconciled. */
export async function diagnose(
  client: Client,
  scope: TestScope,
  { reconciles, logs }: OperatorUnderTest,
  { kind, key }: { kind?: Kind; key?: ObjectKey } = {},
): Promise<string> {
  const [namespace = ''] = scope.namespaces
  const isParent = ({ metadata }: KubeObject): boolean => reconciles.some(({ uid }) => uid === metadata.uid)
  const objects = kind && key ? [await client.find(kind, key)] : (await objectsIn(client, scope)).filter(isParent)
  const shown = objects.slice(0, 3).flatMap((object) => (object ? printable(object) : []))
  // A warning about a child, such as a pod that was refused, often explains the parent.
  const warnings = (await eventsAbout(client, namespace)).filter(({ type }) => type === 'Warning')
  const ownEvents = kind ? await eventsAbout(client, namespace, kind, key) : []
  const events = [...new Map([...warnings, ...ownEvents].map((event) => [event.metadata.uid, event])).values()]
  const own = reconciles.filter(({ object }) => object.kind.kind === kind?.kind && object.name === key?.name)
  const complaints = logs.filter(({ level }) => level === 'warn' || level === 'error')
  const list = (lines: readonly string[]): string => lines.slice(-SHOWN).join('\n')
  const sections = {
    [shown.length > 1 ? 'Objects' : 'Object']: (await toYaml(shown)).trimEnd(),
    Events: list(
      events.map(
        ({ type, reason, involvedObject: { kind, name }, message }) => `${type} ${reason} ${kind} ${name}: ${message}`,
      ),
    ),
    'Last reconciles': list((own.length > 0 ? own : reconciles).map(describeReconcile)),
    'Last warnings and errors': list(complaints.map(formatLine)),
  }
  return Object.entries(sections)
    .map(([title, text]) => `${title}:\n${(text || 'none').replace(/^/gm, '  ')}`)
    .join('\n\n')
}

function printable({ apiVersion, kind, metadata: { managedFields: _, ...metadata }, ...content }: KubeObject): object {
  return maskSecret({ apiVersion, kind, metadata, ...content })
}

function describeReconcile({ object, handler, triggers, writes, result, message }: ReconcileReport): string {
  const named = ({ kind, name }: ObjectId): string => `${kind.kind} ${name}`
  const why = triggers.map(({ cause, object }) => (object ? `${named(object)} ${cause}` : cause)).join(', ')
  const wrote = writes.map(
    (write) => `${write.verb} ${named(write)}${write.subresource ? `/${write.subresource}` : ''}`,
  )
  return (
    `${handler ?? 'release'} ${object.kind.kind} ${formatKey(object)} (${why}): ${result}` +
    `${message ? `: ${message}` : ''}; writes: ${wrote.join(', ') || 'none'}`
  )
}
