import { type ChildProcess, fork } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigError } from '../../resource/errors.ts'
import { print } from '../output.ts'
import type { Requests, WorkerMessage } from './worker.ts'

/** The parent's end of a worker. */
export class WorkerHandle {
  readonly #child: ChildProcess
  readonly #waiting = new Map<string, (answer: { value?: unknown; failure?: string }) => void>()
  /** Resolves with how it ended. */
  readonly exited: Promise<string>

  constructor(project: string) {
    const stdio = ['ignore', 'inherit', 'inherit', 'ipc'] as const
    this.#child = fork(new URL('worker.js', import.meta.url), { cwd: project, stdio: [...stdio] })
    this.exited = new Promise((resolve) => {
      this.#child.on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`))
      this.#child.on('error', (error) => resolve(error.message))
    })
    this.#child.on('message', (message: WorkerMessage) =>
      'line' in message ? print(message.line) : this.#waiting.get(message.answers)?.(message),
    )
  }

  async ask<Name extends keyof Requests>(
    name: Name,
    argument: Parameters<Requests[Name]>[0],
  ): Promise<Awaited<ReturnType<Requests[Name]>>> {
    const { value, failure } = await new Promise<{ value?: unknown; failure?: string }>((resolve) => {
      this.#waiting.set(name, resolve)
      void this.exited.then((how) => resolve({ failure: `The operator ended with ${how}.` }))
      // A message that cannot be sent means that the worker has ended, which is reported above.
      this.#child.send({ name, argument }, () => {})
    })
    if (failure !== undefined) throw new ConfigError(failure)
    return value as Awaited<ReturnType<Requests[Name]>>
  }

  /** Lets handlers see their signal for `grace` milliseconds. Operators survive a crash, so a kill loses nothing. */
  async stop(grace: number = 0): Promise<void> {
    if (grace > 0) await Promise.race([this.ask('stop', null).catch(() => {}), sleep(grace)])
    this.#child.kill('SIGKILL')
    await this.exited
  }
}
