import { ConfigMap, Deployment, PersistentVolumeClaim, Pod, Secret, StatefulSet } from 'setpoint/kinds'
import { eventually, type TestOperator } from 'setpoint/testing'
import { describe, test } from 'vitest'
import { MonocleBackup } from '../src/backup/kind.ts'
import { FIRST_CONFIG } from '../src/config.ts'
import { Monocle, type Spec } from '../src/monocle.ts'
import { AUTH, editConfig, eventsOf, IMAGE, OIDC_SECRET, reaches, start, workspace } from './fixtures/scene.ts'
import { cannedSearch, makeClaim } from './fixtures/search.ts'

async function backedUp(t: TestOperator, spec: Spec = {}) {
  const search = cannedSearch(t)
  await makeClaim(t)
  await t.apply(Monocle, 'm', { spec: { backup: { claim: 'backups', schedule: '@yearly' }, ...spec } })
  await reaches(t, 'BackedUp', 'Succeeded')
  return search
}

function backupReaches(t: TestOperator, name: string, reason: string) {
  return t.waitFor(MonocleBackup, name, ({ status }) =>
    status?.conditions?.some((each) => each.type === 'Ready' && each.reason === reason),
  )
}

async function backUp(t: TestOperator, name: string, reason = 'Succeeded') {
  await t.apply(MonocleBackup, name, { spec: { instance: 'm' } })
  return backupReaches(t, name, reason)
}

async function remove(t: TestOperator, name: string) {
  await t.delete(Monocle, name)
  await t.gone(StatefulSet, `${name}-elastic`)
  await t.gone(Pod, `${name}-elastic-0`)
  await t.gone(Deployment, `${name}-api`)
}

async function lastSuccess(t: TestOperator) {
  return (await t.get(Monocle, 'm')).status?.backup?.lastSuccess
}

async function folderOf(t: TestOperator, name = 'm') {
  const { status } = await t.waitFor(Monocle, name, ({ status }) => status?.backup?.repository !== undefined)
  return status!.backup!.repository!.path
}

/** Writes the record that an earlier build left. */
async function recordFolder(t: TestOperator, name: string, path: string) {
  const status = { backup: { repository: { path }, uid: null } }
  await t.client.patch(Monocle, { name, namespace: t.namespace }, { status }, { subresource: 'status' })
}

describe.concurrent('backups', { timeout: 300_000 }, () => {
  test('follow the schedule, and only good scheduled ones push out older ones', async ({ expect }) => {
    await using t = await start()
    const search = await backedUp(t, { backup: { claim: 'backups', schedule: '@every 24h', keep: 2 } })
    await backUp(t, 'by-hand')
    const names = async (phase: string) =>
      (await t.list(MonocleBackup)).filter(({ status }) => status?.phase === phase).map(({ metadata }) => metadata.name)
    const [, first] = await names('Succeeded')

    await t.clock.advance('49h')
    const good = await names('Succeeded')
    expect(good).toEqual(['by-hand', expect.stringMatching(/^m-\d{8}-000000$/), expect.anything()])
    expect(good).not.toContain(first)
    expect([...search.snapshots.keys()]).toEqual(good)
    const { backup } = (await t.get(Monocle, 'm')).status!
    expect(backup?.lastSuccess).toBe(good[2])
    expect(await t.metric('monocle_backup_due_timestamp_seconds')).toBeGreaterThan(t.clock.now().getTime() / 1000)

    search.outcome = 'PARTIAL'
    await t.clock.advance('97h')
    await reaches(t, 'BackedUp', 'SnapshotFailed')
    expect(await names('Succeeded')).toEqual(good)
    expect(await names('Failed')).toHaveLength(3)
    expect((await t.ready(Monocle, 'm')).status?.backup?.dueTime).toBe(backup?.dueTime)

    await t.delete(MonocleBackup, 'by-hand')
    await backUp(t, 'by-hand', 'SnapshotExists')
    await t.patch(MonocleBackup, 'by-hand', { spec: { discard: true } })
    await t.gone(MonocleBackup, 'by-hand')
    expect(search.snapshots.get('by-hand')?.state).toBe('SUCCESS')
  })

  test('a restore holds the API, the version and its snapshot back, and brings the auth with it', async ({
    expect,
  }) => {
    await using t = await start()
    const search = await backedUp(t, { image: `${IMAGE}:1.12.0` })
    await editConfig(t, workspace('team') + AUTH)
    await backUp(t, 'chosen')

    search.shardState = 'INITIALIZING'
    await t.apply(Monocle, 'copy', { spec: { restoreFrom: { backup: 'chosen' } } })
    expect((await reaches(t, 'Stalled', 'SnapshotTooNew', 'copy')).message).toContain('Monocle 1.12.0 has run')
    await t.patch(Monocle, 'copy', { spec: { image: `${IMAGE}:1.12.0` } })
    await reaches(t, 'Ready', 'Restoring', 'copy')
    await t.patch(MonocleBackup, 'chosen', { spec: { discard: true } })
    expect(JSON.stringify((await backupReaches(t, 'chosen', 'BeingRestored')).status)).toContain(`${t.namespace}/copy`)
    await t.apply(Monocle, 'copy', { spec: {} })
    await reaches(t, 'Ready', 'Restoring', 'copy')
    expect([await t.find(Deployment, 'copy-api'), await t.find(ConfigMap, 'copy-api')]).toEqual([undefined, undefined])

    search.shardState = 'STARTED'
    await reaches(t, 'Stalled', 'MissingOidcSecret', 'copy')
    expect((await t.get(ConfigMap, 'copy-api')).data).toEqual({ 'config.yaml': workspace('team') + AUTH })
    await t.patch(Secret, 'copy-api', { stringData: { [OIDC_SECRET]: 'swordfish' } })
    await t.ready(Monocle, 'copy')
    await t.clock.advance('10s')
    await t.gone(MonocleBackup, 'chosen')
  })

  test('an instance that comes back empty is backed up at once, and prunes nothing of the lost data', async ({
    expect,
  }) => {
    await using t = await start()
    const spec = { backup: { claim: 'backups', schedule: '@yearly', keep: 1 } }
    const search = await backedUp(t, spec)
    await t.delete(Monocle, 'm')
    await t.gone(StatefulSet, 'm-elastic')
    await t.delete(PersistentVolumeClaim, 'm-elastic-data-volume-m-elastic-0')
    await t.gone(PersistentVolumeClaim, 'm-elastic-data-volume-m-elastic-0')
    await t.apply(Monocle, 'm', { spec })
    await reaches(t, 'BackedUp', 'Succeeded')
    await t.settled()
    expect([search.snapshots.size, (await t.list(MonocleBackup)).length]).toEqual([2, 2])
  })

  test('of an emptied volume or an invalid config push out no good one', async ({ expect }) => {
    await using t = await start()
    const search = await backedUp(t, { backup: { claim: 'backups', schedule: '@every 24h', keep: 1 } })
    search.replacements++
    await t.clock.advance('24h')
    await eventually(async () => expect((await eventsOf(t)).join()).toContain('Warning DataReplaced'))
    const good = [...search.snapshots.keys()]
    expect(good).toHaveLength(2)

    await editConfig(t, '')
    await t.clock.advance('24h')
    await t.waitFor(Monocle, 'm', ({ status }) => status?.backup?.lastSuccess !== good[1])
    await t.settled()
    expect([...search.snapshots.values()].map(({ config }) => config)).toEqual([FIRST_CONFIG, FIRST_CONFIG, ''])
  })

  test('whose claim is lost no longer count, and a new repository gets one at once', async ({ expect }) => {
    await using t = await start()
    const search = await backedUp(t)
    const lost = await lastSuccess(t)
    await t.patch(MonocleBackup, lost!, { spec: { discard: true } })
    await backupReaches(t, lost!, 'LastSuccess')
    await t.settled()
    expect(await lastSuccess(t)).toBe(lost)
    await t.patch(MonocleBackup, lost!, { spec: { discard: false } })

    await t.delete(PersistentVolumeClaim, 'backups')
    expect((await reaches(t, 'BackedUp', 'ClaimDeleted')).message).toContain('Retain')
    await t.restart()
    await reaches(t, 'RepositoryAttached', 'ClaimDeleted')
    expect(JSON.stringify((await t.get(StatefulSet, 'm-elastic')).spec)).toContain('"claimName":"backups"')
    await t.delete(Pod, 'm-elastic-0')
    await reaches(t, 'BackedUp', 'ClaimMissing')
    await eventually(async () => expect(await t.metric('monocle_backup_failing')).toBe(1))
    expect(await lastSuccess(t)).toBeUndefined()

    search.snapshots.clear()
    await makeClaim(t)
    await t.clock.advance('20s')
    await reaches(t, 'BackedUp', 'Succeeded')
    expect([...search.snapshots.keys()]).toEqual([await lastSuccess(t)])
    await t.clock.advance('2s')
    await t.patch(Monocle, 'm', { spec: { backup: { path: 'fresh' } } })
    await reaches(t, 'BackedUp', 'Succeeded')
    expect((await t.get(MonocleBackup, (await lastSuccess(t))!)).status?.repository?.path).toMatch(
      /^fresh\/\d{8}-\w{8}$/,
    )
  })

  test('of the same manifest in another cluster go to another folder', async ({ expect }) => {
    await using t = await start()
    const spec = { backup: { claim: 'backups', schedule: '@yearly' } }
    const search = await backedUp(t, spec)
    const [first, theirs] = [await lastSuccess(t), await folderOf(t)]
    // Another cluster has the manifest and the repository, and none of the objects.
    await remove(t, 'm')
    await t.delete(MonocleBackup, first!)
    await t.clock.advance('2s')
    search.registrations.length = 0
    await t.apply(Monocle, 'm', { spec })
    await reaches(t, 'BackedUp', 'Succeeded')
    const ours = await folderOf(t)
    expect(ours).not.toBe(theirs)
    expect(ours).toMatch(new RegExp(`^${t.namespace}/m/\\d{8}-\\w{8}$`))
    for (const each of search.registrations)
      expect(each).toMatchObject({ settings: { location: `/repositories/backups/${ours}` } })
    expect([...search.snapshots.keys()]).toEqual([first, await lastSuccess(t)])
  })

  test.for(['with', 'without'])(
    'that are copied %s their status write neither to the folder nor under the name of the original',
    async (how, { expect }) => {
      await using t = await start()
      const search = await backedUp(t)
      const [name, theirs] = [(await lastSuccess(t))!, await folderOf(t)]
      await t.settled()
      const [monocle, backup] = [await t.get(Monocle, 'm'), await t.get(MonocleBackup, name)]
      await remove(t, 'm')
      await t.delete(MonocleBackup, name)
      await t.clock.advance('2s')
      await t.stop()
      // The canned server has one folder, which from here on stands for the new one.
      search.snapshots.clear()
      search.registrations.length = 0
      const { namespace, labels, annotations } = backup.metadata
      await t.client.create(MonocleBackup, { metadata: { name, namespace, labels, annotations }, spec: backup.spec })
      await t.client.create(Monocle, { metadata: { name: 'm', namespace }, spec: monocle.spec })
      if (how === 'with') {
        await t.client.patch(MonocleBackup, { name, namespace }, { status: backup.status }, { subresource: 'status' })
        await t.client.patch(Monocle, { name: 'm', namespace }, { status: monocle.status }, { subresource: 'status' })
      }
      await t.start()
      await t.waitFor(Monocle, 'm', ({ status }) => (status?.backup?.lastSuccess ?? name) !== name)
      const ours = await folderOf(t)
      expect(ours).not.toBe(theirs)
      for (const each of search.registrations)
        expect(each).toMatchObject({ settings: { location: `/repositories/backups/${ours}` } })
      expect([...search.snapshots.keys()]).toEqual([await lastSuccess(t)])
      if (how === 'with') {
        expect((await t.get(MonocleBackup, name)).status).toMatchObject({ repository: { path: theirs } })
        return
      }
      await backupReaches(t, name, 'Copied')
      await t.apply(Monocle, 'copy', { spec: { restoreFrom: { backup: name } } })
      const { message } = await reaches(t, 'Stalled', 'BackupUnusable', 'copy')
      expect(message).toContain(`path "${theirs}" and snapshot "${name}"`)
    },
  )

  test("of an earlier build stay in their folder, where the instance's successor prunes them", async ({ expect }) => {
    await using t = await start()
    const spec = { backup: { claim: 'backups', schedule: '@yearly', keep: 1 } }
    const search = await backedUp(t, spec)
    const [first, path] = [(await lastSuccess(t))!, `${t.namespace}/m`]
    await remove(t, 'm')
    const status = { repository: { path } }
    await t.client.patch(MonocleBackup, { name: first, namespace: t.namespace }, { status }, { subresource: 'status' })
    await t.clock.advance('2s')
    await t.apply(Monocle, 'm', { spec })
    await t.gone(MonocleBackup, first)
    expect(await folderOf(t)).toBe(path)
    expect(search.snapshots.has(first)).toBe(false)
  })

  test('wait while two instances of an earlier build share a folder', async ({ expect }) => {
    await using t = await start()
    const search = await backedUp(t)
    const path = `${t.namespace}/m`
    await t.apply(Monocle, 'copy', { spec: { backup: { claim: 'backups', path } } })
    expect(await folderOf(t, 'copy')).not.toBe(await folderOf(t))
    await t.stop()
    for (const name of ['m', 'copy']) await recordFolder(t, name, path)
    await t.start()
    expect(JSON.stringify(await backUp(t, 'held', 'FolderShared'))).toContain(`${t.namespace}/copy`)
    expect(search.snapshots.has('held')).toBe(false)
    await t.patch(Monocle, 'copy', { spec: { backup: { path: 'own' } } })
    await backupReaches(t, 'held', 'Succeeded')
  })

  test('a restore guesses at no folder or volume, and keeps no config that drops the saved auth', async ({
    expect,
  }) => {
    await using t = await start()
    const search = await backedUp(t)
    await editConfig(t, workspace('team') + AUTH)
    await backUp(t, 'good')
    search.replacements++
    await backUp(t, 'empty')

    await t.apply(ConfigMap, 'copy-api', { data: { 'config.yaml': workspace('mine') } })
    await t.apply(Monocle, 'copy', { spec: { restoreFrom: { claim: 'backups' } } })
    expect((await reaches(t, 'Stalled', 'PathMissing', 'copy')).message).toContain('status.backup.repository.path')
    await t.patch(Monocle, 'copy', { spec: { restoreFrom: { path: await folderOf(t) } } })
    expect((await reaches(t, 'Stalled', 'SnapshotAmbiguous', 'copy')).message).toContain('empty, good.')
    await t.patch(Monocle, 'copy', { spec: { restoreFrom: { snapshot: 'good' } } })
    await reaches(t, 'Stalled', 'AuthMissing', 'copy')
    expect(await t.find(Deployment, 'copy-api')).toBeUndefined()
    expect((await t.get(ConfigMap, 'copy-api')).data).toEqual({ 'config.yaml': workspace('mine') })

    await t.apply(ConfigMap, 'copy-api', { data: { 'config.yaml': FIRST_CONFIG } })
    await reaches(t, 'Restored', 'Restored', 'copy')
    await reaches(t, 'Stalled', 'MissingOidcSecret', 'copy')
    expect((await t.get(ConfigMap, 'copy-api')).data).toEqual({ 'config.yaml': workspace('team') + AUTH })
  })

  test('a restore outlives its instance, finished or not', async ({ expect }) => {
    await using t = await start()
    const search = await backedUp(t)
    await backUp(t, 'one')
    const spec = { restoreFrom: { backup: 'one' } }
    search.shardState = 'INITIALIZING'
    await t.apply(Monocle, 'copy', { spec })
    await reaches(t, 'Ready', 'Restoring', 'copy')
    await remove(t, 'copy')
    await t.apply(Monocle, 'copy', { spec: {} })
    await reaches(t, 'Ready', 'Restoring', 'copy')
    expect(await t.find(Deployment, 'copy-api')).toBeUndefined()
    await remove(t, 'copy')
    search.shardState = 'STARTED'
    await t.apply(Monocle, 'copy', { spec })
    await t.ready(Monocle, 'copy')

    await remove(t, 'copy')
    await t.delete(MonocleBackup, 'one')
    await t.apply(Monocle, 'copy', { spec })
    expect((await t.ready(Monocle, 'copy')).status?.restore).toMatchObject({ phase: 'Completed', snapshot: 'one' })
    await remove(t, 'copy')
    await t.apply(Monocle, 'copy', { spec: { restoreFrom: { backup: (await lastSuccess(t))! } } })
    await reaches(t, 'Stalled', 'IndexExists', 'copy')
  })

  test('missing credentials leave the instance serving, and given ones are never shown', async ({ expect }) => {
    await using t = await start()
    const search = cannedSearch(t)
    const s3 = { bucket: 'backups', secretName: 'keys', endpoint: 'http://store:9000', pathStyle: true }
    await t.apply(Monocle, 'm', { spec: { backup: { s3, schedule: '@yearly' } } })
    await t.ready(Monocle, 'm')
    expect((await reaches(t, 'BackedUp', 'CredentialsMissing')).message).toContain('AWS_SECRET_ACCESS_KEY')

    search.refusal = 'The key the-key-id is not known'
    await t.apply(Secret, 'keys', {
      stringData: { AWS_ACCESS_KEY_ID: 'the-key-id', AWS_SECRET_ACCESS_KEY: 'hush-hush' },
    })
    await t.clock.advance('10s')
    expect((await reaches(t, 'BackedUp', 'SnapshotRefused')).message).toContain('is not known')
    search.refusal = undefined
    await backUp(t, 'again')
    const settings = { bucket: 'backups', base_path: await folderOf(t), endpoint: 'store:9000', protocol: 'http' }
    expect(search.registrations[0]).toMatchObject({ type: 's3', settings })
    const shown = [t.logs, search.registrations, await t.events(), await t.list(MonocleBackup), await t.list(Monocle)]
    expect(JSON.stringify([shown, await t.list(StatefulSet)])).not.toMatch(/the-key-id|hush-hush/)

    const { generation } = (await t.get(StatefulSet, 'm-elastic')).metadata
    await t.patch(Secret, 'keys', { stringData: { AWS_SECRET_ACCESS_KEY: 'rotated' } })
    await t.waitFor(StatefulSet, 'm-elastic', ({ metadata }) => metadata.generation !== generation)
  })

  test('bad input is refused or reported with its remedy', async ({ expect }) => {
    await using t = await start()
    const refused: [Spec, string][] = [
      [{ backup: {} }, 'give either claim or s3'],
      [{ backup: { claim: 'a', keep: 0 } }, 'spec.backup.keep'],
      [{ backup: { claim: 'a', path: '../other' } }, 'spec.backup.path'],
      [{ backup: { claim: 'a' }, elasticsearch: { url: 'http://search:9200' } }, 'external Elasticsearch'],
      [{ restoreFrom: { backup: 'a', claim: 'b' } }, 'give either backup alone'],
      [{ restoreFrom: { backup: 'a', path: 'b' } }, 'give either backup alone'],
      [{ restoreFrom: { path: 'b' } }, 'claim or s3 with path'],
    ]
    for (const [spec, message] of refused) await expect(t.apply(Monocle, 'm', { spec })).rejects.toThrow(message)

    await t.apply(Monocle, 'm', { spec: { backup: { claim: 'absent', schedule: 'nightly' } } })
    await expect(t.patch(Monocle, 'm', { spec: { restoreFrom: { backup: 'a' } } })).rejects.toThrow(
      'only a new instance',
    )
    await reaches(t, 'BackedUp', 'InvalidSchedule')
    await reaches(t, 'RepositoryAttached', 'ClaimMissing')
    await t.ready(Monocle, 'm')
    await t.apply(MonocleBackup, 'stray', { spec: { instance: 'nobody' } })
    await backupReaches(t, 'stray', 'InstanceMissing')
    await t.apply(Monocle, 'copy', { spec: { restoreFrom: { backup: 'absent' }, suspend: true } })
    await reaches(t, 'Stalled', 'BackupMissing', 'copy')
    expect(await t.find(Deployment, 'copy-api')).toBeUndefined()

    await t.patch(Monocle, 'm', { spec: { backup: null } })
    await eventually(async () =>
      expect(JSON.stringify((await t.get(Monocle, 'm')).status)).not.toMatch(/backup|BackedUp|Repository/),
    )
  })
})
