import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { healthCheck } from '../src/elasticsearch.ts'

const blocked = (value: string) =>
  JSON.stringify({ 'monocle.config': { settings: { index: { blocks: { read_only_allow_delete: value } } } } })

test.each([
  [200, 'green\n', '{}', 0, ''],
  [200, 'yellow\n', blocked('false'), 0, ''],
  [200, 'red\n', '{}', 1, 'is red'],
  [200, 'green\n', blocked('true'), 1, 'disk is full'],
  [503, 'green\n', '{}', 1, ''],
])(
  "Elasticsearch's readiness probe, given %i, %j and %s, exits with %i",
  async (code, health, settings, exit, words) => {
    const server = createServer(({ url }, reply) =>
      reply.writeHead(code).end(url?.includes('_cat') ? health : settings),
    )
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const [command, ...args] = healthCheck(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
    const result = await new Promise((done) => execFile(command!, args, (error, out) => done([error?.code ?? 0, out])))
    expect(result).toEqual([exit, expect.stringContaining(words)])
  },
)
