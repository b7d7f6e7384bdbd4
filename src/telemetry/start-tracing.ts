import type { Logger } from './logger.ts'
import { maskerOf } from './masked-logger.ts'
import { noTracing, type Tracing } from './tracing.ts'

export interface TracingOptions {
  /** Used unless `OTEL_SERVICE_NAME` gives another. */
  readonly serviceName: string
  readonly log: Logger
}

/** Where every copy of `@opentelemetry/api` keeps what was registered. Reading it spares loading the package. */
const API_GLOBAL = Symbol.for('opentelemetry.js.api.1')

/** Traces through the program's own provider if it has one, else by OTLP if the environment asks, else not at all. */
export async function startTracing(options: TracingOptions): Promise<Tracing> {
  if (setting('OTEL_SDK_DISABLED') === 'true') return noTracing
  const registered: unknown = Reflect.get(globalThis, API_GLOBAL)
  if (registered instanceof Object && 'trace' in registered)
    return (await import('./spans.ts')).globalTracing(maskerOf(options.log))

  const hasEndpoint = setting('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') || setting('OTEL_EXPORTER_OTLP_ENDPOINT')
  const exporter = setting('OTEL_TRACES_EXPORTER') || (hasEndpoint ? 'otlp' : 'none')
  if (exporter === 'none') return noTracing
  if (!exporter.split(/\s*,\s*/).includes('otlp')) {
    options.log.warn(`Tracing is off: OTEL_TRACES_EXPORTER is "${exporter}", and only "otlp" is supported.`)
    return noTracing
  }
  const protocol = setting('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL') || setting('OTEL_EXPORTER_OTLP_PROTOCOL')
  if (protocol === 'grpc') {
    options.log.warn(
      'Tracing is off: OTLP over gRPC is not supported. ' +
        "Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf and use the collector's HTTP port, usually 4318.",
    )
    return noTracing
  }
  return (await import('./otlp.ts')).otlpTracing(options.serviceName, protocol, options.log)
}

function setting(name: string): string {
  return process.env[name]?.trim().toLowerCase() ?? ''
}
