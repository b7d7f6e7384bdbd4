import type { AnyObject } from '../resource/object.ts'
import type { Pass } from './pass.ts'

export function hasFinalizer(object: AnyObject, ...names: string[]): boolean {
  return object.metadata.finalizers?.some((each) => names.includes(each)) ?? false
}

/**
 * Leaves `kept` as this loop's only finalizer, or none. The write is guarded by the resourceVersion, so another
 * controller's entry is neither lost nor restored, and a pass whose object has begun to go ends here.
 */
export function keepFinalizer(pass: Pass, kept: string | undefined): Promise<void> {
  const { finalizer, pendingFinalizer } = pass.setup.marks
  return pass.edit('metadata', ({ metadata }) => {
    const finalizers = (metadata.finalizers ?? []).filter(
      (each) => each === kept || (each !== finalizer && each !== pendingFinalizer),
    )
    if (kept && !finalizers.includes(kept) && !metadata.deletionTimestamp) finalizers.push(kept)
    return { ...metadata, finalizers: finalizers.length > 0 ? finalizers : undefined }
  })
}
