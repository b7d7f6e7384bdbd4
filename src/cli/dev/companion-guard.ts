/**
 * Runs the command in its arguments, and ends it and all that it started when `dev` ends, even by SIGKILL.
 * It leads a process group of its own, and the kernel closes its channel when `dev` is gone.
 */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { normalizeSpawnCommand } from 'tinyexec'

const GRACE = 3000

const [name = '', ...args] = process.argv.slice(2)
// On Windows, npm and npx are batch files, which only a shell can start.
const line = normalizeSpawnCommand(name, args, { stdio: 'inherit' })
const child = spawn(line.command, line.args, line.options)
const ended = once(child, 'exit').then(
  () => (child.exitCode === 0 ? undefined : `ended with ${child.signalCode ?? `exit code ${child.exitCode}`}.`),
  (error: Error) => `could not start: ${error.message}. Check that it is on PATH.`,
)
void ended.then((failure) => failure && process.connected && process.send?.(failure, () => {}))

if (process.connected) await once(process, 'disconnect')
// Windows has no process groups, and ends a child together with its parent.
if (process.platform === 'win32') process.exit()
// The signal to the group also reaches this process, which still has work to do.
process.on('SIGTERM', () => {})
process.kill(-process.pid, 'SIGTERM')
await Promise.race([ended, sleep(GRACE)])
process.kill(-process.pid, 'SIGKILL')
