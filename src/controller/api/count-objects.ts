import type { Kind, ObjectOf } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'

/** The options of {@link countObjects}. */
export interface CountOptions<T, Label extends string = string> {
  /** The metric's name. */
  readonly name: string
  /** The metric's help text. */
  readonly help: string
  /** Each label, and how to read its value from an object. */
  readonly labels: Readonly<Record<Label, (object: T) => string>>
  /** What an object adds to its series. Default 1. */
  value?(object: T): number
  /** Series that are reported as 0 when no object has them. */
  readonly always?: readonly Readonly<Record<Label, string>>[]
  /** Objects beyond this many series are counted with every label set to `__other__`. Default 100. */
  readonly maxSeries?: number
}

/** A gauge from {@link countObjects}, for an operator's `metrics`. */
export interface ObjectCount extends CountOptions<AnyObject> {
  readonly counted: Kind
}

/**
 * Declares a gauge that counts cached objects at scrape time, so it cannot drift.
 * A replica counts only the objects that it works on, so the sum over replicas is exact.
 *
 * @example
 * ```ts
 * const sitesByImage = countObjects(Site, {
 *   name: 'sites',
 *   help: 'Sites, by image.',
 *   labels: { image: (site) => site.spec.image },
 * })
 * export default defineOperator({ name: 'sites', controllers: [sites], metrics: [sitesByImage] })
 * ```
 */
export function countObjects<K extends Kind, Label extends string>(
  kind: K,
  options: CountOptions<ObjectOf<K>, Label>,
): ObjectCount {
  // The engine calls these functions only with objects of this kind.
  return { ...(options as CountOptions<unknown>), counted: kind }
}
