import { countObjects, type ObjectCount } from 'setpoint'
import { Monocle, type MonocleObject } from './monocle.ts'

function perInstance(name: string, help: string, holds: (monocle: MonocleObject) => boolean): ObjectCount {
  return countObjects(Monocle, {
    name,
    help,
    labels: { namespace: ({ metadata }) => metadata.namespace, name: ({ metadata }) => metadata.name },
    value: (monocle) => Number(holds(monocle)),
    maxSeries: 10_000,
  })
}

function is(type: string, value: 'True' | 'False'): (monocle: MonocleObject) => boolean {
  return ({ status }) => status?.conditions?.some((each) => each.type === type && each.status === value) ?? false
}

export const metrics: readonly ObjectCount[] = [
  perInstance('monocle_ready', '1 if the instance is ready, else 0.', is('Ready', 'True')),
  perInstance('monocle_stalled', '1 if the instance needs a person to act, else 0.', is('Stalled', 'True')),
  perInstance('monocle_suspended', '1 if spec.suspend has stopped every pod, else 0.', is('Suspended', 'True')),
  perInstance('monocle_not_exposed', '1 if its Route cannot be made, else 0.', is('Exposed', 'False')),
  perInstance(
    'monocle_update_idents_failed',
    '1 if the last update-idents Job failed or its result is unknown, else 0.',
    ({ status }) => ['Failed', 'Unknown'].includes(status?.updateIdents?.result ?? ''),
  ),
]
