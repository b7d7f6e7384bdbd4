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
export { createStore, type Store } from './store.ts'
export type { Scale, StoreApplyOptions, StrategicPatch, Subresource } from './store-types.ts'
