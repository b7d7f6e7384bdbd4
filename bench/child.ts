import { type ChildProcess, spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { eventually } from '../src/testing/eventually.ts'
import { type Message, now } from './contenders/protocol.ts'

const TIMEOUT = 600_000
const running = new Set<ChildProcess>()
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')))

/** A measured process. Waiting on one that has died fails, with its output. */
export class Child {
  readonly startedAt: number = now()
  readonly messages: Message[] = []
  readonly pid: number
  /** Standard error. */
  output: string = ''
  readonly #process: ChildProcess
  readonly #news: EventEmitter = new EventEmitter().setMaxListeners(0)
  readonly #closed: Promise<void>
  #ended: boolean = false

  /** With `BENCH_TASK` in `env`, it also gets a channel for messages. */
  constructor(command: string, args: readonly string[], env: Readonly<Record<string, string>> = {}) {
    // Nothing else is passed on: NODE_OPTIONS or a proxy would change what is measured.
    this.#process = spawn(command, args, {
      env: { PATH: process.env.PATH, ...env },
      stdio: ['ignore', 'ignore', 'pipe', env.BENCH_TASK ? 'ipc' : 'ignore'],
    })
    running.add(this.#process)
    this.pid = this.#process.pid ?? NaN
    this.#process.on('error', (error) => (this.output += error.message))
    this.#process.on('message', (message) => this.#news.emit('news', this.messages.push(message as Message)))
    this.#process.stderr?.on('data', (chunk: Buffer) => this.#news.emit('news', (this.output += chunk.toString())))
    this.#closed = new Promise((resolve) =>
      this.#process.on('close', () => {
        running.delete(this.#process)
        this.#news.emit('news', (this.#ended = true))
        resolve()
      }),
    )
  }

  /** Tries `find` whenever the process says something. */
  async until<T>(what: string, find: () => T | undefined | null): Promise<T> {
    let deadline: AbortSignal | undefined
    for (;;) {
      const found = find()
      if (found != null) return found
      if (this.#ended || deadline?.aborted)
        throw new Error(`No ${what} from ${this.#process.spawnargs.join(' ')}:\n${this.output.slice(-4000)}`)
      await once(this.#news, 'news', { signal: (deadline ??= AbortSignal.timeout(TIMEOUT)) }).catch(() => {})
    }
  }

  /** The first message of a type, among those from position `from` on. */
  message<T extends Message['type']>(type: T, from: number = 0): Promise<Message & { type: T }> {
    return this.until(`"${type}"`, () =>
      this.messages.slice(from).find((each): each is Message & { type: T } => each.type === type),
    )
  }

  /** Waits until an operator's readiness probe passes. */
  async ready(): Promise<void> {
    const [, url] = await this.until('health address', () => /"health":"([^"]+)"/.exec(this.output))
    await eventually(async () => (await fetch(new URL('/readyz', url))).ok, { timeout: TIMEOUT })
  }

  ask<T extends 'usage' | 'heap'>(question: T): Promise<Message & { type: T }> {
    this.#process.send(question)
    return this.message(question, this.messages.length)
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.#process.kill(signal)
    return this.#closed
  }
}
