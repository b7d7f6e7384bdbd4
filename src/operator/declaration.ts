import type { Metric } from 'prom-client'
import type { Webhook } from '../webhook/webhook.ts'
import type { Interceptor } from '../client/api.ts'
import type { ObjectCount } from '../controller/api/count-objects.ts'
import type { Controller } from '../controller/api/define-controller.ts'
import type { Watcher } from '../controller/api/define-watcher.ts'
import type { Middleware } from '../controller/api/middleware.ts'
import type { Deployment } from '../kinds/workloads.ts'
import type { DraftOf, Kind } from '../resource/kind.ts'
import type { Permission } from '../resource/permission.ts'
import type { Task } from './task.ts'

/** The options of {@link defineOperator}. */
export interface OperatorOptions {
  /** Names its manifests, its field manager and its labels. It is stored on objects, so never change it. */
  readonly name: string
  /** The controllers that it runs, from `defineController`. */
  readonly controllers?: readonly Controller[]
  /** The watchers that it runs, from `defineWatcher`. */
  readonly watchers?: readonly Watcher[]
  /** Work that belongs to no object, which one replica does at a time. */
  readonly tasks?: readonly Task[]
  /** Wraps every reconcile of its controllers and watchers. The first is the outermost. */
  readonly middleware?: readonly Middleware[]
  /** Wrap every request of its controllers, watchers, caches and webhooks, but none for Leases. The first is the outermost. */
  readonly interceptors?: readonly Interceptor[]
  /** Validators, mutators and conversions. */
  readonly webhooks?: readonly Webhook[]
  /** Kinds whose CRDs to install although no controller, watcher or webhook names them. */
  readonly kinds?: readonly Kind[]
  /** Your own prom-client metrics, and those of `countObjects`. */
  readonly metrics?: readonly (Metric | ObjectCount)[]
  /** More RBAC rules, for what the declarations of its controllers and webhooks do not cover. */
  readonly permissions?: readonly Permission[]
  /** Keys of Secrets whose values are not masked in logs, conditions and Events, such as `username` or `host`. */
  readonly publicSecretKeys?: readonly string[]
  /** The name of its Lease. Set it to that of an operator that this one replaces, so that the two never both lead. */
  readonly leaderElectionId?: string
  /** Adjusts the generated Deployment in place. */
  deployment?(deployment: DraftOf<typeof Deployment>): void
}

/** An operator's declarations, with defaults filled in. */
export interface OperatorDeclaration extends OperatorOptions {
  readonly controllers: readonly Controller[]
  readonly watchers: readonly Watcher[]
  readonly webhooks: readonly Webhook[]
}
