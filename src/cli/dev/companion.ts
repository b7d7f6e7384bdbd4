/** The command that `dev` runs beside the operator, such as a web app for its objects. */
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { shellWord, warn } from '../output.ts'

/** Gives a function that stops the command. If it fails by itself, that is reported and `dev` goes on. */
export function startCompanion(command: readonly string[], kubeconfig: string): () => Promise<void> {
  const guard = fork(new URL('companion-guard.js', import.meta.url), command, {
    env: { ...process.env, KUBECONFIG: kubeconfig },
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    execArgv: [],
    detached: true,
  })
  const exited = once(guard, 'exit')
  guard.on('message', (failure: string) => warn(`${command.map((word) => shellWord(word)).join(' ')} ${failure}`))
  return async () => {
    if (guard.connected) guard.disconnect()
    await exited
  }
}
