/** Shows a masker each Secret that a client sends or receives, before the caller can put its values in a message. */
import type { Kind } from '../resource/kind.ts'
import { isSecret } from '../resource/secrets.ts'
import type { Client } from './api.ts'

export function notingSecrets(client: Client, note: (secret: object) => void): Client {
  const noting = client.intercept(async (call, next) => {
    if (!isSecret(call.kind)) return next(call)
    if (call.body) note(call.body)
    const reply = await next(call)
    note(reply)
    return reply
  })
  return notingCollections(noting, note)
}

/** Lists and watches do not pass an interceptor. */
function notingCollections(client: Client, note: (secret: object) => void): Client {
  const [listEach, watch, intercept] = [
    client.listEach.bind(client),
    client.watch.bind(client),
    client.intercept.bind(client),
  ]
  async function* noted<E extends object>(events: AsyncIterable<E>): AsyncIterable<E> {
    for await (const event of events) {
      if ('object' in event && event.object) note(event.object)
      yield event
    }
  }
  const overrides: Pick<Client, 'listEach' | 'watch' | 'intercept'> = {
    intercept: (...args) => notingCollections(intercept(...args), note),
    watch: <K extends Kind>(kind: K, options: Parameters<Client['watch']>[1]) =>
      isSecret(kind) ? noted(watch(kind, options)) : watch(kind, options),
    listEach: (kind, options, onItem) =>
      listEach(kind, options, (object) => {
        if (isSecret(kind)) note(object)
        onItem(object)
      }),
  }
  return Object.assign(client, overrides)
}
