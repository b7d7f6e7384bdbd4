import { countObjects, type ObjectCount } from 'setpoint'
import { Monocle, type MonocleObject } from './monocle.ts'

function perInstance(name: string, help: string, holds: (monocle: MonocleObject) => boolean | number): ObjectCount {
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

function seconds(field: 'lastSuccessTime' | 'dueTime'): (monocle: MonocleObject) => number {
  return ({ status }) => new Date(status?.backup?.[field] ?? 0).getTime() / 1000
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
  perInstance(
    'monocle_backup_failing',
    '1 if the last backup failed or none can be made, else 0.',
    is('BackedUp', 'False'),
  ),
  perInstance(
    'monocle_backup_last_success_timestamp_seconds',
    'When the last good backup began, or 0 if there is none.',
    seconds('lastSuccessTime'),
  ),
  perInstance(
    'monocle_backup_due_timestamp_seconds',
    'When the next good backup is or was due, or 0 without spec.backup.',
    seconds('dueTime'),
  ),
]
