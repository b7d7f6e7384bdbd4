/** The app's HTTP server: its routes, and the files of its page. */
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { ObjectOf } from 'setpoint'
import { type Client, createStore } from 'setpoint/client'
import { Issue } from '../src/issue.ts'
import { followIssues } from './feed.ts'
import { dispatch, readIfMatch, readJson, requireOwnSite, type Route, send, sendEvents, sendJson } from './http.ts'
import { changeIssue, createIssue, deleteIssue, getIssue, IssueChange, NewIssue, viewOf } from './issues.ts'
import { Refusal, refusalOf } from './refusal.ts'

export interface App {
  readonly url: string
  close(): Promise<void>
}

/** Serves the issues of one namespace on loopback. */
export async function serveIssues(client: Client, namespace: string, port: number): Promise<App> {
  const issues = createStore(client, Issue, { namespace })

  const routes = new Map<string, Route>([
    ['/', file('index.html', 'text/html')],
    ['/main.js', file('main.js', 'text/javascript')],
    ['/style.css', file('style.css', 'text/css')],
    ['/icon.svg', file('icon.svg', 'image/svg+xml')],
    ['/events', { GET: (_, response) => sendEvents(response, (signal) => followIssues(client, namespace, signal)) }],
    [
      '/issues',
      {
        GET: async (_, response) => sendJson(response, 200, (await issues.list()).map(viewOf)),
        async POST(request, response) {
          sendIssue(response, 201, await createIssue(issues, NewIssue.parse(await readJson(request))))
        },
      },
    ],
  ])

  const issueRoute = (name: string): Route => ({
    GET: async (_, response) => sendIssue(response, 200, await getIssue(issues, name)),
    async PATCH(request, response) {
      const change = IssueChange.parse(await readJson(request))
      sendIssue(response, 200, await changeIssue(issues, name, readIfMatch(request), change))
    },
    async DELETE(request, response) {
      await deleteIssue(issues, name, readIfMatch(request))
      // Only accepted: the issue stays until the operator has removed its finalizer.
      sendJson(response, 202, {})
    },
  })

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    requireOwnSite(request)
    const [path = ''] = (request.url ?? '').split('?')
    const [, name] = /^\/issues\/([^/%.][^/%]*)$/.exec(path) ?? []
    const found = name ? issueRoute(name) : routes.get(path)
    if (!found) throw new Refusal(404, 'There is nothing at this path. Use /issues, /issues/<name> or /events.')
    await dispatch(found, request, response)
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

function file(name: string, type: string): Route {
  const url = new URL(`page/${name}`, import.meta.url)
  return { GET: async (_, response) => send(response, 200, type, await readFile(url, 'utf8')) }
}
