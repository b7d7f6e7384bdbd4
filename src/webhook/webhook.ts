import type { Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import type { Kind } from '../resource/kind.ts'
import type { Services, Uses } from '../services/service.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { Tracing } from '../telemetry/tracing.ts'

/** What the operator gives the webhook server. */
export interface WebhookHost {
  readonly operator: string
  /** Where the operator is installed. */
  readonly namespace: string
  readonly webhooks: readonly Webhook[]
  readonly address: { readonly host?: string; readonly port: number }
  readonly url?: string
  readonly certPath?: string
  /** The configurations select too much, so the server has to leave out what a webhook did not ask for. */
  readonly filter?: boolean
  readonly client: Client
  readonly services: Services
  readonly log: Logger
  readonly registry: Registry
  readonly tracing: Tracing
}

/** A listening webhook server. */
export interface WebhookServer {
  readonly url: string
  /** Why the API server cannot use it yet. */
  problems(): string[]
  stop(): Promise<void>
}

/** A declared validator, mutator or conversion. */
export interface Webhook {
  readonly type: 'validator' | 'mutator' | 'conversion'
  /** For a conversion, the version that it converts up to. */
  readonly kind: Kind
  readonly uses?: Uses
  /** Reached through the declaration, so that an operator without webhooks bundles no server. @internal */
  serve(host: WebhookHost): Promise<WebhookServer>
}
