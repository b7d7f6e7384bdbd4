/**
 * Gives all the processes of one test run the same cluster, with no set-up in the test runner.
 *
 * They meet at a socket named after the runner's process id. Behind it is a host process, started by whoever
 * comes first, which ends when the runner does.
 */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdir, rm } from 'node:fs/promises'
import { connect, type Socket } from 'node:net'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { isMainThread } from 'node:worker_threads'
import { noteOnStderr } from '../cluster/binaries.ts'
import { cacheFolder } from '../cluster/tool-cache.ts'
import { ConfigError } from '../resource/errors.ts'

/** A line from the host: notes, and then a kubeconfig or an error. */
export interface HostMessage {
  readonly note?: string
  readonly kubeconfig?: string
  readonly error?: string
}

/** The path of the kubeconfig of this run's cluster, or of its cluster of a chosen version. */
export async function runKubeconfig(version?: string): Promise<string> {
  const { NODE_TEST_CONTEXT, VITEST } = process.env
  const runner = isMainThread && (NODE_TEST_CONTEXT || VITEST) ? process.ppid : process.pid
  await mkdir(cacheFolder(), { recursive: true, mode: 0o700 })
  const args = [String(runner), ...(version ? [version] : [])]
  const address = join(process.platform === 'win32' ? '\\\\.\\pipe\\setpoint' : cacheFolder(), `${args.join('-')}.sock`)
  const socket = (await dial(address)) ?? (await startHost(address, args))
  for await (const line of createInterface(socket)) {
    const { note, kubeconfig, error } = JSON.parse(line) as HostMessage
    if (note) noteOnStderr(note)
    if (error) throw new ConfigError(error)
    if (kubeconfig) return kubeconfig
  }
  throw new ConfigError('The test cluster ended before it was ready. Run `setpoint cluster` to see why.')
}

async function dial(address: string): Promise<Socket | undefined> {
  const socket = connect(address)
  try {
    await once(socket, 'connect')
    return socket
  } catch (error) {
    // Left by a host that was killed.
    if ((error as NodeJS.ErrnoException).code === 'ECONNREFUSED') await rm(address, { force: true })
    return undefined
  }
}

async function startHost(address: string, args: readonly string[]): Promise<Socket> {
  const script = fileURLToPath(new URL('run-cluster-host.js', import.meta.url))
  const host = spawn(process.execPath, [script, address, ...args], {
    detached: true,
    windowsHide: true,
    stdio: ['ignore', 'pipe', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  })
  // It writes once it listens, and ends if another host was first.
  await Promise.race([once(host.stdout, 'data'), once(host, 'exit')])
  host.stdout.destroy()
  host.unref()
  const socket = await dial(address)
  if (socket) return socket
  throw new ConfigError(
    `Cannot share a test cluster through ${address}. Run the tests under \`setpoint cluster -- <command>\`.`,
  )
}
