/** The app alone, for an operator that runs elsewhere: in the cluster, or under `setpoint dev`. */
import { once } from 'node:events'
import { connect } from 'setpoint/client'
import { readFlags } from './flags.ts'
import { serveIssues } from './server.ts'

const { kubeconfig, context, namespace, port } = readFlags()
const client = await connect({ kubeconfig, context, fieldManager: 'issue-tracker-app' })
const app = await serveIssues(client, namespace ?? client.namespace, port)
console.log(`Issue tracker: ${app.url}`)

await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])
await app.close()
await client.close()
