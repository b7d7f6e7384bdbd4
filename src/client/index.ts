export type {
  ApplyOptions,
  Call,
  Client,
  DeleteOptions,
  GetOptions,
  Interceptor,
  JsonPatchOperation,
  ListOptions,
  MergePatch,
  PatchOptions,
  RequestOptions,
  Selection,
  WatchEvent,
  WatchOptions,
  WriteOptions,
} from './api.ts'
export { connect, type ConnectOptions, type RequestObserver } from './connect.ts'
export { ApiError, ConnectionError, isApiError, type RequestTarget, type Status } from './errors.ts'
export type { KubeConfigObject } from './kubeconfig-object.ts'
export { createStore, type Change, type Store, type StoreKey } from './store.ts'
