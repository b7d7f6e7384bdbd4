/** What a test has told the simulated node to answer to exec, logs and port-forward. */
import type { Duplex } from 'node:stream'
import type { Client } from '../client/api.ts'
import { matchesTarget, type NodeTarget } from '../cluster/node/rules.ts'
import { Pod } from '../kinds/core.ts'
import { fieldOf } from '../resource/json.ts'
import type { ObjectOf } from '../resource/kind.ts'
import type { ObjectKey } from '../resource/object.ts'
import { formatLabels } from '../resource/selector.ts'

/** A command that has reached the simulated node. */
export interface ExecRequest {
  readonly pod: ObjectOf<typeof Pod>
  readonly container: string
  readonly command: readonly string[]
  /** All of it, as UTF-8. */
  readonly stdin: string
}

/** How a scripted command ends. */
export interface ExecAnswer {
  readonly stdout?: string | Uint8Array
  readonly stderr?: string | Uint8Array
  /** Default 0. */
  readonly exitCode?: number
  /** End the stream after the output with no exit status, as when the node is lost. */
  readonly cutOff?: boolean
}

/** A read of a log that has reached the simulated node. */
export interface LogRequest {
  readonly pod: ObjectOf<typeof Pod>
  readonly container: string
  readonly previous: boolean
  readonly follow: boolean
}

/** A whole log, or its pieces as they are written. The log ends with them. */
export type LogAnswer = string | AsyncIterable<string>

/** A connection that has reached the simulated node. */
export interface ForwardRequest {
  readonly pod: ObjectOf<typeof Pod>
  readonly port: number
}

/** An answer, or a function that gives one. With `undefined` it leaves the request to an earlier script. */
export type Answering<Request, Answer> =
  Answer | ((request: Request) => Answer | undefined | Promise<Answer | undefined>)

/** A scripted answer of the simulated node, in force until it is released. */
export interface Script<Request> {
  /** The requests that it has answered, oldest first. */
  readonly calls: readonly Request[]
  /**
   * Ends the script, so that it answers no more requests.
   *
   * @example
   * ```ts
   * const logs = t.node.onLogs('db', 'ready\n')
   * await t.ready(Site, 'blog')
   * await logs.release()
   * ```
   */
  release(): Promise<void>
}

/**
 * Scripts what simulated pods answer to exec, logs and port-forward, from the operator or from `t.client`. The API
 * server still checks each request. If several scripts match, the latest wins.
 */
export interface NodeScripts {
  /**
   * Answers the commands that are run in matching pods.
   *
   * @example
   * ```ts
   * const psql = t.node.onExec('db', ({ stdin }) => ({ stdout: stdin.includes('recovery') ? 'f\n' : '' }))
   * ```
   */
  onExec(target: string | NodeTarget, answer: Answering<ExecRequest, ExecAnswer>): Script<ExecRequest>
  /**
   * Answers reads of logs. `tailLines` and `limitBytes` are applied to a string.
   *
   * @example
   * ```ts
   * t.node.onLogs('db', 'starting\nready\n')
   * ```
   */
  onLogs(target: string | NodeTarget, answer: Answering<LogRequest, LogAnswer>): Script<LogRequest>
  /**
   * Hands `accept` each connection that is forwarded to this port of matching pods.
   *
   * @example
   * ```ts
   * t.node.onPortForward('cache', 6379, (socket) => socket.end('+PONG\r\n'))
   * ```
   */
  onPortForward(target: string | NodeTarget, port: number, accept: (socket: Duplex) => unknown): Script<ForwardRequest>
}

type Accept = (socket: Duplex) => unknown

/** The scripts of one sort, the latest first. */
class Scripts<Request extends { readonly pod: ObjectOf<typeof Pod> }, Answer> {
  entries: { target: NodeTarget; answer: (request: Request) => unknown; calls: Request[] }[] = []

  add(given: string | NodeTarget, answer: Answering<Request, Answer>): Script<Request> {
    const target = typeof given === 'string' ? { name: given } : given
    formatLabels(target.labels)
    const calls: Request[] = []
    const entry = {
      target,
      calls,
      answer: (request: Request) => (answer instanceof Function ? answer(request) : answer),
    }
    this.entries = [entry, ...this.entries]
    return { calls, release: async () => void (this.entries = this.entries.filter((each) => each !== entry)) }
  }

  async answer(request: Request): Promise<Answer | undefined> {
    const images = request.pod.spec?.containers.map(({ image }) => image) ?? []
    for (const { target, answer, calls } of this.entries) {
      if (!matchesTarget(target, request.pod, images)) continue
      // Noted first, so that a test can see a call whose answer it is holding back.
      calls.push(request)
      const given = await answer(request)
      if (given !== undefined) return given as Answer
      calls.splice(calls.indexOf(request), 1)
    }
    return undefined
  }
}

/** Stands in for the kubelet of the simulated node. Its methods throw what a caller should be told. */
export class ScriptedKubelet {
  readonly #client: Client
  readonly #execs: Scripts<ExecRequest, ExecAnswer> = new Scripts()
  readonly #logs: Scripts<LogRequest, LogAnswer> = new Scripts()
  readonly #ports: Scripts<ForwardRequest, Accept> = new Scripts()
  readonly scripts: NodeScripts = {
    onExec: (target, answer) => this.#execs.add(target, answer),
    onLogs: (target, answer) => this.#logs.add(target, answer),
    onPortForward: (target, port, accept) =>
      this.#ports.add(target, (each: ForwardRequest) => (each.port === port ? accept : undefined)),
  }

  constructor(client: Client) {
    this.#client = client
  }

  releaseAll(): void {
    for (const each of [this.#execs, this.#logs, this.#ports]) each.entries = []
  }

  async exec(key: ObjectKey, query: URLSearchParams, stdin: string): Promise<ExecAnswer> {
    const { pod, container, isRunning } = await this.#find(key, query)
    if (!isRunning) throw new Error(`container "${container}" is not running`)
    const answer = await this.#execs.answer({ pod, container, command: query.getAll('command'), stdin })
    return answer ?? unscripted(`t.node.onExec('${key.name}', { stdout: '' })`)
  }

  async logs(key: ObjectKey, query: URLSearchParams): Promise<AsyncIterable<string> | Buffer> {
    const { pod, container } = await this.#find(key, query)
    const [previous, follow] = [query.get('previous') === 'true', query.get('follow') === 'true']
    const answer = await this.#logs.answer({ pod, container, previous, follow })
    if (typeof answer !== 'string') return answer ?? unscripted(`t.node.onLogs('${key.name}', 'a line\\n')`)
    const lines = answer.split(/(?<=\n)/)
    const tail = lines.slice(Math.max(0, lines.length - Number(query.get('tailLines') ?? Infinity)))
    return Buffer.from(tail.join('')).subarray(0, Number(query.get('limitBytes') ?? Infinity))
  }

  async portForward(key: ObjectKey, port: number): Promise<Accept> {
    const pod = await this.#client.get(Pod, key)
    if (!pod.status?.containerStatuses?.some(({ state }) => state?.running)) throw new Error('the pod is not running')
    const accept = await this.#ports.answer({ pod, port })
    return accept ?? unscripted(`t.node.onPortForward('${key.name}', ${port}, (socket) => socket.end())`)
  }

  async #find(
    key: ObjectKey,
    query: URLSearchParams,
  ): Promise<{ pod: ObjectOf<typeof Pod>; container: string; isRunning: boolean }> {
    const pod = await this.#client.get(Pod, key)
    const container = query.get('container') || (pod.spec?.containers[0]?.name ?? '')
    const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {}
    const status = [...containerStatuses, ...initContainerStatuses].find(({ name }) => name === container)
    return { pod, container, isRunning: fieldOf(status?.state, 'running') !== undefined }
  }
}

function unscripted(example: string): never {
  throw new Error(
    `no container runs on the simulated node, and the test has no answer for this. Script one with ${example}`,
  )
}
