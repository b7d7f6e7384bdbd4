import { fieldOf } from '../resource/json.ts'
import type { KubeObject } from '../resource/object.ts'
import { isSecret, type Masker } from '../resource/secrets.ts'
import type { Interceptor, WatchEvent } from './api.ts'

type Events = AsyncIterable<WatchEvent<KubeObject>>

async function* noted(events: Events, masker: Pick<Masker, 'add'>): Events {
  for await (const event of events) {
    masker.add(event.object)
    yield event
  }
}

/** Shows a masker each Secret and token that a client sends or receives, before the caller can put it in a message. */
export function notingSecrets(masker: Pick<Masker, 'add'>): Interceptor {
  return {
    call(call, next) {
      if (!isSecret(call.kind) && call.subresource !== 'token') return next(call)
      if (call.body) masker.add(call.body)
      return next(call).then((reply) => {
        masker.add(isSecret(call.kind) ? reply : { stringData: { token: fieldOf(fieldOf(reply, 'status'), 'token') } })
        return reply
      })
    },
    list: (list, next) =>
      next(isSecret(list.kind) ? { ...list, onItem: (secret) => (masker.add(secret), list.onItem(secret)) } : list),
    watch: (watch, next) => (isSecret(watch.kind) ? noted(next(watch), masker) : next(watch)),
  }
}
