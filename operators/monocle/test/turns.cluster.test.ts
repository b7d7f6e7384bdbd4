import { PersistentVolumeClaim, Pod, Service } from 'setpoint/kinds'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { containerOf, editConfig, identity, IMAGE, installed, jobsRun, podsOf } from './fixtures/scene.ts'
import { reaches, uidsOf } from './fixtures/scene.ts'

describe.concurrent('the workloads', { timeout: 300_000 }, () => {
  test('Elasticsearch and the API never roll at once, whichever began', async ({ expect }) => {
    await using t = await installed()
    const [image, search] = [`${IMAGE}:1.12.0`, 'elasticsearch:7.17.28']
    const api = await uidsOf(t, 'api')
    const recovering = await t.node.holdUnready({ image: search })
    const migrating = await t.node.holdUnready({ image })
    await t.apply(Monocle, 'm', { spec: { image, elasticsearch: { image: search } } })
    expect((await reaches(t, 'Ready', 'Unhealthy')).message).toMatch(/red index.*disk/)
    await t.settled()
    expect(await uidsOf(t, 'api')).toEqual(api)
    expect((await t.get(Service, 'm-elastic')).spec?.publishNotReadyAddresses).toBe(true)

    await recovering.release()
    await t.settled()
    expect(await podsOf(t, 'api')).toHaveLength(2)
    const elastic = await uidsOf(t, 'elastic')
    await t.patch(Monocle, 'm', { spec: { elasticsearch: { heap: '1g' } } })
    await t.settled()
    expect(await uidsOf(t, 'elastic')).toEqual(elastic)
    await migrating.release()
    await t.ready(Monocle, 'm')
    expect(await uidsOf(t, 'elastic')).not.toEqual(elastic)
  })

  test('stop in order when suspended, keep the data, and start in the other order', async ({ expect }) => {
    await using t = await installed()
    const { uid } = (await t.get(PersistentVolumeClaim, 'm-elastic-data-volume-m-elastic-0')).metadata
    async function running() {
      await t.settled()
      return (await t.list(Pod))
        .filter((pod) => !pod.metadata.deletionTimestamp)
        .map((pod) => pod.metadata.labels?.tier)
    }
    const [crawler, api] = [await t.node.holdTerminating('m-crawler'), await t.node.holdTerminating('m-api')]
    await t.patch(Monocle, 'm', { spec: { suspend: true } })
    expect(await running()).toEqual(['api', 'elastic'])
    expect((await reaches(t, 'Ready', 'Suspending')).message).toContain('m-crawler')
    await crawler.release()
    expect(await running()).toEqual(['elastic'])
    await api.release()
    expect((await reaches(t, 'Suspended', 'Suspended')).status).toBe('True')

    // What is edited meanwhile waits, and an image that never ran has not touched the data.
    await editConfig(t, identity('b'))
    await t.patch(Monocle, 'm', { spec: { image: `${IMAGE}:1.12.0` } })
    expect(await running()).toEqual([])
    expect((await t.get(Monocle, 'm')).status?.dataVersions?.api).toBe('1.11.2')

    const [elasticStart, apiStart] = [await t.node.holdUnready('m-elastic'), await t.node.holdUnready('m-api')]
    await t.patch(Monocle, 'm', { spec: { suspend: null } })
    expect(await running()).toEqual(['elastic'])
    await elasticStart.release()
    expect(await running()).toEqual(['api', 'elastic'])
    expect(jobsRun(t)).toEqual([])
    await apiStart.release()
    const { status } = await t.ready(Monocle, 'm')
    expect(status?.conditions?.map(({ type }) => type)).not.toContain('Suspended')
    await reaches(t, 'IdentitiesUpdated', 'JobSucceeded')
    expect((await containerOf(t, 'm-crawler')).image).toBe(`${IMAGE}:1.12.0`)
    expect(await t.list(PersistentVolumeClaim)).toMatchObject([{ metadata: { uid } }])
  })
})
