/**
 * Runs programs in a private folder so that neither outlives this process, even after SIGKILL.
 *
 * A small detached Node process makes the folder and starts the programs. The kernel closes its channel when
 * this process ends, however it ends, and it then kills them and removes the folder.
 */
import { type ChildProcess, spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ConfigError } from '../resource/errors.ts'

// Text, so that it runs alike from source, from dist and from a bundle.
const GUARD = `
const { spawn } = require('node:child_process')
const fs = require('node:fs')
const tell = (message) => process.send(message, () => {})
const running = new Map()
let folder, closing
try {
  folder = fs.mkdtempSync(process.argv[1])
} catch (error) {
  process.send({ event: 'folder', error: error.message }, () => process.exit())
}
const finish = () => {
  if (!closing || running.size) return
  if (folder) fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
  process.exit()
}
const close = () => {
  closing = true
  for (const child of running.values()) child.kill('SIGKILL')
  finish()
}
for (const event of ['disconnect', 'SIGTERM', 'SIGINT', 'SIGHUP']) process.on(event, close)
process.on('message', ({ id, command, args, log }) => {
  if (closing) return
  if (!command) return running.get(id)?.kill('SIGKILL')
  const ended = (how) => {
    running.delete(id)
    tell({ event: id, how })
    finish()
  }
  try {
    const output = fs.openSync(log, 'a')
    const child = spawn(command, args, { cwd: folder, stdio: ['ignore', output, output], windowsHide: true })
    fs.closeSync(output)
    running.set(id, child)
    child.on('error', (error) => ended(error.message))
    child.on('exit', (code, signal) => ended(signal ?? 'exit code ' + code))
  } catch (error) {
    ended(error.message)
  }
})
if (folder) tell({ event: 'folder', folder })
if (!process.connected) close()
`

/** A supervised program. */
export interface Program {
  /** Rejects if the program ends without `kill()`, with the end of its log. */
  readonly failure: Promise<never>
  kill(): Promise<void>
}

export interface Supervisor {
  /** Readable only by this user. Each program runs in it, and logs to `<name>.log`. */
  readonly folder: string
  run(name: string, command: string, args: readonly string[]): Program
  /** Lets this process end without `stop()`. */
  unref(): void
  /** Kills every program and removes the folder. */
  stop(): Promise<void>
}

export async function startSupervisor(): Promise<Supervisor> {
  const guard = spawn(process.execPath, ['-e', GUARD, join(tmpdir(), 'setpoint-cluster-')], {
    detached: true,
    windowsHide: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: cleanEnvironment(),
  })
  const messages = new EventEmitter()
  guard.on('message', (message: { event: string }) => messages.emit(message.event, message))
  const gone = once(guard, 'exit').then(() => ({ how: 'its supervisor ended', error: 'the supervisor ended' }))
  const next = (event: string): Promise<{ how?: string; folder?: string; error?: string }> =>
    Promise.race([new Promise<object>((resolve) => messages.once(event, resolve)), gone])
  const { folder, error } = await next('folder')
  if (!folder) throw new ConfigError(`Cannot make a folder for the local cluster: ${error}. Check TMPDIR.`)

  let stopping = false
  let count = 0
  const cleaned = gone.then(() => cleanUpAfter(guard, folder))
  const send = (message: object): void => void guard.send(message, () => {})
  return {
    folder,
    run(name, command, args) {
      const id = `${name}-${count++}`
      const log = join(folder, `${name}.log`)
      const ended = next(id)
      let killed = false
      send({ id, command, args, log })
      const failure = ended.then(async ({ how }): Promise<never> => {
        if (killed || stopping) return new Promise(() => {})
        const lines = (await readFile(log, 'utf8').catch(() => '')).trimEnd().split('\n').slice(-8)
        throw new ConfigError(`The local cluster's ${name} (${command}) stopped: ${how}.\n${lines.join('\n')}`.trim())
      })
      failure.catch(() => {})
      return {
        failure,
        async kill() {
          killed = true
          send({ id })
          await ended
        },
      }
    },
    unref() {
      guard.unref()
      guard.channel?.unref()
    },
    async stop() {
      stopping = true
      if (guard.connected) guard.disconnect()
      await cleaned
    },
  }
}

/** Does the guard's work if the guard itself was killed. */
async function cleanUpAfter({ pid, signalCode }: ChildProcess, folder: string): Promise<void> {
  if (!signalCode || !pid) return
  try {
    process.kill(-pid, 'SIGKILL')
  } catch {
    // Its process group is already empty.
  }
  await rm(folder, { recursive: true, force: true, maxRetries: 5 })
}

/** Without what would reconfigure the programs, or send their loopback traffic through a proxy. */
function cleanEnvironment(): NodeJS.ProcessEnv {
  const foreign = /^(ETCD_|KUBE|NODE_OPTIONS$|(https?|all)_proxy$)/i
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !foreign.test(name)))
}
