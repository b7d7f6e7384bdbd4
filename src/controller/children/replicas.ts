/** A body that leaves `replicas` out hands the count over to an autoscaler or a person, and must not scale down. */
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import { ChildRefusedError } from '../api/errors.ts'
import { childId } from '../api/report.ts'
import type { Body } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { takeOverFields } from './field-managers.ts'
import { valueAt } from './field-set.ts'

/** The live count, if the body has none. A count of zero is not kept, since no autoscaler would raise it. */
export function replicasToKeep(body: Body, live: AnyObject): number | undefined {
  const replicas = valueAt(live, 'spec', 'replicas')
  const isLeftOut = valueAt(body, 'spec') && valueAt(body, 'spec', 'replicas') === undefined
  return isLeftOut && typeof replicas === 'number' && replicas > 0 ? replicas : undefined
}

/** Writes a body with this count in it, and then gives the field up. */
export async function writeKeeping(
  { client, parent }: ChildClient,
  kind: Kind,
  body: Body,
  replicas: number | undefined,
  write: (body: Body) => Promise<AnyObject>,
): Promise<AnyObject> {
  const spec = valueAt(body, 'spec')
  if (replicas === undefined || !spec || valueAt(spec, 'replicas') !== undefined) return write(body)
  let child: AnyObject
  try {
    child = await write(Object.assign({ ...body }, { spec: { ...spec, replicas } }))
  } catch (error) {
    // A custom kind may allow no count beside what the body has in its place.
    if (isBuiltIn(kind) || !(error instanceof ChildRefusedError) || error.reason !== 'InvalidChild') throw error
    return write(body)
  }
  return (child.metadata.uid && (await takeOverFields(client, kind, child, parent.marks.operator, [], body))) || child
}

/** Records the count on the parent, because the reconcile ends while the old child is being deleted. */
export async function rememberReplicas(
  { parent }: ChildClient,
  kind: Kind,
  body: Body,
  replicas: number,
): Promise<void> {
  parent.record.replicas = { ...parent.record.replicas, [childId(kind, body.metadata)]: replicas }
  parent.keepRecord()
  await parent.saveMarks()
}

/** Makes a child with the count that is on record for it, if there is one. */
export async function createKeeping(
  children: ChildClient,
  kind: Kind,
  body: Body,
  create: (body: Body) => Promise<AnyObject>,
): Promise<AnyObject> {
  const [{ record }, id] = [children.parent, childId(kind, body.metadata)]
  const child = await writeKeeping(children, kind, body, record.replicas?.[id], create)
  const { [id]: _, ...rest } = record.replicas ?? {}
  record.replicas = Object.keys(rest).length > 0 ? rest : undefined
  return child
}
