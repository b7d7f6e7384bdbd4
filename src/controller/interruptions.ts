/** Ends a pass early through no fault of the handler. The pass is tried again, and counts as no error. */
export class Waiting extends Error {
  override readonly name: string = 'Waiting'
}

/** The object was edited or deleted while a pass was working from an older view of it. */
export class ParentChanged extends Waiting {
  override readonly name: string = 'ParentChanged'
}

/** A child's name is taken by an object that is not this parent's. That object is not watched, so the pass is retried. */
export class Clash extends Error {
  override readonly name: string = 'Clash'
}
