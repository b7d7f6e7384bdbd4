/**
 * Finds objects that left a loop's filter while they held its finalizer, which would otherwise keep it for ever.
 * A watch reports such an object as deleted; one that left while the operator was down takes a sweep.
 */
import { type AnyObject, formatKey, parseKey } from '../resource/object.ts'
import { hasFinalizer } from './finalizers.ts'
import type { Setup } from './setup.ts'

export function canHaveLeavers({ declaration: loop }: Setup): boolean {
  const finalizes = loop.type === 'watcher' ? (loop.add ?? loop.delete) : loop.finalize
  return Boolean(loop.labels ?? loop.fields ?? loop.namespaces) && (finalizes !== undefined || loop.owns.length > 0)
}

function isHeld({ marks }: Setup, object: AnyObject): boolean {
  return hasFinalizer(object, marks.finalizer, marks.pendingFinalizer)
}

/** The object with a key that the cache lacks, if it is a leaver. */
export async function findLeaver(setup: Setup, key: string, signal: AbortSignal): Promise<AnyObject | undefined> {
  const live = await setup.client.find(setup.declaration.kind, parseKey(key), { signal })
  return live && isHeld(setup, live) && !setup.parents.view.selects(live) ? setup.cache.freeze(live) : undefined
}

/** Reads the metadata of the whole kind, keeping none of it. */
export async function sweepForLeavers(setup: Setup, signal: AbortSignal, found: (key: string) => void): Promise<void> {
  const {
    client,
    declaration: { kind },
    parents: { view },
  } = setup
  if (!view.served) return
  for (const namespace of (kind.scope === 'Namespaced' && setup.namespaces) || [undefined])
    await client.listEach(kind, { namespace, metadataOnly: true, signal }, (object) => {
      if (isHeld(setup, object) && !view.get(object.metadata)) found(formatKey(object.metadata))
    })
}
