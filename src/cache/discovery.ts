/** Tells whether an absent optional kind has appeared. Discovery needs no RBAC rule, and never reaches etcd. */
import type { Client } from '../client/api.ts'
import { type Kind, typeKey } from '../resource/kind.ts'

/** How long an answer serves the kind's other watches, of which there is one for each namespace. */
const SHARED_FOR = 1500

const answers: WeakMap<Client, Map<string, Promise<boolean>>> = new WeakMap()

/** False only if the server says that it lacks the kind. After any failure, a list can tell more. */
export function mayBeServed(client: Client, kind: Kind): Promise<boolean> {
  const recent = answers.get(client) ?? new Map<string, Promise<boolean>>()
  const key = typeKey(kind)
  const known = recent.get(key)
  if (known) return known
  const answer = client
    .discover(kind.apiVersion, kind.kind)
    .then(Boolean, () => true)
    .finally(() => setTimeout(() => recent.delete(key), SHARED_FOR).unref())
  answers.set(client, recent.set(key, answer))
  return answer
}
