import { isJsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { KubeObject } from '../../resource/object.ts'
import type { ListCall } from '../api.ts'
import { encodeSelection } from './encode.ts'
import { isApiError, type RequestTarget } from '../errors.ts'
import { failed, malformed, parseReply, tooLarge } from './explain.ts'
import { ListSplitter } from './split-list.ts'
import type { Transport } from '../http/transport.ts'

interface Page {
  readonly metadata?: { readonly resourceVersion?: string; readonly continue?: string }
  readonly items?: unknown
}

/** Built-in list items come with no type, and metadata-only replies with that of PartialObjectMetadata. */
export function withType(object: KubeObject, kind: Kind, target: RequestTarget): KubeObject {
  if (!isJsonObject(object?.metadata)) throw malformed(target)
  object.apiVersion = kind.apiVersion
  object.kind = kind.kind
  return object
}

export const PAGE_SIZE: number = 500

/** Hands over each object of a consistent list as it arrives. Resolves with the list's resourceVersion. */
export async function listPages(transport: Transport, list: ListCall): Promise<string> {
  const { kind, onItem, onRestart } = list
  let limit = list.pageSize ?? PAGE_SIZE
  const { maxResponseBytes } = transport
  let token: string | undefined
  for (;;) {
    const request = encodeSelection('list', list, { limit: limit < Infinity && limit, continue: token })
    const { target } = request
    const overflow = (): never => {
      throw tooLarge(target, maxResponseBytes)
    }
    let [count, surplus] = [0, 0]
    const take = (json: string): void => {
      // The size limit is per object, so that a full page of large ones fits. What we did not ask for shares one allowance.
      if (++count > limit && (surplus += json.length) > maxResponseBytes) overflow()
      onItem(withType(parseReply(json, target), kind, target))
    }
    const splitter = new ListSplitter(take, maxResponseBytes, overflow)
    try {
      await transport.stream(request, { data: (chunk) => splitter.push(chunk) })
    } catch (error) {
      if (!token || !onRestart || limit === Infinity || !isApiError(error, 410)) throw error
      // etcd was compacted between two pages, and may be again. client-go's pager also asks for everything at once then.
      onRestart()
      token = undefined
      limit = Infinity
      continue
    }

    const { metadata, items } = parseReply<Page>(splitter.finish(), target)
    // Any other JSON would pass for an empty list, and a cache would take that as the deletion of everything.
    if (items === undefined) throw malformed(target)
    if (!metadata?.continue) return metadata?.resourceVersion ?? ''
    if (metadata.continue === token) throw failed(target, 'the server gives the same page again and again')
    token = metadata.continue
  }
}
