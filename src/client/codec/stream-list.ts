/**
 * A consistent list as the first events of a watch (KEP-3157), which the server sends from its cache with no pages.
 * It needs the `WatchList` feature and a recent etcd, so any failure is a reason to read pages, as in client-go.
 */
import type { KubeObject } from '../../resource/object.ts'
import type { ListCall, WatchEvent } from '../api.ts'
import { ConnectionError } from '../errors.ts'
import type { Transport } from '../http/transport.ts'
import { Deadline, onAbort } from '../http/waiting.ts'
import { watchEvents } from './watch.ts'

/** The server waits up to 3 s for its cache. One that ignores `sendInitialEvents` just falls silent. */
const LONGEST_SILENCE = 5000

export function endsInitialEvents({ type, object }: WatchEvent<KubeObject>): boolean {
  return type === 'BOOKMARK' && object.metadata.annotations?.['k8s.io/initial-events-end'] === 'true'
}

/** Resolves with the list's resourceVersion, or with `undefined` if the caller has to read pages. */
export async function streamList(transport: Transport, list: ListCall): Promise<string | undefined> {
  list.signal?.throwIfAborted()
  const ended = new AbortController()
  const stopListening = onAbort([list.signal], (reason) => ended.abort(reason))
  let silence: Deadline | undefined
  const onContact = (): void => void (silence ??= new Deadline(LONGEST_SILENCE, () => ended.abort()))
  const watch = { ...list, resourceVersion: '', sendInitialEvents: true, signal: ended.signal, onContact }
  try {
    for await (const event of watchEvents(transport, watch)) {
      if (endsInitialEvents(event)) return event.object.metadata.resourceVersion
      if (event.type !== 'ADDED') break
      silence?.restart()
      list.onItem(event.object)
    }
  } catch (error) {
    // A server that cannot be reached would not answer for pages either.
    if (list.signal?.aborted || (error instanceof ConnectionError && !silence)) throw error
  } finally {
    silence?.clear()
    stopListening()
  }
  list.onRestart?.()
  return undefined
}
