import { Deployment, Pod, ResourceQuota, StatefulSet } from 'setpoint/kinds'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { containerOf, editConfig, eventsOf, IMAGE, installed, jobsRun, reaches, start } from './fixtures/scene.ts'
import { uidsOf, workspace } from './fixtures/scene.ts'

const [OLD, NEW] = [`${IMAGE}:1.9.0`, `${IMAGE}:1.11.2`]

describe.concurrent('an upgrade', { timeout: 300_000 }, () => {
  test('rolls the API first, and the crawler and a Job only once the API is ready', async ({ expect }) => {
    await using t = await installed({ image: OLD })
    const crawler = await uidsOf(t, 'crawler')
    const migrating = await t.node.holdUnready({ image: NEW })
    await t.apply(Monocle, 'm', { spec: { image: NEW } })
    await t.settled()
    await editConfig(t, workspace('b'))
    await t.settled()
    expect((await containerOf(t, 'm-api')).image).toBe(NEW)
    expect(await uidsOf(t, 'crawler')).toEqual(crawler)
    expect(jobsRun(t)).toEqual([])
    expect((await t.get(Monocle, 'm')).status).toMatchObject({ version: '1.9.0', 'monocle-api': 'In Progress ...' })

    await migrating.release()
    expect((await t.ready(Monocle, 'm')).status?.version).toBe('1.11.2')
    expect((await containerOf(t, 'm-crawler')).image).toBe(NEW)
    await reaches(t, 'IdentitiesUpdated', 'JobSucceeded')
    await t.settled()
    expect(await eventsOf(t)).toEqual(
      expect.arrayContaining([
        `Normal Upgrading: Moving api from ${OLD} to ${NEW}.`,
        `Normal RollingOut: m-api is rolling out with ${NEW}.`,
        'Normal Upgraded: The API has moved from 1.9.0 to 1.11.2.',
        `Normal RolledOut: m-crawler is ready with ${NEW}.`,
      ]),
    )
  })

  test('never happens by itself, even when the spec names no image and the workloads are deleted', async ({
    expect,
  }) => {
    await using t = await installed({ image: OLD })
    await t.apply(Monocle, 'm', {})
    for (const name of ['m-api', 'm-crawler']) await t.delete(Deployment, name)
    await t.settled()
    for (const name of ['m-api', 'm-crawler']) expect((await containerOf(t, name)).image).toBe(OLD)
  })

  test('holds a downgrade, also by way of another tag, until it is allowed', async ({ expect }) => {
    await using t = await installed()
    await t.apply(Monocle, 'm', { spec: { image: `${IMAGE}:latest` } })
    await t.ready(Monocle, 'm')
    await t.apply(Monocle, 'm', { spec: { image: OLD, api: { replicas: 2 } } })
    expect((await reaches(t, 'Stalled', 'DowngradeHeld')).message).toMatch(/1\.9\.0.*1\.11\.2.*spec\.allowDowngrade/)
    const held = (await t.get(Deployment, 'm-api')).spec
    expect(held).toMatchObject({ replicas: 2, template: { spec: { containers: [{ image: `${IMAGE}:latest` }] } } })

    await t.apply(Monocle, 'm', { spec: { image: OLD, allowDowngrade: true } })
    expect((await t.ready(Monocle, 'm')).status?.version).toBe('1.9.0')
    await t.apply(Monocle, 'm', { spec: { image: `${IMAGE}:1.10.0` } })
    expect((await t.ready(Monocle, 'm')).status?.version).toBe('1.10.0')

    await t.apply(Monocle, 'm', { spec: { elasticsearch: { image: 'elasticsearch:7.10.1' } } })
    expect((await reaches(t, 'Stalled', 'DowngradeHeld')).message).toContain('spec.elasticsearch.image')
    expect((await t.get(StatefulSet, 'm-elastic')).metadata.generation).toBe(1)
  })

  test("that is stuck gives the pod's reason, and can be taken back only if it never started", async ({ expect }) => {
    await using t = await installed()
    const [typo, crashing] = [`${IMAGE}:1.111.2`, `${IMAGE}:1.12.0`]
    await t.node.holdWaiting({ image: typo }, 'ImagePullBackOff', 'manifest unknown')
    await t.node.crash({ image: crashing }, { exitCode: 137 })
    await t.apply(Monocle, 'm', { spec: { image: typo } })
    expect((await reaches(t, 'Ready', 'ImagePullBackOff')).message).toMatch(/^Pod m-api-.*manifest unknown/)
    await t.apply(Monocle, 'm', { spec: { image: NEW } })
    await t.ready(Monocle, 'm')
    expect(await eventsOf(t)).toContainEqual(expect.stringMatching(/^Warning ImagePullBackOff/))

    await t.apply(Monocle, 'm', { spec: { image: crashing } })
    expect((await reaches(t, 'Ready', 'CrashLoopBackOff')).message).toContain('exit code 137')
    await t.settled()
    await t.apply(Monocle, 'm', { spec: { image: NEW } })
    await reaches(t, 'Stalled', 'DowngradeHeld')
  })

  test('replaces an Elasticsearch pod that never became ready once the spec is mended', async ({ expect }) => {
    await using t = await start()
    await t.apply(Monocle, 'm', { spec: { elasticsearch: { nodeSelector: { disk: 'none' } } } })
    await reaches(t, 'Ready', 'Unschedulable')
    await t.apply(Monocle, 'm', {})
    await t.ready(Monocle, 'm')
    expect((await t.get(Pod, 'm-elastic-0')).spec?.nodeSelector).toBeUndefined()
  })

  test('whose pod is refused says why', async ({ expect }) => {
    await using t = await installed()
    await t.apply(ResourceQuota, 'pods', { spec: { hard: { pods: 3 } } })
    await t.waitFor(ResourceQuota, 'pods', ({ status }) => status?.used)
    await t.apply(Monocle, 'm', { spec: { api: { replicas: 2 } } })
    expect((await reaches(t, 'Ready', 'FailedCreate')).message).toContain('exceeded quota')
  })
})
