/**
 * One watch request as a stream of events, in time linear in its bytes however they are cut.
 * Events that arrived before a failure are delivered first. A slow reader slows the server, and does not fill memory.
 */
import { ConfigError } from '../../resource/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import type { KubeObject } from '../../resource/object.ts'
import type { WatchCall, WatchEvent } from '../api.ts'
import type { Exchange } from '../http/connection.ts'
import { encodeSelection } from './encode.ts'
import type { RequestTarget, Status } from '../errors.ts'
import { cannot, malformed, parseReply, refusal, tooLarge } from './explain.ts'
import { Fragments } from './fragments.ts'
import { withType } from './list.ts'
import type { Transport } from '../http/transport.ts'
import { throwIfAborted } from '../http/waiting.ts'

const NEWLINE = 0x0a
const HIGH_WATER = 1 << 20
/** The server's clock may run a little faster than ours. */
const TIMER_SLACK = 500
const TYPES = new Set(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'])

export async function* watchEvents(transport: Transport, watch: WatchCall): AsyncGenerator<WatchEvent<KubeObject>> {
  const { kind, resourceVersion, onContact, onCutShort, sendInitialEvents, timeoutSeconds } = watch
  const done = new AbortController()
  // With no real version to start from, asking for bookmarks makes it a streaming list, which fails on an older etcd.
  const allowWatchBookmarks = sendInitialEvents || (resourceVersion !== '' && resourceVersion !== '0')
  const resourceVersionMatch = sendInitialEvents && 'NotOlderThan'
  const parameters = { watch: true, allowWatchBookmarks, resourceVersion, sendInitialEvents, resourceVersionMatch }
  const request = { ...encodeSelection('watch', watch, parameters, done.signal), timeoutSeconds }
  const { target } = request
  if (typeof resourceVersion !== 'string')
    throw new ConfigError(`${cannot(target)}: give the resourceVersion to start from, which listEach returns.`)

  const chunks: Buffer[] = []
  let buffered = 0
  let exchange: Exchange | undefined
  let wake: (() => void) | undefined
  let ended = false
  let dueAt = Infinity
  const streaming = transport.stream(request, {
    start(started) {
      exchange = started
      onContact?.()
    },
    data(chunk) {
      chunks.push(chunk)
      if ((buffered += chunk.length) > HIGH_WATER) exchange?.pause()
      onContact?.()
      wake?.()
    },
    alive: onContact,
    // Another connection may lead to a restored server, so a caller who asks to know gets to check first.
    lost() {
      dueAt = Infinity
      if (onCutShort) done.abort()
    },
    lasts: (duration) => (dueAt = performance.now() + duration - TIMER_SLACK),
  })
  const end = (): void => {
    ended = true
    wake?.()
  }
  streaming.then(end, end)

  const line = new Fragments(transport.maxResponseBytes, () => {
    throw tooLarge(target, transport.maxResponseBytes)
  })
  try {
    while (chunks.length > 0 || !ended) {
      if (chunks.length === 0) await new Promise<void>((resolve) => (wake = resolve))
      if (buffered > HIGH_WATER) exchange?.resume()
      buffered = 0
      for (const chunk of chunks.splice(0)) {
        let start = 0
        for (let stop; (stop = chunk.indexOf(NEWLINE, start)) >= 0; start = stop + 1) {
          const text = line.finish(chunk, start, stop)
          throwIfAborted(request.signals)
          if (text.trim()) yield parseEvent(text, kind, target)
        }
        line.add(chunk.subarray(start))
      }
    }
    await streaming.catch((error: unknown) => (done.signal.aborted ? undefined : Promise.reject(error)))
    if (performance.now() < dueAt) onCutShort?.()
    const last = line.finish(Buffer.alloc(0), 0, 0)
    if (last.trim()) yield parseEvent(last, kind, target)
  } finally {
    done.abort()
  }
}

function parseEvent(text: string, kind: Kind, target: RequestTarget): WatchEvent<KubeObject> {
  const event = parseReply<WatchEvent<KubeObject> | { type: 'ERROR'; object?: Status }>(text, target)
  if (event.type === 'ERROR') throw refusal(target, { ...event.object, code: event.object?.code ?? 500 }, String)
  if (!TYPES.has(event.type)) throw malformed(target)
  withType(event.object, kind, target)
  return event
}
