/** The types of exec, logs and port-forward. */
import type { Duplex } from 'node:stream'
import type { StoreKey } from '../store-types.ts'

/** Options of every stream. */
export interface StreamOptions {
  /** Cuts the stream. In a handler, the context's own signal does so too. */
  readonly signal?: AbortSignal
}

/** Options of `exec`. */
export interface ExecOptions extends StreamOptions {
  /** Needed if the pod has more than one. */
  readonly container?: string
  /** The command's input, which is closed at its end. Pass secrets here: the API server's audit log records arguments. */
  readonly stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array>
  /** With `false`, an exit code other than 0 is a result and not an {@link ExitError}. Default true. */
  readonly check?: boolean
  /** The most that is kept of `stdout` and `stderr` together. More fails the call. Default 16 MiB. */
  readonly maxOutputBytes?: number
  /** Takes `stdout` as bytes, of any amount, and none is kept. The next chunk waits for the promise. */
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
  /** Needed if the pod has more than one. */
  readonly container?: string
  /** Read the log of the container's last run, as after a crash. */
  readonly previous?: boolean
  readonly tailLines?: number
  readonly sinceSeconds?: number
  /** The server rounds it down to a second. */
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
  /** Default: any free port. */
  readonly localPort?: number
}

/** A port on loopback that leads to a pod's port. */
export interface PortListener extends AsyncDisposable {
  readonly host: '127.0.0.1'
  readonly port: number
  /** Stops listening, and cuts the open connections. */
  close(): Promise<void>
}

/** Reaches into running pods. The functions are bound, so destructure freely. */
export interface Pods<Key = StoreKey> {
  /**
   * Runs a program in a container, with no shell, and waits for it to exit. It is never run a second time.
   *
   * @example const { stdout } = await pods.exec('db-0', ['psql', '-At'], { stdin: 'select pg_is_in_recovery()' })
   */
  readonly exec: (pod: Key, command: readonly string[], options?: ExecOptions) => Promise<ExecResult>
  /**
   * Reads a container's log so far.
   *
   * @example const lastWords = await pods.logs('db-0', { previous: true, tailLines: 20 })
   */
  readonly logs: (pod: Key, options?: LogOptions) => Promise<string>
  /**
   * Gives the lines of a container's log as they are written, until the container ends or the loop is left.
   *
   * @example for await (const line of pods.followLogs('db-0')) if (line.includes('ready')) break
   */
  readonly followLogs: (pod: Key, options?: LogOptions) => AsyncIterable<string>
  /**
   * Opens one TCP connection to a pod's port. Nothing listens on this machine. Call `destroy()` to close it.
   *
   * @example const socket = await pods.portForward('cache-0', 6379)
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

/** One command. */
export interface ExecCall extends BaseStreamCall {
  readonly subresource: 'exec'
  readonly container?: string
  readonly command: readonly string[]
}

/** One read of a log. */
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
  /** Of a command. */
  readonly exitCode?: number
  /** It was not opened, because of `dryRun`. */
  readonly skipped?: boolean
}
