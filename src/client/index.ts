/**
 * A typed client for any kind, for scripts and other programs. A handler needs none: its context has `store`.
 *
 * @packageDocumentation
 */
export type {
  ApplyOptions,
  Call,
  Client,
  DeleteOptions,
  GetOptions,
  Interceptor,
  JsonPatchOperation,
  ListCall,
  ListOptions,
  MergePatch,
  PatchOptions,
  RequestOptions,
  Selection,
  WatchCall,
  WatchEvent,
  WatchOptions,
  WriteOptions,
} from './api.ts'
export { connect, type ConnectOptions } from './connect.ts'
export { ApiError, ConnectionError, isApiError, type RequestTarget, type Status } from './errors.ts'
export type { KubeConfigObject } from './config/kubeconfig-object.ts'
export type {
  BaseStreamCall,
  ExecCall,
  ExecOptions,
  ExecResult,
  ListenOptions,
  LogCall,
  LogOptions,
  LogSelection,
  Pods,
  PortForwardCall,
  PortListener,
  StreamCall,
  StreamEnd,
  StreamOptions,
} from './streams/api.ts'
export { ExitError } from './streams/errors.ts'
export { createPods, type PodsOptions } from './streams/pods.ts'
export { createStore, type Store } from './store.ts'
export type {
  Change,
  Eviction,
  KnownSubresources,
  Patch,
  Scale,
  StoreApplyOptions,
  StoreKey,
  StrategicPatch,
  Subresource,
  SubresourceOf,
  TokenRequest,
} from './store-types.ts'
export { ConfigError } from '../resource/errors.ts'
