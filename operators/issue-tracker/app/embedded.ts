/** The operator and the app in one process. `start()` installs no signal handler and no global: the program is ours. */
import { once } from 'node:events'
import issueTracker from '../src/operator.ts'
import { readFlags } from './flags.ts'
import { serveIssues } from './server.ts'

const { kubeconfig, context, namespace = 'default', port } = readFlags()
const operator = await issueTracker.start({
  kubeconfig,
  context,
  namespaces: [namespace],
  webhookBindAddress: '127.0.0.1:0',
  // This points the cluster's webhooks at this process, so it is never a default.
  webhookUrl: process.env.WEBHOOK_URL,
})
try {
  await operator.ready()
  const app = await serveIssues(operator.client, namespace, port)
  console.log(`Issue tracker: ${app.url}`)
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM'), operator.stopped]).finally(() => app.close())
} finally {
  // Nothing is left open after this, so the process ends without process.exit().
  await operator.stop()
}
