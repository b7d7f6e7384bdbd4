/** The app's HTTP server: its routes, and the files of its page. */
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { ObjectOf } from 'setpoint'
import { type Client, createStore } from 'setpoint/client'
import { Issue } from '../src/issue.ts'
import { followIssues } from './feed.ts'
import { readIfMatch, readJson, requireOwnSite, send, sendEvents, sendJson } from './http.ts'
import { changeIssue, createIssue, deleteIssue, getIssue, IssueChange, NewIssue, viewOf } from './issues.ts'
import { Refusal, refusalOf } from './refusal.ts'

export interface App {
  readonly url: string
  close(): Promise<void>
}

/** Serves the issues of one namespace on loopback. */
export async function serveIssues(client: Client, namespace: string, port: number): Promise<App> {
  const issues = createStore(client, Issue, { namespace })

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    requireOwnSite(request)
    const [path = ''] = (request.url ?? '').split('?')
    const [, name = ''] = /^\/issues\/([^/%.][^/%]*)$/.exec(path) ?? []
    switch (`${request.method} ${name ? '/issues/<name>' : path}`) {
      case 'GET /':
        return sendFile(response, 'index.html', 'text/html')
      case 'GET /main.js':
        return sendFile(response, 'main.js', 'text/javascript')
      case 'GET /style.css':
        return sendFile(response, 'style.css', 'text/css')
      case 'GET /icon.svg':
        return sendFile(response, 'icon.svg', 'image/svg+xml')
      case 'GET /events':
        return sendEvents(response, (signal) => followIssues(client, namespace, signal))
      case 'GET /issues':
        return sendJson(response, 200, (await issues.list()).map(viewOf))
      case 'POST /issues':
        return sendIssue(response, 201, await createIssue(issues, NewIssue.parse(await readJson(request))))
      case 'GET /issues/<name>':
        return sendIssue(response, 200, await getIssue(issues, name))
      case 'PATCH /issues/<name>': {
        const change = IssueChange.parse(await readJson(request))
        return sendIssue(response, 200, await changeIssue(issues, name, readIfMatch(request), change))
      }
      case 'DELETE /issues/<name>':
        await deleteIssue(issues, name, readIfMatch(request))
        // Only accepted: the issue stays until the operator has removed its finalizer.
        return sendJson(response, 202, {})
      default:
        throw new Refusal(404, 'Use GET or POST on /issues, or GET, PATCH or DELETE on /issues/<name>.')
    }
  }

  const server = createServer((request, response) => {
    route(request, response).catch((error: unknown) => {
      if (response.headersSent || response.destroyed) return response.destroy()
      const { code, problems } = refusalOf(error)
      // Discard what is left of the body, so that the sender gets as far as reading the answer.
      request.resume()
      return sendJson(response, code, { problems })
    })
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), 'close')
      // An open page never ends its feed by itself.
      server.closeAllConnections()
      await closed
    },
  }
}

function sendIssue(response: ServerResponse, code: number, issue: ObjectOf<typeof Issue>): void {
  const view = viewOf(issue)
  sendJson(response.setHeader('etag', view.etag), code, view)
}

async function sendFile(response: ServerResponse, name: string, type: string): Promise<void> {
  send(response, 200, type, await readFile(new URL(`page/${name}`, import.meta.url), 'utf8'))
}
