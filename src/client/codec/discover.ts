import type { Kind } from '../../resource/kind.ts'
import { ignoreStatus } from '../errors.ts'
import { groupPath, JSON_TYPE } from './encode.ts'
import { parseReply } from './explain.ts'
import type { Transport } from '../http/transport.ts'

/** What the server says of a group, or of one of its versions. */
interface Discovery {
  readonly versions?: readonly { readonly groupVersion: string }[]
  readonly resources?: readonly { readonly name: string; readonly kind: string; readonly namespaced: boolean }[]
}

/** Asks the server every time, because CRDs come and go. */
export async function discoverKind(
  transport: Transport,
  apiVersion: string,
  kind: string,
  signal: AbortSignal | undefined,
): Promise<Kind | undefined> {
  const slash = apiVersion.indexOf('/')
  const [group, version] = [apiVersion.slice(0, Math.max(slash, 0)), apiVersion.slice(slash + 1)]
  const target = { verb: 'discover', resource: apiVersion }
  const read = async (path: string): Promise<Discovery> => {
    const reply = await transport
      .fetch({ target, lane: 'requests', method: 'GET', path, query: '', accept: JSON_TYPE, signals: [signal] })
      .catch(ignoreStatus(404))
    return reply ? parseReply<Discovery>(reply.toString(), target) : {}
  }
  const path = groupPath(group, version, target)
  if (group && version === '*') {
    for (const { groupVersion } of (await read(path.slice(0, -'/*'.length))).versions ?? []) {
      const served = await discoverKind(transport, groupVersion, kind, signal)
      if (served) return served
    }
    return undefined
  }
  const { resources = [] } = await read(path)
  const found = resources.find((each) => each.kind === kind && !each.name.includes('/'))
  if (!found) return undefined
  const scope = found.namespaced ? 'Namespaced' : 'Cluster'
  const hasStatus = resources.some(({ name }) => name === `${found.name}/status`)
  return { group, version, apiVersion, kind, plural: found.name, scope, hasStatus }
}
