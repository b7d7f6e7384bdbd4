/** The process behind run-cluster.ts. Its arguments are a socket's address, the runner's process id and any chosen version. */
import { once } from 'node:events'
import { createServer, type Socket } from 'node:net'
import { startCluster } from '../cluster/start.ts'
import { messageOf } from '../resource/errors.ts'
import type { HostMessage } from './run-cluster.ts'

const [address, runner, kubernetesVersion] = process.argv.slice(2)
const waiting = new Set<Socket>()
let result: string | undefined

const lineOf = (message: HostMessage): string => `${JSON.stringify(message)}\n`
const server = createServer((socket) => {
  socket.on('error', () => {})
  if (result) socket.end(result)
  else waiting.add(socket)
})
await once(server.listen(address), 'listening')
process.stdout.write('listening\n')

// The cluster's supervisor removes the rest.
function exit(): never {
  server.close()
  process.exit()
}
process.on('SIGTERM', exit)
setInterval(() => {
  try {
    process.kill(Number(runner), 0)
  } catch {
    exit()
  }
}, 200)

const notes: string[] = []
const tell = (socket: Socket): void => void socket.write(notes.splice(0).join(''))
server.on('connection', (socket) => result ?? tell(socket))
function onNote(note: string): void {
  notes.push(lineOf({ note }))
  waiting.forEach(tell)
}

result = await startCluster({ kubernetesVersion, onNote }).then(
  ({ kubeconfig, failure }) => {
    failure.catch((error: unknown) => (result = lineOf({ error: messageOf(error) })))
    return lineOf({ kubeconfig })
  },
  (error: unknown) => lineOf({ error: messageOf(error) }),
)
for (const socket of waiting) socket.end(result)
