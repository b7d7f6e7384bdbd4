/**
 * Keeps a reconcile from writing children for a parent that has been deleted or paused, usually with one read of it.
 *
 * A parent's deletion can reach its children before it reaches the cache, and what the garbage collector has removed
 * or orphaned must not come back. So the parent is read before the first write. That read covers a later write only if
 * the child is just as it was before the read, and the parent's watch works and shows neither a deletion nor a pause.
 * The children's watch may lag too, so an update that relies on it must be guarded by the child's resourceVersion.
 */
import type { AnyObject } from '../../resource/object.ts'
import type { Parent } from '../reconcile/parent.ts'

interface Check {
  /** By id, the resourceVersion that each child had before the read, or `null` once it has been written since. */
  readonly versions: Map<string, string | null>
  readonly hasPassed: Promise<boolean>
}

export class ParentCheck {
  readonly #parent: Pick<Parent, 'confirm' | 'seemsToStand'>
  readonly #versions: () => Check['versions']
  #check: Check | undefined

  /** @param versions - Gives the resourceVersions of the cached children, by id. */
  constructor(parent: Pick<Parent, 'confirm' | 'seemsToStand'>, versions: () => Check['versions']) {
    this.#parent = parent
    this.#versions = versions
  }

  /**
   * Call before a write to a child. It ends the reconcile if the parent no longer stands.
   *
   * @param live - The child that the write is based on. Absent for one that is to be created.
   * @returns Whether it relied on an earlier read.
   */
  async before(id: string, live: AnyObject | undefined): Promise<boolean> {
    const [parent, earlier] = [this.#parent, this.#check]
    if (!earlier) {
      const [versions, read] = [this.#versions().set(id, null), parent.confirm()]
      this.#check = { versions, hasPassed: read.then(Boolean, () => false) }
      return read.then(() => false)
    }
    const isAsItWas = earlier.versions.get(id) === live?.metadata.resourceVersion
    earlier.versions.set(id, null)
    if (isAsItWas && (await earlier.hasPassed) && parent.seemsToStand()) return true
    await parent.confirm()
    return false
  }
}
