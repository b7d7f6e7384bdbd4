import { AsyncLocalStorage } from 'node:async_hooks'
import { context, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace, type Context, type Tracer } from '@opentelemetry/api'
import { messageOf } from '../resource/errors.ts'
import type { Masker } from '../resource/secrets.ts'
import type { Tracing } from './tracing.ts'

/** Spans from `tracer`. The current one is tracked here, so no global context manager is needed. */
export function tracingWith(tracer: Tracer, masker: Masker, flush: () => Promise<void>): Tracing {
  const current = new AsyncLocalStorage<Context>()
  return {
    async span(name, attributes, work) {
      // Always a root: a handler's asynchronous ancestor is whichever handler happened to finish before it.
      const span = tracer.startSpan(name, { attributes }, ROOT_CONTEXT)
      const inside = trace.setSpan(ROOT_CONTEXT, span)
      const traceId = span.isRecording() ? span.spanContext().traceId : undefined
      try {
        return await current.run(inside, () => context.with(inside, () => work(traceId)))
      } catch (error) {
        span.setStatus({ code: SpanStatusCode.ERROR, message: masker.mask(messageOf(error)) })
        throw error
      } finally {
        span.end()
      }
    },
    request(name, attributes) {
      const parent = current.getStore()
      if (!parent || !trace.getSpan(parent)?.isRecording()) return undefined
      const span = tracer.startSpan(name, { attributes, kind: SpanKind.CLIENT }, parent)
      return (code) => {
        if (code !== undefined) span.setAttribute('http.response.status_code', code)
        if (code === undefined || code >= 400) span.setStatus({ code: SpanStatusCode.ERROR })
        span.end()
      }
    },
    async stop() {
      current.disable()
      await flush()
    },
  }
}

/** Spans from the provider that the embedding program registered, which is also the program's to flush. */
export function globalTracing(masker: Masker): Tracing {
  return tracingWith(trace.getTracer('setpoint'), masker, () => Promise.resolve())
}
