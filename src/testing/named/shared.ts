/**
 * CRDs and namespaces that several tests need under one name, on a cluster that is not ours.
 *
 * One that the kit creates lists its users, each as an annotation with the name and UID of a namespace that the user
 * made. The last to leave deletes it. An object with no such living user is someone else's, even if it is a copy of
 * ours, and is never written to.
 */
import type { Client } from '../../client/api.ts'
import { ignoreStatus, isApiError } from '../../client/errors.ts'
import { untilNoProblem } from '../../cluster/poll.ts'
import { Namespace } from '../../kinds/core.ts'
import type { Kind } from '../../resource/kind.ts'
import type { KubeObject, MetadataInput } from '../../resource/object.ts'

const USER = 'users.test.setpoint.dev/'
const RACED = 'another test keeps changing'

export interface SharedObject {
  readonly kind: Kind
  readonly name: string
}

async function livingUsers(client: Client, { metadata }: KubeObject): Promise<string[]> {
  const users: string[] = []
  for (const [key, uid] of Object.entries(metadata.annotations ?? {})) {
    const name = key.slice(USER.length)
    if (key.startsWith(USER) && (await client.find(Namespace, { name }))?.metadata.uid === uid) users.push(name)
  }
  return users
}

/** Repeats a step that lost a race with another test. */
function untilUnraced(what: string, step: () => Promise<string | undefined>): Promise<void> {
  const raced = (error: unknown): string => {
    if (isApiError(error, 409) || isApiError(error, 404)) return `${RACED} ${what}`
    throw error
  }
  return untilNoProblem(() => step().catch(raced))
}

/** Creates the object or joins its users. Gives false, and writes nothing, if it is someone else's. */
export async function join(
  client: Client,
  { kind, name }: SharedObject,
  body: { readonly metadata?: MetadataInput },
  user: KubeObject,
): Promise<boolean> {
  const mark = { [USER + user.metadata.name]: user.metadata.uid }
  let joined = false
  await untilUnraced(`the ${kind.kind} ${name}`, async () => {
    const live = await client.find(kind, { name }, { metadataOnly: true })
    if (live?.metadata.deletionTimestamp) return `the ${kind.kind} ${name} is still being deleted`
    if (!live) {
      const annotations = { ...body.metadata?.annotations, ...mark }
      await client.create(kind, { ...body, metadata: { ...body.metadata, name, annotations } })
    } else {
      const { resourceVersion } = live.metadata
      if ((await livingUsers(client, live)).length === 0) {
        // Its last user may have deleted it since we read it.
        const again = await client.get(kind, { name }, { metadataOnly: true })
        return again.metadata.resourceVersion === resourceVersion ? undefined : `${RACED} the ${kind.kind} ${name}`
      }
      await client.patch(kind, { name }, { metadata: { resourceVersion, annotations: mark } })
    }
    joined = true
    return undefined
  })
  return joined
}

/** Stops using the object. The last user deletes it, if `mayGo` agrees. */
export async function leave(
  client: Client,
  { kind, name }: SharedObject,
  user: KubeObject,
  mayGo: (object: KubeObject) => Promise<boolean>,
): Promise<void> {
  const key = USER + user.metadata.name
  await untilUnraced(`the ${kind.kind} ${name}`, async () => {
    const live = await client.find(kind, { name })
    if (live?.metadata.annotations?.[key] !== user.metadata.uid) return undefined
    const { uid, resourceVersion } = live.metadata
    const isLast = (await livingUsers(client, live)).every((each) => each === user.metadata.name)
    if (isLast && (await mayGo(live))) await client.delete(kind, { name }, { uid, resourceVersion })
    else
      await client
        .patch(kind, { name }, { metadata: { resourceVersion, annotations: { [key]: null } } })
        .catch(ignoreStatus(404))
    return undefined
  })
}
