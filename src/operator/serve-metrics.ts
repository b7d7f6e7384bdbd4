import { createServer } from 'node:http'
import type { Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import type { Logger } from '../telemetry/logger.ts'
import { type Address, listen, type Listening } from './address.ts'
import { metricsListener } from './endpoints.ts'
import type { StartOptions } from './options.ts'

interface MetricsHost {
  readonly operator: string
  readonly client: Client
  readonly log: Logger
  readonly registry: Registry
}

export async function serveMetrics(
  address: Address,
  { metricsSecure, metricsCertPath }: StartOptions,
  host: MetricsHost,
): Promise<Listening> {
  const listener = metricsListener(host.registry)
  if (!metricsSecure) return listen(createServer(listener), 'metrics-bind-address', address)
  const { secureMetrics } = await import('./secure-metrics.ts')
  return listen(
    await secureMetrics({ ...host, certPath: metricsCertPath }, listener),
    'metrics-bind-address',
    address,
    'https',
  )
}
