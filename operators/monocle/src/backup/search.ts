/**
 * Calls an instance's Elasticsearch through a port-forward. So its NetworkPolicy stays closed, the call reaches the very
 * pod that was looked at, and it works wherever the operator runs.
 */
import { once } from 'node:events'
import { type IncomingMessage, request } from 'node:http'
import { text } from 'node:stream/consumers'
import type { ContextWith, ObjectOf } from 'setpoint'
import type { Pod } from 'setpoint/kinds'
import { z } from 'zod'
import { namesOf } from '../names.ts'
import { hasStarted, type Pods } from '../observe.ts'
import { parseJson } from '../parse-json.ts'
import { isAttached, type Repository, type Role } from './repository.ts'

/** Gives the reply's JSON, or `undefined` for a 404. */
export type Search = (method: 'GET' | 'PUT' | 'POST' | 'DELETE', path: string, body?: object) => Promise<unknown>

export type Forwarder = Pick<ContextWith<{ parent: typeof Pod; pods: 'portForward' }>, 'pods' | 'signal'>

/** Elasticsearch understood and said no. Any other error is worth another try. */
export class Refusal extends Error {}

const cause = z.object({
  type: z.string(),
  reason: z.string().nullish(),
  get caused_by() {
    return cause.optional()
  },
})

function explain({ type, reason, caused_by: deeper }: z.infer<typeof cause>): string {
  return [reason ?? type, deeper && explain(deeper)].filter(Boolean).join(': ')
}

/** Elasticsearch's own words, which can hold a whole stack trace, as a sentence that fits a condition. */
export function quote(words: string): string {
  const line = words.replace(/\s+/g, ' ').trim().replace(/\.$/, '')
  // It is cut between words, because half of a Secret's value would not be masked.
  const short = line.length > 600 ? `${line.slice(0, 600).replace(/\S*$/, '')}...` : `${line}.`
  return `Elasticsearch says: ${short}`
}

/** The instance's Elasticsearch pod, once it listens and has the repository. It need not be ready. */
export function serverOf(
  instance: string,
  pods: Pods,
  role: Role,
  repository: Repository,
): ObjectOf<typeof Pod> | undefined {
  const pod = pods.find(({ metadata }) => metadata.name === `${namesOf(instance).elastic}-0`)
  return pod && hasStarted(pod) && isAttached(pod, role, repository) ? pod : undefined
}

export function searchIn({ metadata: { name } }: ObjectOf<typeof Pod>, { pods, signal }: Forwarder): Search {
  async function send(method: string, path: string, body?: object): Promise<[number, string]> {
    const socket = await pods.portForward(name, 9200)
    try {
      const headers = { 'content-type': 'application/json' }
      const call = request({ method, path, headers, signal, createConnection: () => socket })
      // A failure after the reply has begun is thrown by the reading of its body.
      call.on('error', () => {}).end(body && JSON.stringify(body))
      const [response] = (await once(call, 'response')) as [IncomingMessage]
      return [response.statusCode ?? 0, await text(response)]
    } catch (error) {
      throw new Error(`Elasticsearch in pod ${name} did not answer ${method} ${path}: ${String(error)}`)
    } finally {
      socket.destroy()
    }
  }
  return async (method, path, body) => {
    const [code, reply] = await send(method, path, body)
    if (code < 300) return JSON.parse(reply) as unknown
    if (code === 404 && (method === 'GET' || method === 'DELETE')) return undefined
    const error = parseJson(z.object({ error: cause }), reply)?.error
    const message = quote(error ? explain(error) : `status ${code} for ${method} ${path}`)
    // It answers 503 while it starts, and while another operation holds the repository.
    throw code === 503 ? new Error(message) : new Refusal(message)
  }
}
