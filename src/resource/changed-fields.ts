import { equalJson, fieldOf, isJsonObject } from './json.ts'

const BOOKKEEPING = new Set(['metadata.resourceVersion', 'metadata.generation', 'metadata.managedFields'])

/** The paths at which two states of an object differ, without the server's own bookkeeping. A list is one field. */
export function changedFields(old: unknown, current: unknown, path: string = ''): string[] {
  if (BOOKKEEPING.has(path) || equalJson(old, current)) return []
  const [before, after] = [old ?? {}, current ?? {}]
  if (!isJsonObject(before) || !isJsonObject(after)) return [path]
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])]
  if (keys.length === 0) return [path]
  return keys.flatMap((key) => changedFields(fieldOf(before, key), fieldOf(after, key), path ? `${path}.${key}` : key))
}
