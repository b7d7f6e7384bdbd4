import { expect, test } from 'vitest'
import { backupRepository } from '../src/backup/folder.ts'
import type { BackupObject } from '../src/backup/kind.ts'
import type { MonocleObject } from '../src/monocle.ts'

const s3 = { bucket: 'backups', secretName: 'keys' }
const [OWN, USED] = ['team/m/20300102-aaaaaaaa', 'team/m/20290101-bbbbbbbb']

function folder(settings: object, record?: object, ...statuses: object[]) {
  const metadata = { name: 'm', namespace: 'team', uid: 'aaaaaaaa-1', creationTimestamp: '2030-01-02T03:04:05Z' }
  const monocle = { metadata, spec: { backup: { s3, ...settings } }, status: { backup: record } } as MonocleObject
  const backups = statuses.map(({ original = 'b', ...status }: { original?: string }, i) => {
    const annotations = { 'monocle.change-metrics.io/original': `${original} ${USED}` }
    return { metadata: { name: `b${i}`, uid: 'b', annotations }, spec: { instance: 'm' }, status } as BackupObject
  })
  return backupRepository(monocle, backups)?.path
}

const at = (path: string, rest: object = {}) => ({ repository: { s3, path }, ...rest })

test('no manifest alone names a folder that another instance writes to', () => {
  expect(folder({})).toBe(OWN)
  expect(folder({ path: 'shared' })).toBe('shared/20300102-aaaaaaaa')
  expect(folder({ path: USED })).toBe(`${USED}/20300102-aaaaaaaa`)
})

test("a folder in use stays, be it an earlier build's or an earlier instance's", () => {
  expect(folder({}, at('team/m'))).toBe('team/m')
  expect(folder({}, at(USED, { uid: 'aaaaaaaa-1' }), at('team/m'))).toBe(USED)
  const [older, newer] = [{ time: '2029-01-01T00:00:00Z' }, { time: '2029-02-01T00:00:00Z' }]
  expect(folder({}, undefined, at('team/m', older), at(USED, newer))).toBe(USED)
})

test('a status that was copied from another object gives no right to its folder', () => {
  expect(folder({}, at(USED, { uid: 'other' }), at(USED, { original: 'other' }))).toBe(OWN)
})

test('a folder is not carried to another bucket or path', () => {
  expect(folder({ s3: { ...s3, bucket: 'other' } }, at(USED))).toBe(OWN)
  expect(folder({ path: 'team' }, at(USED), at('team/m'))).toBe('team/20300102-aaaaaaaa')
})
