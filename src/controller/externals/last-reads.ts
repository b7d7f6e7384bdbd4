/**
 * Lets a deleted parent's things be deleted after the Secret with their credentials has gone.
 *
 * A namespace's objects are deleted in no set order, and it accepts no new ones meanwhile. So what an external has read
 * is remembered, and a call that fails for want of it during cleanup is made again with the remembered copy. It is kept
 * in memory only: a stored copy, or a finalizer on the Secret, would take the right to write Secrets.
 */
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { AnyContext } from '../api/context.ts'
import { childId } from '../api/report.ts'
import { keyOf } from '../reconcile/reads.ts'
import type { EngineReconcile } from '../runtime/reconcile.ts'

type Get = AnyContext['get']
/** By id. An object that was absent is `undefined`. */
type Reads = Map<string, AnyObject | undefined>

export async function withLastReads<T>(
  { object: parent, phase, memory, context, engine }: EngineReconcile,
  call: (get: Get) => Promise<T>,
): Promise<T> {
  const reads: Reads = new Map()
  const reading = (fallback?: Reads): Get => {
    const get = async (kind: Kind, name: string | ObjectKey): Promise<AnyObject | undefined> => {
      const [id, live] = [childId(kind, keyOf(parent, kind, name)), await context.get(kind, name)]
      const object = live ?? fallback?.get(id)
      reads.set(id, object)
      if (object && !live) engine.masker.see(object)
      return object
    }
    return get as Get
  }
  const remembered = (): Reads | undefined => memory['lastReads'] as Reads | undefined
  try {
    const result = await call(reading())
    // Only a call that has worked without an object shows that it is no longer needed.
    if (reads.size > 0) memory['lastReads'] = new Map([...(remembered() ?? []), ...reads])
    return result
  } catch (error) {
    const known = remembered()
    if (phase !== 'deleting' || ![...reads].some(([id, object]) => !object && known?.get(id))) throw error
    return call(reading(known))
  }
}
