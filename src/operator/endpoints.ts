import type { RequestListener, ServerResponse } from 'node:http'
import type { Registry } from 'prom-client'
import { messageOf } from '../resource/errors.ts'

function answer(
  response: ServerResponse,
  code: number,
  body: string,
  type: string = 'text/plain; charset=utf-8',
): void {
  response.writeHead(code, { 'content-type': type, 'x-content-type-options': 'nosniff' }).end(body)
}

function pathOf(url: string = ''): string {
  return url.replace(/\/?(\?.*)?$/, '')
}

/** Each check gives its reasons for failing. */
export function healthListener(checks: Readonly<Record<string, () => string[]>>): RequestListener {
  return (request, response) => {
    const check = Object.entries(checks).find(([path]) => path === pathOf(request.url))?.[1]
    if (!check) return answer(response, 404, 'Try /healthz or /readyz.\n')
    const reasons = check()
    answer(response, reasons.length > 0 ? 503 : 200, reasons.length > 0 ? `${reasons.join('\n')}\n` : 'ok')
  }
}

export function metricsListener(registry: Registry): RequestListener {
  return (request, response) => {
    if (pathOf(request.url) !== '/metrics') return answer(response, 404, 'Try /metrics.\n')
    registry.metrics().then(
      (text) => answer(response, 200, text, registry.contentType),
      (error: unknown) => answer(response, 500, `A metric could not be collected: ${messageOf(error)}\n`),
    )
  }
}
