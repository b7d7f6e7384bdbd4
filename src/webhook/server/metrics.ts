import { Counter, Gauge, Histogram, type Registry } from 'prom-client'

/** The webhook server's metrics. The `webhook` label is the path, as in controller-runtime. */
export interface WebhookMetrics {
  readonly requests: Counter<'webhook' | 'code'>
  readonly inFlight: Gauge<'webhook'>
  readonly latency: Histogram<'webhook'>
  readonly panics: Counter
  readonly results: Counter<'webhook' | 'result'>
  readonly expiry: Gauge
}

export function webhookMetrics(registry: Registry): WebhookMetrics {
  const registers = [registry]
  return {
    requests: new Counter({
      name: 'controller_runtime_webhook_requests_total',
      help: 'Webhook requests, by HTTP status.',
      labelNames: ['webhook', 'code'],
      registers,
    }),
    inFlight: new Gauge({
      name: 'controller_runtime_webhook_requests_in_flight',
      help: 'Webhook requests being served.',
      labelNames: ['webhook'],
      registers,
    }),
    latency: new Histogram({
      name: 'controller_runtime_webhook_latency_seconds',
      help: 'Time taken to answer a webhook request.',
      labelNames: ['webhook'],
      buckets: [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
      registers,
    }),
    panics: new Counter({
      name: 'controller_runtime_webhook_panics_total',
      help: 'Webhook handlers that threw or ran out of time.',
      registers,
    }),
    results: new Counter({
      name: 'setpoint_webhook_reviews_total',
      help: 'Reviews, by result: allowed, denied or error.',
      labelNames: ['webhook', 'result'],
      registers,
    }),
    expiry: new Gauge({
      name: 'setpoint_webhook_certificate_expiry_timestamp_seconds',
      help: 'When the certificate being served expires. 0 while there is none.',
      registers,
    }),
  }
}

/** Counts one review. */
export function countResult(metrics: WebhookMetrics, webhook: string, result: 'allowed' | 'denied' | 'error'): void {
  metrics.results.inc({ webhook, result })
  if (result === 'error') metrics.panics.inc()
}

/** Makes a path's series exist before its first request, so that rates and alerts have a start. */
export function startAtZero(metrics: WebhookMetrics, webhook: string): void {
  for (const code of ['200', '500']) metrics.requests.inc({ webhook, code }, 0)
  for (const result of ['allowed', 'denied', 'error']) metrics.results.inc({ webhook, result }, 0)
  metrics.inFlight.set({ webhook }, 0)
  metrics.latency.zero({ webhook })
}
