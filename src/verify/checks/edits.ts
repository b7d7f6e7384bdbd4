import type { JsonPatchOperation } from '../../client/api.ts'
import { isJsonObject } from '../../resource/json.ts'
import type { KubeObject } from '../../resource/object.ts'
import { isSecret } from '../../resource/secrets.ts'
import { eachLeaf } from '../snapshot.ts'

/** A change by hand to one applied field. The server may refuse it. */
export interface Edit {
  readonly verb: 'Change' | 'Remove' | 'Swap'
  readonly path: string
  /** For a swap: what takes the field's place, and the path of the object that holds both. */
  readonly detail?: string
  readonly place?: string
  readonly operations: readonly JsonPatchOperation[]
}

/** What says which object this is, and whose. Changing it gives the object away, which is not drift. */
const IDENTITY =
  /^(apiVersion|kind|metadata\.(name|namespace|uid|ownerReferences))\b|\.setpoint\.dev\/(parent|owner|place)"\]$/

/** The fields by which the items of lists are told apart. Changing one adds a new item, which belongs to the editor. */
export function keyFields({ metadata }: KubeObject): Set<string> {
  const keys = new Set<string>()
  const collect = (fields: unknown): void => {
    for (const [key, below] of Object.entries(isJsonObject(fields) ? fields : {})) {
      if (key.startsWith('k:')) for (const name of Object.keys(JSON.parse(key.slice(2)) as object)) keys.add(name)
      collect(below)
    }
  }
  for (const { fieldsV1 } of metadata.managedFields ?? []) collect(fieldsV1)
  return keys
}

export function pointerTo(steps: readonly string[]): string {
  return steps.map((step) => `/${step.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
}

function changed(value: unknown, isEncoded: boolean): unknown {
  if (isEncoded) return Buffer.from('edited').toString('base64')
  if (typeof value === 'number') return value + 1
  if (typeof value === 'boolean') return !value
  if (typeof value !== 'string') return undefined
  // A quantity stays one.
  return /^\d/.test(value) ? `1${value}` : `${value}x`
}

/** Every edit of one field of `body`, which the operator has applied to give `live`. */
export function editsOf(body: unknown, live: KubeObject): Edit[] {
  const [applied, keys, edits] = [new Set<string>(), keyFields(live), [] as Edit[]]
  eachLeaf(body, (path) => applied.add(path))
  eachLeaf(live, (path, leaf, steps) => {
    if (!applied.has(path) || IDENTITY.test(path)) return
    const isInItem = /\]\.[\w-]+$/.test(path)
    if (isInItem && keys.has(steps.at(-1) ?? '')) {
      const item = path.slice(0, path.lastIndexOf('.'))
      if (!edits.some((each) => each.path === item))
        edits.push({ verb: 'Remove', path: item, operations: [{ op: 'remove', path: pointerTo(steps.slice(0, -1)) }] })
      return
    }
    edits.push({ verb: 'Remove', path, operations: [{ op: 'remove', path: pointerTo(steps) }] })
    const value = changed(leaf, isSecret(live) && steps[0] === 'data')
    // Another finalizer would never be removed, and a claim that has grown cannot shrink.
    const isForGood = steps[1] === 'finalizers' || (live.kind === 'PersistentVolumeClaim' && steps[0] === 'spec')
    if (value !== undefined && !isForGood)
      edits.push({ verb: 'Change', path, operations: [{ op: 'replace', path: pointerTo(steps), value }] })
  })
  return edits
}
