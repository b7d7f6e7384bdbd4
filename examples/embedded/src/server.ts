import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import issueTracker, { Issue } from 'issue-tracker'
import type { BodyOf } from 'setpoint'
import { createStore, isApiError } from 'setpoint/client'

const { NAMESPACE: namespace = 'default', PORT = '3000', WEBHOOK_URL } = process.env

const operator = await issueTracker.start({
  namespaces: [namespace],
  webhookBindAddress: '127.0.0.1:0',
  webhookUrl: WEBHOOK_URL,
})
await operator.ready()
const issues = createStore(operator.client, Issue, { namespace })

async function route(request: IncomingMessage): Promise<unknown> {
  const [, collection, name] = (request.url ?? '').split('/')
  switch (`${request.method} /${collection}${name ? '/:name' : ''}`) {
    case 'GET /issues':
      return issues.list()
    case 'GET /issues/:name':
      return issues.get(name ?? '')
    case 'PUT /issues/:name':
      // The API server checks the body against the schema, and calls the validator.
      return issues.upsert({ metadata: { name }, spec: (await json(request)) as BodyOf<typeof Issue>['spec'] })
    case 'DELETE /issues/:name':
      return (await issues.delete(name ?? '')) ? {} : undefined
    default:
      return undefined
  }
}

const server = createServer((request, response) => {
  const send = (code: number, body: unknown): void => {
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  }
  route(request).then(
    (result) => (result ? send(200, result) : send(404, { error: 'Not found' })),
    (error: Error) =>
      send(isApiError(error) ? error.code : error instanceof SyntaxError ? 400 : 500, { error: error.message }),
  )
})
await once(server.listen(Number(PORT), '127.0.0.1'), 'listening')
console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/issues`)

await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM'), operator.stopped])
await once(server.close(), 'close')
// Nothing is left open after this, so the process ends without process.exit().
await operator.stop()
