/**
 * Sizes Node's heap to the container's memory limit. Left alone, V8 takes half of a large limit, and more than all of a
 * small one, so the pod either wastes memory or is killed while the heap still holds garbage.
 */
import { parseQuantity } from '../resource/quantity.ts'
import type { ManagerContainer } from './deployment.ts'
import type { Template } from './template.ts'

/** The rest is for Node itself, the young generation and buffers. */
const HEAP_PERCENT = 75
const MIB = 2 ** 20
const UNITS = ['k', 'M', 'G', 'T', 'Ki', 'Mi', 'Gi', 'Ti']

function setsNodeOptions({ env = [] }: ManagerContainer): boolean {
  return env.some(({ name }) => name === 'NODE_OPTIONS')
}

export function sizeHeap(container: ManagerContainer): void {
  const size = Math.floor((parseQuantity(container.resources?.limits?.['memory'] ?? 0) * HEAP_PERCENT) / 100 / MIB)
  if (size > 0 && !setsNodeOptions(container))
    container.env = [...(container.env ?? []), { name: 'NODE_OPTIONS', value: `--max-old-space-size=${size}` }]
}

/** The same as items of a chart's `env`, worked out from the values. */
export function templatedHeap(container: ManagerContainer, template: Template): string[] {
  if (setsNodeOptions(container)) return []
  const units = UNITS.map((unit) => `"${unit}" ${parseQuantity(`1${unit}`)}`).join(' ')
  return [
    template.items(
      '{{- $limit := dig "limits" "memory" "" ($.Values.resources | default dict) | toString }}',
      '{{- $number := regexFind "^[0-9.]+([eE][-+]?[0-9]+)?" $limit }}',
      `{{- $unit := get (dict "" 1 ${units}) (trimPrefix $number $limit) }}`,
      `{{- $heap := div (mulf $number $unit ${HEAP_PERCENT} | int64) ${100 * MIB} }}`,
      '{{- range $.Values.extraEnv }}{{ if eq .name "NODE_OPTIONS" }}{{ $heap = 0 }}{{ end }}{{ end }}',
      '{{- if $heap }}',
      '- name: NODE_OPTIONS',
      '  value: --max-old-space-size={{ $heap }}',
      '{{- end }}',
    ),
  ]
}
