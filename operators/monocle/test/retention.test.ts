import { expect, test } from 'vitest'
import { type BackupObject, SCHEDULED } from '../src/backup/kind.ts'
import { expired, successesOf } from '../src/backup/retention.ts'

const repository = { claim: 'backups', path: 'team/m' }

function backup(day: number, status: object = {}, spec: object = {}) {
  return {
    metadata: { name: `day-${day}`, labels: { [SCHEDULED]: 'true' } },
    spec: { instance: 'm', ...spec },
    status: { phase: 'Succeeded', time: `2030-01-0${day}T00:00:00Z`, repository, volume: 'now', ...status },
  } as unknown as BackupObject
}

function pruned(keep: number, ...backups: BackupObject[]) {
  return expired(backups, successesOf(backups, { repository, volume: 'now' }), keep).map(
    ({ metadata }) => metadata.name,
  )
}

test('an instance that came back empty prunes no backup of the data that it lost', () => {
  expect(pruned(1, backup(1, { volume: 'lost' }), backup(2, { volume: 'lost' }), backup(3), backup(4))).toEqual([
    'day-3',
  ])
})

test('nor does one whose empty volume has the old name', () => {
  expect(pruned(1, backup(1, { server: 'a' }), backup(2, { server: 'b' }), backup(3, { server: 'b' }))).toEqual([
    'day-2',
  ])
})

test('the last backup with a valid config stays until there is another', () => {
  const backups = [backup(1), backup(2), backup(3, { hasInvalidConfig: true }), backup(4, { hasInvalidConfig: true })]
  expect(pruned(1, ...backups)).toEqual(['day-3', 'day-1'])
  expect(pruned(1, ...backups, backup(5))).toContain('day-2')
})

test('a backup in another repository, a running one and a discarded one take no place among those kept', () => {
  const moved = backup(2, { repository: { ...repository, path: 'elsewhere' } })
  expect(pruned(1, backup(1), moved, backup(3, { phase: 'Running' }), backup(4, {}, { discard: true }))).toEqual([])
})

test('a failure goes once it is older than every success that is kept', () => {
  expect(pruned(2, backup(1, { phase: 'Failed' }), backup(2), backup(3, { phase: 'Failed' }), backup(4))).toEqual([
    'day-1',
  ])
})
