import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http'
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto'
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources'
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base'
import { messageOf } from '../resource/errors.ts'
import type { Logger } from './logger.ts'
import { maskerOf } from './masked-logger.ts'
import { tracingWith } from './spans.ts'
import type { Tracing } from './tracing.ts'

/** Exports spans by OTLP over HTTP. The SDK reads endpoint, headers, sampler and batching from `OTEL_*`. */
export function otlpTracing(serviceName: string, protocol: string, log: Logger): Tracing {
  const exporter = protocol === 'http/json' ? new JsonExporter() : new ProtobufExporter()
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': serviceName }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(reportingOutages(exporter, log))],
  })
  // A failed last export has been logged, and is no reason for the operator's stop to fail.
  return tracingWith(provider.getTracer('setpoint'), maskerOf(log), () => provider.shutdown().catch(() => {}))
}

/** The SDK drops spans in silence. This logs once an outage. */
function reportingOutages(exporter: SpanExporter, log: Logger): SpanExporter {
  let failing = false
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !failing)
          log.warn(`Cannot export spans: ${messageOf(result.error)}. Check OTEL_EXPORTER_OTLP_ENDPOINT.`)
        failing = result.error !== undefined
        done(result)
      }),
    shutdown: () => exporter.shutdown(),
  }
}
