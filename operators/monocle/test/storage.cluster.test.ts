import { NetworkPolicy, PersistentVolumeClaim, Pod, Service, StatefulSet, StorageClass } from 'setpoint/kinds'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { containerOf, IMAGE, installed, podsOf, reaches, start, uidsOf, variables } from './fixtures/scene.ts'

const CLAIM = 'm-elastic-data-volume-m-elastic-0'

describe.concurrent('storage', { timeout: 300_000 }, () => {
  test('grows on the claim without a restart, and neither shrinks nor changes class', async ({ expect }) => {
    await using t = await installed()
    const pod = await uidsOf(t, 'elastic')
    const growing = await t.node.holdClaim()
    await t.apply(Monocle, 'm', { spec: { storageSize: '5Gi' } })
    await reaches(t, 'StorageAccepted', 'Growing')
    await growing.release()
    await reaches(t, 'StorageAccepted', 'StorageAccepted')
    await t.settled()
    const claim = await t.get(PersistentVolumeClaim, CLAIM)
    expect(claim.status?.capacity).toEqual({ storage: '5Gi' })

    const edit = (spec: object) => t.patch(Monocle, 'm', { spec })
    await expect(edit({ storageSize: '5G' })).rejects.toThrow(/spec\.storageSize.*cannot shrink/)
    await expect(edit({ storageClassName: 'fast' })).rejects.toThrow(/spec\.storageClassName.*cannot change/)
    await edit({ storageSize: '5120Mi', storageClassName: 'standard' })
    await t.settled()
    await edit({ storageSize: null })
    await t.ready(Monocle, 'm')
    expect(await t.get(PersistentVolumeClaim, CLAIM)).toEqual(claim)
    expect(await uidsOf(t, 'elastic')).toEqual(pod)
  })

  test('that outlived an instance is used again, and a spec that does not fit it stalls', async ({ expect }) => {
    await using t = await installed({ storageSize: '2Gi' })
    await t.settled()
    const claim = await t.get(PersistentVolumeClaim, CLAIM)
    await t.delete(Monocle, 'm')
    await t.gone(StatefulSet, 'm-elastic')
    await t.apply(Monocle, 'm', { spec: { storageSize: '1Gi', storageClassName: 'fast' } })
    expect((await reaches(t, 'Stalled', 'ClassChangeRefused')).message).toContain(CLAIM)
    await t.apply(Monocle, 'm', { spec: { storageSize: '1Gi' } })
    expect((await reaches(t, 'Stalled', 'ShrinkRefused')).message).toContain('has 2Gi')
    await t.apply(Monocle, 'm', {})
    await t.ready(Monocle, 'm')
    expect((await t.get(PersistentVolumeClaim, CLAIM)).spec).toEqual(claim.spec)
  })

  test('that a newer version has used gets no older one from a later instance', async ({ expect }) => {
    const [image, search] = [`${IMAGE}:1.12.0`, 'elasticsearch:7.17.28']
    await using t = await installed({ image, elasticsearch: { image: search } })
    await t.settled()
    await t.delete(Monocle, 'm')
    await t.settled()
    await t.apply(Monocle, 'm', { spec: { image: `${IMAGE}:1.11.2` } })
    await reaches(t, 'Stalled', 'DowngradeHeld')
    await t.settled()
    expect((await t.list(Pod)).map(({ spec }) => spec?.containers[0]?.image)).toEqual([image, image, search])
  })

  test('that is replaced by an empty claim stops the crawler until a person accepts it', async ({ expect }) => {
    await using t = await installed()
    await t.settled()
    const api = await uidsOf(t, 'api')
    await t.delete(PersistentVolumeClaim, CLAIM)
    await reaches(t, 'Stalled', 'ClaimDeleted')
    await t.delete(Pod, 'm-elastic-0')
    const { message } = await reaches(t, 'Stalled', 'ClaimReplaced')
    await t.restart()
    await t.settled()
    expect(await podsOf(t, 'crawler')).toEqual([])
    // Only a start of the API makes the indexes.
    expect(await uidsOf(t, 'api')).toEqual([expect.not.stringMatching(api[0]!)])
    await t.cluster.kubectl(message.split('run: kubectl ')[1]!.split(' '))
    await t.ready(Monocle, 'm')
  })

  test('whose class cannot expand says so, and the wish can be taken back', async ({ expect }) => {
    await using t = await start()
    const storageClassName = `fixed-${t.namespace}`
    await t.apply(StorageClass, storageClassName, { provisioner: 'simulated.setpoint.dev' })
    await t.apply(Monocle, 'm', { spec: { storageClassName, storageSize: '1Gi' } })
    await t.ready(Monocle, 'm')
    await t.patch(Monocle, 'm', { spec: { storageSize: '2Gi' } })
    expect((await reaches(t, 'Stalled', 'CannotGrow')).message).toContain('must support resize')
    await t.patch(Monocle, 'm', { spec: { storageSize: '1Gi' } })
    await t.ready(Monocle, 'm')
  })

  test('with a mistyped class is mended by correcting it and deleting the unbound claim', async ({ expect }) => {
    await using t = await start()
    await t.apply(Monocle, 'm', { spec: { storageClassName: 'standrad' } })
    await reaches(t, 'ElasticsearchReady', 'Unschedulable')
    await t.apply(Monocle, 'm', { spec: { storageClassName: 'standard' } })
    expect((await reaches(t, 'Stalled', 'ClassChangeRefused')).message).toContain('delete it')
    await t.delete(PersistentVolumeClaim, CLAIM)
    expect((await t.ready(Monocle, 'm')).status?.storageClassName).toBe('standard')
  })

  test('gives way to an external Elasticsearch once the API has moved, and keeps its claim', async ({ expect }) => {
    await using t = await installed()
    const { uid } = (await t.get(PersistentVolumeClaim, CLAIM)).metadata
    const spec = { elasticsearch: { url: 'http://search.data:9200' } }
    const moving = await t.node.holdUnready('m-api')
    await t.apply(Monocle, 'm', { spec })
    await t.settled()
    expect(await t.find(StatefulSet, 'm-elastic')).toBeDefined()
    await moving.release()
    await reaches(t, 'ElasticsearchReady', 'External')
    await t.apply(Monocle, 'fresh', { spec })
    await t.ready(Monocle, 'fresh')
    await t.settled()
    expect(variables(await containerOf(t, 'm-api')).MONOCLE_ELASTIC_URL).toBe(spec.elasticsearch.url)
    expect([...(await t.list(StatefulSet)), ...(await t.list(NetworkPolicy))]).toEqual([])
    expect(await t.find(Service, 'm-elastic')).toBeUndefined()

    await t.apply(Monocle, 'm', {})
    await reaches(t, 'ElasticsearchReady', 'RolledOut')
    expect(await t.list(PersistentVolumeClaim)).toMatchObject([{ metadata: { uid } }])
  })
})
