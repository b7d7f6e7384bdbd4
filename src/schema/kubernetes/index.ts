/**
 * Zod schemas of Kubernetes' own types, for the `spec` and `status` of your kinds.
 *
 * @example
 * ```ts
 * const spec = z.object({ template: podTemplateSpec, tolerations: z.array(toleration).optional(), interval: duration })
 * ```
 *
 * @packageDocumentation
 */
export { compactJobTemplateSpec, compactPodTemplateSpec } from './compact.ts'
export { duration } from './duration.ts'
export { type KubernetesSchema, timestamp } from './fields.ts'
export * from './generated.ts'
