/** Keeps a connection to `/events`, and reports `stale` when it breaks or goes silent. */
import { type FeedEvent, HEARTBEAT } from '../wire.ts'

const RETRY = 1000

export function follow(onEvent: (event: FeedEvent) => void, onPause: () => void): void {
  let source: EventSource | undefined
  let timer: number | undefined

  function schedule(next: () => void, delay: number): void {
    clearTimeout(timer)
    timer = window.setTimeout(next, delay)
  }

  function lose(): void {
    source?.close()
    onEvent({ type: 'stale', reason: 'The app does not answer.' })
    schedule(connect, RETRY)
  }

  function connect(): void {
    source?.close()
    clearTimeout(timer)
    // A browser has six connections for each server, so a few tabs in the background would block every write.
    if (document.hidden) return onPause()
    schedule(lose, 3 * HEARTBEAT)
    source = new EventSource('/events')
    source.onerror = lose
    source.onmessage = ({ data }: MessageEvent<string>) => {
      schedule(lose, 3 * HEARTBEAT)
      onEvent(JSON.parse(data) as FeedEvent)
    }
  }

  document.addEventListener('visibilitychange', connect)
  connect()
}
