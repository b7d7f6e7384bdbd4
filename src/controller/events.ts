import type { Client } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { Event } from '../kinds/core.ts'
import { timestamp } from '../resource/conditions.ts'
import { hashJson } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'

export interface EventInput {
  readonly type: 'Normal' | 'Warning'
  readonly reason: string
  readonly message: string
}

interface Series {
  /** Occurrences, and how many of them the server has been told of. */
  seen: number
  sent: number
  sentAt: number
}

const REMEMBERED = 4096
const REFRESH_AFTER = 10 * 60_000
const LONGEST_MESSAGE = 1024

/**
 * Records Events. An Event's name is a hash of its content, so a repeat finds the first one, even after a restart.
 * Repeats update its count at the 2nd, 4th, 8th... occurrence, and otherwise every ten minutes.
 */
export class EventRecorder {
  readonly #operator: string
  readonly #series: Map<string, Series> = new Map()

  constructor(operator: string) {
    this.#operator = operator
  }

  async record(client: Client, object: AnyObject, { type, reason, message }: EventInput): Promise<void> {
    const { name: about, namespace, uid } = object.metadata
    const stem =
      about
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, '-')
        .slice(0, 200)
        .replace(/^-|-$/g, '') || 'object'
    const key = {
      name: `${stem}.${hashJson([uid, type, reason, message]).slice(0, 16)}`,
      namespace: namespace ?? 'default',
    }
    const series = this.#touch(key.name)
    if (series.seen < 2 * series.sent && performance.now() - series.sentAt < REFRESH_AFTER) return
    const [isRepeat, count, now] = [series.sent > 0, series.seen, timestamp()]
    Object.assign(series, { sent: count, sentAt: performance.now() })
    const bump = (): Promise<unknown> => client.patch(Event, key, { ...(isRepeat && { count }), lastTimestamp: now })
    const create = (): Promise<unknown> =>
      client.create(Event, {
        metadata: key,
        involvedObject: { apiVersion: object.apiVersion, kind: object.kind, name: about, namespace, uid },
        source: { component: this.#operator },
        reportingComponent: this.#operator,
        firstTimestamp: now,
        lastTimestamp: now,
        message: message.slice(0, LONGEST_MESSAGE),
        type,
        reason,
        count,
      })
    const [first, refusal, second] = isRepeat ? [bump, 'NotFound', create] : [create, 'AlreadyExists', bump]
    await first().catch((error: unknown) => {
      if (isApiError(error, refusal)) return second()
      series.sentAt = -Infinity
      throw error
    })
  }

  #touch(name: string): Series {
    const series = this.#series.get(name) ?? { seen: 0, sent: 0, sentAt: -Infinity }
    series.seen++
    this.#series.delete(name)
    this.#series.set(name, series)
    if (this.#series.size > REMEMBERED) this.#series.delete(this.#series.keys().next().value ?? '')
    return series
  }
}
