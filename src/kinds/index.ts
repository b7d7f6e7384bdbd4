/**
 * The stable built-in kinds of Kubernetes 1.38, and the types of their common parts. Wrap a kind in `optional` if
 * the operator must also run on clusters that are too old to serve it.
 *
 * @packageDocumentation
 */
export * from './access.ts'
export * from './certificates.ts'
export * from './core.ts'
export * from './devices.ts'
export * from './extension.ts'
export * from './migration.ts'
export * from './mutating-policies.ts'
export * from './networking.ts'
export * from './storage.ts'
export * from './workloads.ts'
export type * from './parts.ts'
