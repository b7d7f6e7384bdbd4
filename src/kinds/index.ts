/**
 * The stable built-in kinds of Kubernetes 1.34, and the types of their common parts.
 *
 * @packageDocumentation
 */
export * from './access.ts'
export * from './core.ts'
export * from './devices.ts'
export * from './extension.ts'
export * from './networking.ts'
export * from './storage.ts'
export * from './workloads.ts'
export type * from './parts.ts'
