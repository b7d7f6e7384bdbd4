/** The other types that public signatures name. Authors seldom write them, but a declaration file for their code may. */
export type {
  Abilities,
  ContextNeeds,
  Declared,
  DeclaredInOwns,
  DeclaredSubresources,
  Gettable,
  IndexesOn,
  KeyWithNamespace,
  Listable,
  NameOrKey,
  ObjectVerbs,
  PodMethods,
  StatusFields,
  StoreFor,
  SubresourceVerbs,
  WritesOn,
} from './controller/api/context.ts'
export type { LoopDeclaration, LoopOptions } from './controller/api/declaration.ts'
export type { ControllerHandlers } from './controller/api/define-controller.ts'
export type { WatcherCallbacks } from './controller/api/define-watcher.ts'
export type { ExternalCalls, FieldOf, WithExternals } from './controller/api/external.ts'
export type { GetOnly, Indexes, Limits, Reading, WatchedKind, WriteVerb } from './controller/api/uses.ts'
export type { OperatorDeclaration } from './operator/declaration.ts'
export type { SpecField } from './resource/define-kind.ts'
export type {
  Content,
  ExternalKindOptions,
  GroupKindOf,
  ImportedMetadata,
  KindDefinition,
  PrinterColumn,
  Scope,
  Stored,
} from './resource/kind.ts'
export type { KeptNulls, WithNulls } from './resource/nulls.ts'
export type { ManagedFieldsEntry, MetadataInput, OwnerReference } from './resource/object.ts'
export type { Permission } from './resource/permission.ts'
export type { LabelRequirement } from './resource/selector.ts'
export type { NoServices } from './services/service.ts'
export type { Level, LogMethod } from './telemetry/logger.ts'
