/** The labels, annotations and finalizers that an operator leaves in a cluster. They are a stored format. */
export interface Marks {
  /** Label on each child, by which children are watched. Its value is an {@link Origin}. */
  readonly child: string
  /** Annotation on each owned child: `<controller>/<parent's key>`. */
  readonly parent: string
  /** Annotation on a child with no owner reference: its own key, so that a copy of it elsewhere is not taken for a child. */
  readonly place: string
  /** Annotation on applied and replaced children: a hash of the body. */
  readonly hash: string
  /** Annotation on the parent: what `ensure` has seen. */
  readonly ensured: string
  readonly finalizer: string
  /** Held by a watcher until `add` has succeeded. */
  readonly pendingFinalizer: string
}

/** Which call made a child. `used` is someone else's object that `ensure` found. */
export type Origin = 'applied' | 'ensured' | 'replaced' | 'created' | 'used'

export function childLabel(operator: string): string {
  return `${operator}.setpoint.dev/child`
}

export function marksOf(operator: string, loop: { readonly name: string; readonly finalizer?: string }): Marks {
  const prefix = `${operator}.setpoint.dev`
  const finalizer = loop.finalizer ?? `${prefix}/${loop.name}`
  return {
    child: childLabel(operator),
    parent: `${prefix}/parent`,
    place: `${prefix}/place`,
    hash: `${prefix}/hash`,
    ensured: `${prefix}/${loop.name}.ensured`,
    finalizer,
    pendingFinalizer: `${finalizer}-pending`,
  }
}
