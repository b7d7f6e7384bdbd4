import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { Event } from '../../kinds/core.ts'
import { timestamp } from '../../resource/conditions.ts'
import { messageOf } from '../../resource/errors.ts'
import { hashJson } from '../../resource/json.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { isNamespaceTerminating } from '../api/errors.ts'

export interface EventInput {
  readonly type: 'Normal' | 'Warning'
  readonly reason: string
  readonly message: string
  /** Default: the object that is being reconciled. */
  readonly about?: AnyObject
  /** Events with one type, reason and series are repeats of one Event, which shows the latest message. Default: the message. */
  readonly series?: string
  /** Send it now, although it is a repeat that is not yet due. */
  readonly isNews?: boolean
}

interface Series {
  /** Occurrences, and how many of them the server has been told of. */
  seen: number
  sent: number
  sentAt: number
  message?: string
}

const REMEMBERED = 4096
const REFRESH_AFTER = 10 * 60_000
const LONGEST_MESSAGE = 1024

/**
 * Records Events. An Event's name is a hash of its series, so a repeat finds the first one, even after a restart.
 * Repeats update its count at the 2nd, 4th, 8th... occurrence, and otherwise every ten minutes.
 */
export class EventRecorder {
  readonly #operator: string
  readonly #series: Map<string, Series> = new Map()

  constructor(operator: string) {
    this.#operator = operator
  }

  async record(client: Client, object: AnyObject, input: EventInput): Promise<void> {
    const { type, reason, isNews } = input
    const message = input.message.slice(0, LONGEST_MESSAGE)
    const { name: about, namespace, uid } = object.metadata
    const stem =
      about
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, '-')
        .slice(0, 200)
        .replace(/^-|-$/g, '') || 'object'
    const key = {
      name: `${stem}.${hashJson([uid, type, reason, input.series ?? message]).slice(0, 16)}`,
      namespace: namespace ?? 'default',
    }
    const series = this.#touch(key.name)
    const isDue = series.seen >= 2 * series.sent || performance.now() - series.sentAt >= REFRESH_AFTER
    if (!isDue && !(isNews && message !== series.message)) return
    const [isRepeat, count, now] = [series.sent > 0, series.seen - series.sent, timestamp()]
    Object.assign(series, { sent: series.seen, sentAt: performance.now(), message })
    // The count goes on from the stored one, to which an earlier process or another replica may have added.
    const bump = async (): Promise<unknown> => {
      const stored = await client.patch(Event, key, { message, lastTimestamp: now })
      return client.patch(Event, key, { count: (stored.count ?? 0) + count })
    }
    const create = (): Promise<unknown> =>
      client.create(Event, {
        metadata: key,
        involvedObject: { apiVersion: object.apiVersion, kind: object.kind, name: about, namespace, uid },
        source: { component: this.#operator },
        reportingComponent: this.#operator,
        firstTimestamp: now,
        lastTimestamp: now,
        message,
        type,
        reason,
        count,
      })
    const [first, refusal, second] = isRepeat ? [bump, 'NotFound', create] : [create, 'AlreadyExists', bump]
    await first().catch((error: unknown) => {
      if (isApiError(error, refusal)) return second()
      Object.assign(series, { sent: series.sent - count, sentAt: -Infinity })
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

/** Sends one reconcile's Events in the background, in order. A lost Event is not worth a failed reconcile. */
export class EventQueue {
  readonly #send: (event: EventInput) => Promise<void>
  readonly #log: Logger
  #sent: Promise<void> = Promise.resolve()

  constructor(send: (event: EventInput) => Promise<void>, log: Logger) {
    this.#send = send
    this.#log = log
  }

  add(event: EventInput): void {
    this.#sent = this.#sent
      .then(() => this.#send(event))
      .catch((error: unknown) => {
        const lacksRight = event.about && isApiError(error, 403) && !isNamespaceTerminating(error)
        this.#log[lacksRight ? 'warn' : 'debug'](`An Event was not recorded. ${messageOf(error)}`)
      })
  }

  flush(): Promise<void> {
    return this.#sent
  }
}
