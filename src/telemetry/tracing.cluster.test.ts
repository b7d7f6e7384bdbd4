import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { context, trace } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { serve } from '../client/fixtures/setup.ts'
import { recordedLog } from '../webhook/fixtures/installation.ts'
import { defineController, defineKind, defineOperator, defineValidator } from '../index.ts'
import { ConfigMap } from '../kinds/core.ts'
import { testOperator } from '../testing/index.ts'
import { startTracing } from './start-tracing.ts'
import { noTracing } from './tracing.ts'

afterEach(() => vi.unstubAllEnvs())

async function receiver(env, code = 200) {
  const requests = []
  const server = createServer((request, response) => {
    void buffer(request).then((body) => {
      requests.push({ path: request.url, headers: request.headers, body })
      response.writeHead(code).end()
    })
  })
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', `http://127.0.0.1:${await serve(server)}`)
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  return requests
}

async function traceOnce() {
  const { log, lines } = recordedLog()
  const tracing = await startTracing({ serviceName: 'sites', log })
  const traceId = await tracing.span('work', {}, async (id) => id)
  await tracing.stop()
  return { tracing, traceId, warnings: lines.map(({ msg }) => msg) }
}

test('exports a span for each handler, its API calls and each admission, and logs carry the trace id', async () => {
  const requests = await receiver({ OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' })
  const Page = defineKind({ group: 'tracing.test', version: 'v1', kind: 'Page', spec: z.object({ text: z.string() }) })
  const pages = defineController(Page, {
    owns: [ConfigMap],
    async reconcile({ metadata, spec }, { apply, log }) {
      log.info('reconciling')
      await apply(ConfigMap, metadata.name, { data: spec })
    },
  })
  const check = defineValidator(Page, {
    reads: [ConfigMap],
    async validate({ spec }, { get, log }) {
      log.info('validating')
      await get(ConfigMap, 'settings')
      if (!spec.text) throw new Error('no text')
    },
  })
  const t = await testOperator(defineOperator({ name: 'traced', controllers: [pages], webhooks: [check] }))
  onTestFinished(() => t.close())
  await t.apply(Page, 'a', { spec: { text: 'hello' } })
  await t.ready(Page, 'a')
  await expect(t.apply(Page, 'b', { spec: { text: '' } })).rejects.toThrow('no text')
  await t.stop()

  const resources = requests.flatMap(({ body }) => JSON.parse(body).resourceSpans)
  expect(resources[0].resource.attributes).toContainEqual({ key: 'service.name', value: { stringValue: 'traced' } })
  const spans = resources.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans))
  const treeOf = (message) => {
    const { trace_id } = t.logs.find((line) => line.message === message)
    const root = spans.find(({ traceId, parentSpanId }) => traceId === trace_id && !parentSpanId)
    return [root.name, ...spans.filter(({ parentSpanId }) => parentSpanId === root.spanId).map(({ name }) => name)]
  }
  expect(treeOf('validating')).toEqual(['validate Page', 'get configmaps'])
  expect(treeOf('reconciling')).toEqual(
    expect.arrayContaining(['reconcile Page', expect.stringMatching(/^(apply|patch) configmaps$/)]),
  )
  expect(spans.findLast(({ name }) => name === 'validate Page').status).toEqual({ code: 2, message: 'no text' })
})

test('sends protobuf by default, and obeys the standard variables', async () => {
  const requests = await receiver({ OTEL_SERVICE_NAME: 'renamed', OTEL_EXPORTER_OTLP_HEADERS: 'x-team=web' })
  const { traceId } = await traceOnce()
  expect(requests).toMatchObject([
    { path: '/v1/traces', headers: { 'content-type': 'application/x-protobuf', 'x-team': 'web' } },
  ])
  expect(requests[0].body.includes('renamed')).toBe(true)
  expect(requests[0].body.includes(Buffer.from(traceId, 'hex'))).toBe(true)

  vi.stubEnv('OTEL_TRACES_SAMPLER', 'always_off')
  expect((await traceOnce()).traceId).toBeUndefined()
  expect(requests).toHaveLength(1)
})

test.each([
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: '' }, []],
  [{ OTEL_SDK_DISABLED: 'TRUE' }, []],
  [{ OTEL_TRACES_EXPORTER: 'none' }, []],
  [{ OTEL_TRACES_EXPORTER: 'zipkin' }, [expect.stringContaining('only "otlp"')]],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, [expect.stringContaining('4318')]],
])('is off with %o', async (env, warnings) => {
  await receiver(env)
  expect(await traceOnce()).toEqual({ tracing: noTracing, warnings })
})

test('says so when the collector refuses, and still stops', async () => {
  await receiver({}, 400)
  expect((await traceOnce()).warnings).toEqual([expect.stringContaining('Cannot export spans')])
})

test("uses an embedding program's own provider, under which its spans nest", async () => {
  const exporter = new InMemorySpanExporter()
  expect(
    trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] })),
  ).toBe(true)
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
  for (const api of [trace, context]) onTestFinished(() => api.disable())
  const tracing = await startTracing({ serviceName: 'sites', log: recordedLog().log })
  await tracing.span('handler', {}, async () => trace.getTracer('app').startSpan('own').end())
  const [own, handler] = exporter.getFinishedSpans()
  expect(own.parentSpanContext.spanId).toBe(handler.spanContext().spanId)
})
