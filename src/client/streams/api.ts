/** The types of exec, logs and port-forward. */
import type { Duplex } from 'node:stream'
import type { StoreKey } from '../store-types.ts'

/** Options of every stream. */
export interface StreamOptions {
  /** Aborts the stream. In a handler, the context's own signal does so too. */
  readonly signal?: AbortSignal
}

/** Options of `exec`. */
export interface ExecOptions extends StreamOptions {
  /** The container to run the command in. It is required if the pod has more than one. */
  readonly container?: string
  /** The command's input, which is closed at its end. Pass secrets here: the API server's audit log records arguments. */
  readonly stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array>
  /**
   * Sends `stdin` over a WebSocket where a gateway refuses SPDY. The API server may then report success for a command
   * that failed, so check its output. Default false.
   */
  readonly allowWebSocket?: boolean
  /** With `false`, an exit code other than 0 is a result and not an {@link ExitError}. Default true. */
  readonly check?: boolean
  /** The most that is kept of `stdout` and `stderr` together. More fails the call. Default 16 MiB. */
  readonly maxOutputBytes?: number
  /**
   * Receives `stdout` in chunks, with no limit on its size, instead of keeping it for the result. If it returns a
   * promise, the next chunk waits for that.
   */
  readonly onStdout?: (chunk: Buffer) => unknown
}

/** How a command ended. Output is decoded as UTF-8. */
export interface ExecResult {
  readonly exitCode: number
  readonly stdout: string
  readonly stderr: string
}

/** Which part of a container's log to read. */
export interface LogSelection {
  /** The container whose log to read. It is required if the pod has more than one. */
  readonly container?: string
  /** Read the log of the container's last run, as after a crash. */
  readonly previous?: boolean
  /** Only this many lines from the end. */
  readonly tailLines?: number
  /** Only lines from the last so many seconds. */
  readonly sinceSeconds?: number
  /** Only lines from this time on. The server rounds it down to a second. */
  readonly sinceTime?: Date
  /** The server stops after this many bytes, even within a line. */
  readonly limitBytes?: number
  /** Start each line with its time. */
  readonly timestamps?: boolean
}

/** Options of `logs` and `followLogs`. */
export interface LogOptions extends LogSelection, StreamOptions {
  /** The largest log, or for `followLogs` the longest line. More fails the call. Default 16 MiB. */
  readonly maxOutputBytes?: number
}

/** Options of `listen`. */
export interface ListenOptions extends StreamOptions {
  /** The port to listen on. Default: any free port. */
  readonly localPort?: number
}

/** A port on loopback that leads to a pod's port. */
export interface PortListener extends AsyncDisposable {
  readonly host: '127.0.0.1'
  readonly port: number
  /** Stops listening, and cuts the open connections. */
  close(): Promise<void>
}

/**
 * Runs commands in pods, reads their logs and connects to their ports. The functions are bound, so you can destructure
 * them.
 */
export interface Pods<Key = StoreKey> {
  /**
   * Runs a program in a container, with no shell, and waits for it to exit. A command is never retried. An exit code
   * other than 0 throws an {@link ExitError}, unless `check` is `false`.
   *
   * @example
   * ```ts
   * const { stdout } = await pods.exec('db-0', ['psql', '-At'], { stdin: 'select pg_is_in_recovery()' })
   * ```
   */
  readonly exec: (pod: Key, command: readonly string[], options?: ExecOptions) => Promise<ExecResult>
  /**
   * Reads a container's log so far.
   *
   * @example
   * ```ts
   * const lastWords = await pods.logs('db-0', { previous: true, tailLines: 20 })
   * ```
   */
  readonly logs: (pod: Key, options?: LogOptions) => Promise<string>
  /**
   * Gives the lines of a container's log as they are written, until the container ends or the loop is left.
   *
   * @example
   * ```ts
   * for await (const line of pods.followLogs('db-0')) if (line.includes('ready')) break
   * ```
   */
  readonly followLogs: (pod: Key, options?: LogOptions) => AsyncIterable<string>
  /**
   * Opens one TCP connection to a pod's port. Nothing listens on this machine. Call `destroy()` to close it.
   *
   * @example
   * ```ts
   * const socket = await pods.portForward('cache-0', 6379)
   * ```
   */
  readonly portForward: (pod: Key, port: number, options?: StreamOptions) => Promise<Duplex>
  /**
   * Forwards a port on loopback to a pod's port, for a library that needs an address. Any local process can connect to it.
   *
   * @example
   * ```ts
   * const { host, port } = await pods.listen('web-0', 8080)
   * const reply = await fetch(`http://${host}:${port}/health`)
   * ```
   */
  readonly listen: (pod: Key, port: number, options?: ListenOptions) => Promise<PortListener>
}

/** What every stream has. */
export interface BaseStreamCall extends StreamOptions {
  readonly namespace: string
  /** The pod's name. */
  readonly name: string
  /** An exec or a port-forward is then not opened. */
  readonly dryRun?: boolean
  /** The bytes to send. */
  readonly input?: AsyncIterable<Uint8Array>
  /** Takes the bytes that arrive. The next chunk waits for the promise. */
  readonly onOutput: (chunk: Buffer, channel: 'stdout' | 'stderr') => unknown
  /** Runs just before the request, and each chunk of input, leaves. What it throws cuts the stream. @internal */
  readonly beforeSend?: () => void
}

/** An exec request, as an interceptor sees it. */
export interface ExecCall extends BaseStreamCall {
  readonly subresource: 'exec'
  readonly container?: string
  readonly command: readonly string[]
  /** As in {@link ExecOptions}. */
  readonly allowWebSocket?: boolean
}

/** A request for a container's log, as an interceptor sees it. */
export interface LogCall extends BaseStreamCall, LogSelection {
  readonly subresource: 'log'
  readonly follow: boolean
}

/** One connection to a pod's port or, with `localPort`, one listener with all its connections. */
export interface PortForwardCall extends BaseStreamCall {
  readonly subresource: 'portforward'
  readonly port: number
  readonly localPort?: number
  /** Called once it is open, with the port that a listener has bound. */
  readonly onOpen: (localPort?: number) => void
}

/** One exec, read of a log or port-forward, as an interceptor sees it. */
export type StreamCall = ExecCall | LogCall | PortForwardCall

/** How a stream ended. */
export interface StreamEnd {
  /** The exit code, if the stream was a command. */
  readonly exitCode?: number
  /** It was not opened, because of `dryRun`. */
  readonly skipped?: boolean
}
