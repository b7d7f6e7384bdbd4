import { structuredPatch } from 'diff'
import { toYaml } from '../documents/write.ts'
import { isJsonObject } from '../resource/json.ts'
import { formatKey } from '../resource/object.ts'
import type { PlannedChange } from './changes.ts'
import type { Plan } from './plan.ts'

const FIRST = ['apiVersion', 'kind', 'name', 'metadata']

/** In one order, since a reply and a patched copy list their fields differently. */
async function textOf(object: object | undefined): Promise<string> {
  if (!object) return ''
  const rank = (key: string): string => (FIRST.includes(key) ? `0${FIRST.indexOf(key)}` : `1${key}`)
  const sorted = JSON.stringify(object, (_, value: unknown) =>
    isJsonObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (rank(a) < rank(b) ? -1 : 1)))
      : value,
  )
  return toYaml([JSON.parse(sorted) as object])
}

/** A title line, and a unified diff of the object's YAML. */
export async function formatChange(change: PlannedChange): Promise<string> {
  const { action, kind, restartsPods, before, after } = change
  const mark = restartsPods ? ` (${action === 'delete' ? 'stops' : 'restarts'} pods)` : ''
  const { hunks } = structuredPatch('', '', await textOf(before), await textOf(after), '', '', { context: 3 })
  const lines = hunks.flatMap((hunk, i) => [
    ...(i > 0 ? ['  ...'] : []),
    ...hunk.lines.map((line) => `${line[0]} ${line.slice(1)}`),
  ])
  const unseen = action === 'update' && lines.length === 0 ? ['  (only masked values differ)'] : []
  return [`${action} ${kind} ${formatKey(change)}${mark}`, ...lines, ...unseen].join('\n')
}

export function formatSummary({ objects, changes, errors }: Plan): string {
  const scope = `${objects} object${objects === 1 ? '' : 's'}`
  const incomplete = errors.length > 0 ? ' The plan is incomplete.' : ''
  if (changes.length === 0) return `No changes for ${scope}.${incomplete}`
  const counts = (['create', 'update', 'recreate', 'delete', 'exec', 'port-forward'] as const).flatMap((action) => {
    const { length } = changes.filter((each) => each.action === action)
    return length > 0 ? `${length} to ${action}` : []
  })
  const { length: restarts } = changes.filter(({ restartsPods }) => restartsPods)
  return `For ${scope}: ${counts.join(', ')}. ${restarts || 'None'} would restart or stop pods.${incomplete}`
}
