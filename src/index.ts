/**
 * Declare kinds, controllers, watchers, webhooks and operators.
 *
 * @packageDocumentation
 */
export * from './webhook/index.ts'
export type {
  AnyContext,
  ApplyAllOptions,
  ChildOptions,
  ConditionInput,
  Context,
  ContextWith,
  Health,
  Manifests,
  PruneOptions,
  RetainOptions,
} from './controller/api/context.ts'
export { countObjects, type CountOptions, type ObjectCount } from './controller/api/count-objects.ts'
export {
  requeueAfter,
  requeueAt,
  type RetryPolicy,
  type SourceContext,
  type UpgradePolicy,
} from './controller/api/declaration.ts'
export { type Controller, defineController } from './controller/api/define-controller.ts'
export { defineWatcher, type Watcher } from './controller/api/define-watcher.ts'
export type {
  External,
  ExternalApplyOptions,
  ExternalContext,
  ExternalObject,
  ExternalOptions,
  ExternalWriteContext,
  Observation,
} from './controller/api/external.ts'
export type { Handler, Middleware, Outcome, Reconcile, Result, StatusUpdate } from './controller/api/middleware.ts'
export type { KindRule, RuntimeKinds } from './controller/api/runtime-kinds.ts'
export { allowKinds, type AllowKindsOptions } from './controller/runtime-kinds/allow-kinds.ts'
export { nextStep } from './controller/api/next-step.ts'
export { podAccess } from './controller/api/pod-access.ts'
export type { Fight, ObjectId, ReconcileReport, StreamRecord, Trigger, WriteRecord } from './controller/api/report.ts'
export {
  type Filter,
  type PodAccess,
  type PodRight,
  type Query,
  reading,
  type ReadingOptions,
  type Watch,
  watching,
  type WatchingOptions,
  type Writes,
} from './controller/api/uses.ts'
export { defineExternal } from './controller/externals/define-external.ts'
export type { OperatorOptions } from './operator/declaration.ts'
export { defineOperator, type Operator } from './operator/define-operator.ts'
export { defineTask } from './operator/define-task.ts'
export type { Task, TaskContext, TaskOptions } from './operator/task.ts'
export type { RunningOperator, StartOptions } from './operator/options.ts'
export { lastRun, nextRun, type ScheduleOptions, scheduleProblem } from './queue/schedule.ts'
export type { Condition, OperatorState, StandardStatus } from './resource/conditions.ts'
export { type DefinedKind, defineKind, type KindOptions } from './resource/define-kind.ts'
export { digest } from './resource/digest.ts'
export { type Duration, type DurationText, parseDuration } from './resource/duration.ts'
export { ConfigError, TerminalError } from './resource/errors.ts'
export { RetryError, type RetryOptions } from './resource/retry-error.ts'
export {
  type BodyOf,
  type DraftOf,
  type ExternalKind,
  externalKind,
  type ImportedKind,
  importedKind,
  type Kind,
  type ObjectOf,
  optional,
  type StatusOf,
  type ValidationRule,
} from './resource/kind.ts'
export { childName, isLabelValue } from './resource/names.ts'
export type { AnyObject, Frozen, KubeObject, ObjectKey, ObjectMeta } from './resource/object.ts'
export { parseQuantity } from './resource/quantity.ts'
export { isReady, readyWhen } from './resource/readiness.ts'
export type { Labels, LabelSelector } from './resource/selector.ts'
export * from './schema/index.ts'
export { defineService, type ServiceOptions, type SettingsOptions } from './services/define-service.ts'
export type { Service, ServiceContext, ServiceOverride, ServiceValues, Uses } from './services/service.ts'
export type * from './signature-types.ts'
export type { Logger } from './telemetry/logger.ts'
