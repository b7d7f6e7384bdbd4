import { isReady } from 'setpoint'
import { ConfigMap, ControllerRevision, Deployment, Ingress, Job, NetworkPolicy } from 'setpoint/kinds'
import { PersistentVolumeClaim, Pod, ReplicaSet, Secret, Service, StatefulSet, StorageClass } from 'setpoint/kinds'
import { eventually, type TestOperator } from 'setpoint/testing'
import { describe, type ExpectStatic, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import operator from '../src/operator.ts'
import { GO_ELASTICSEARCH, GO_IMAGE, type GoInstall, goInstall } from './fixtures/go-install.ts'
import { setpoint } from './fixtures/processes.ts'
import { containerOf, dieAfter, editConfig, IMAGE, jobsRun, podsOf, reaches, start } from './fixtures/scene.ts'
import { uidsOf, variables, workspace } from './fixtures/scene.ts'

async function running(t: TestOperator, options: GoInstall = {}) {
  const { name = 'm' } = options
  await goInstall(t, options)
  await t.ready(StatefulSet, `${name}-elastic`)
  for (const tier of ['api', 'crawler']) await t.ready(Deployment, `${name}-${tier}`)
}

async function whatMustStay(t: TestOperator) {
  const objects = [await t.get(Secret, 'm-api'), await t.get(ConfigMap, 'm-api')]
  return [
    ...objects.map(({ metadata, data }) => [metadata.uid, data]),
    ...(await t.list(PersistentVolumeClaim)).map(({ metadata, spec }) => [metadata.uid, spec]),
    ...(await t.list(Service)).map(({ metadata }) => metadata.uid),
  ]
}

/** Looks at the cluster before each of the operator's writes and between them, until it is asked for what it saw. */
function lookForOutages(t: TestOperator, names = ['m']) {
  const outages = new Set<string>()
  async function look() {
    const [services, pods, later] = [await t.list(Service), await t.list(Pod), await t.list(Service)]
    if (JSON.stringify(services) !== JSON.stringify(later)) return
    for (const name of names) {
      const own = (tier: string) => pods.filter(({ metadata }) => metadata.name.startsWith(`${name}-${tier}-`))
      const selected = (tier: string) => {
        const { selector = {} } = services.find(({ metadata }) => metadata.name === `${name}-${tier}`)!.spec!
        return own(tier).filter(({ metadata }) =>
          Object.entries(selector).every(([k, v]) => metadata.labels?.[k] === v),
        )
      }
      if (!selected('api').some(isReady)) outages.add(`${name}-api had no ready pod`)
      // Elasticsearch has one pod, which restarts once.
      if (selected('elastic').length < own('elastic').length) outages.add(`${name}-elastic missed its pod`)
      if (own('crawler').length > 1) outages.add(`${name} had two crawlers`)
    }
  }
  const fault = t.proxy.intercept(({ method, resource }) =>
    method === 'GET' || resource === 'events' ? undefined : look(),
  )
  let isLooking = true
  const looking = eventually(() => look().then(() => !isLooking), { timeout: '280s' })
  looking.catch(() => {})
  return async () => {
    isLooking = false
    fault.end()
    await looking
    return [...outages]
  }
}

async function expectTakenOver(t: TestOperator, expect: ExpectStatic, image = GO_IMAGE, crawlerImage = image) {
  await t.ready(Monocle, 'm')
  await t.settled()
  const selector = (tier: string) => ({ app: 'monocle', tier, 'app.kubernetes.io/instance': 'm' })
  const pod = (tier: string, image: string) => ({
    metadata: { labels: selector(tier) },
    spec: { automountServiceAccountToken: false, containers: [{ image, startupProbe: {}, readinessProbe: {} }] },
  })
  expect(await t.list(Pod)).toMatchObject([
    pod('api', image),
    pod('crawler', crawlerImage),
    pod('elastic', GO_ELASTICSEARCH),
  ])
  const workloads = [...(await t.list(Deployment)), ...(await t.list(StatefulSet))]
  expect(workloads.map(({ spec }) => spec?.selector.matchLabels)).toEqual(['api', 'crawler', 'elastic'].map(selector))
  expect((await t.list(Service)).map(({ spec }) => spec?.selector)).toEqual(['api', 'elastic'].map(selector))
  expect(await t.list(NetworkPolicy)).toHaveLength(1)
  for (const { metadata } of [...(await t.list(ReplicaSet)), ...(await t.list(ControllerRevision))])
    expect(metadata.ownerReferences, metadata.name).toHaveLength(1)
  expect(await t.list(Job)).toEqual([])
}

describe.concurrent('a takeover', { timeout: 300_000 }, () => {
  test("uses the Go operator's Lease", ({ expect }) => {
    expect(operator.leaderElectionId).toBe('0a3d6799.monocle.change-metrics.io')
  })

  test('is shown by plan beforehand, which changes nothing', async ({ expect }) => {
    await using t = await start({ start: false })
    await running(t)
    const versions = async () =>
      (
        await Promise.all(
          [Monocle, Secret, ConfigMap, Service, Deployment, StatefulSet, Pod].map((kind) => t.list(kind)),
        )
      )
        .flat()
        .map(({ metadata }) => metadata.resourceVersion)
    const before = await versions()
    const planned = setpoint('plan', `--kubeconfig=${t.cluster.kubeconfig}`, '-n', t.namespace, '-o', 'json')
    const { code, stdout } = await planned.catch((error) => error)
    const { changes, errors } = JSON.parse(stdout) as { changes: Record<string, string>[]; errors: unknown[] }
    expect([code, errors]).toEqual([1, []])
    const told = changes.map(
      ({ action, kind, name, restartsPods }) => `${action} ${kind} ${name}${restartsPods ? '!' : ''}`,
    )
    expect(told).toEqual(
      expect.arrayContaining([
        'recreate StatefulSet m-elastic!',
        'recreate Deployment m-api!',
        'recreate Deployment m-crawler!',
        'create Deployment m-api-takeover',
        'create NetworkPolicy m-elastic',
        'update Service m-api',
        'update Service m-elastic',
      ]),
    )
    expect(told.join()).not.toMatch(/Job|create PersistentVolumeClaim|delete/)
    for (const secret of ['ghp_old', btoa('ghp_old')]) expect(stdout).not.toContain(secret)
    expect(await versions()).toEqual(before)
  })

  test('survives a death after every single write', async ({ expect }) => {
    await using t = await start({ start: false })
    await running(t)
    const [before, outages] = [await whatMustStay(t), lookForOutages(t)]
    let deaths = 0
    for (let died = true; died; deaths++) {
      const death = dieAfter(t, 1)
      await t.start()
      await eventually(
        async () => {
          const monocle = await t.get(Monocle, 'm')
          return death.happened || (monocle.status?.conditions !== undefined && isReady(monocle))
        },
        { timeout: '100s' },
      )
      died = death.happened
      await t.stop()
      death.fault.end()
    }
    await t.start()
    await expectTakenOver(t, expect)
    expect(await outages()).toEqual([])
    expect(await whatMustStay(t)).toEqual(before)
    expect(deaths).toBeGreaterThan(15)
  })

  test('of the FQDN era keeps the Ingress, and images that were set by hand', async ({ expect }) => {
    await using t = await start({ start: false })
    const crawlerImage = `${IMAGE}:1.8.1`
    await running(t, { spec: { FQDN: 'monocle.example.com' }, crawlerImage })
    const { uid } = (await t.get(Ingress, 'm-api-ingress')).metadata
    await t.start()
    await expectTakenOver(t, expect, GO_IMAGE, crawlerImage)
    const ingress = await t.get(Ingress, 'm-api-ingress')
    expect(ingress).toMatchObject({ metadata: { uid }, spec: { rules: [{ host: 'monocle.example.com' }] } })
    expect((await t.get(Monocle, 'm')).status).toMatchObject({ url: 'http://monocle.example.com', version: '1.8.0' })
    t.clear()
    await t.restart()
    await t.settled()
    expect(t.proxy.writes).toEqual([])
  })

  test('of the last era keeps the image, the class and the data, and can then grow', async ({ expect }) => {
    await using t = await start({ start: false })
    const storageClassName = `fast-${t.namespace}`
    await t.apply(StorageClass, storageClassName, { provisioner: 'simulated.setpoint.dev', allowVolumeExpansion: true })
    const spec = { image: `${IMAGE}:1.10.0`, publicURL: 'https://a.example.com', storageClassName, storageSize: '2Gi' }
    await running(t, { spec })
    const [before, outages] = [await whatMustStay(t), lookForOutages(t)]
    await t.start()
    await expectTakenOver(t, expect, spec.image)
    expect(await outages()).toEqual([])
    expect(await whatMustStay(t)).toEqual(before)
    expect(variables(await containerOf(t, 'm-api')).MONOCLE_PUBLIC_URL).toBe(spec.publicURL)
    await t.patch(Monocle, 'm', { spec: { storageSize: '3Gi' } })
    await t.waitFor(Monocle, 'm', ({ status }) => status?.storageSize === '3Gi')
  })

  test('parts two instances that shared their backends', async ({ expect }) => {
    await using t = await start({ start: false })
    await running(t, { spec: { monoclePublicURL: 'https://m.example.com' } })
    await running(t, { name: 'other' })
    const outages = lookForOutages(t, ['m', 'other'])
    await t.start()
    for (const name of ['m', 'other']) await reaches(t, 'Ready', 'Running', name)
    await t.settled()
    expect(await outages()).toEqual([])
    for (const { metadata, spec } of await t.list(Service))
      expect(await t.client.list(Pod, { namespace: t.namespace, labels: spec?.selector })).toMatchObject([
        { metadata: { name: expect.stringMatching(`^${metadata.name}-`) } },
      ])
  })

  test('leaves the old API serving for as long as the new one is not ready', async ({ expect }) => {
    await using t = await start({ start: false })
    await running(t)
    const [old] = await uidsOf(t, 'api')
    const stuck = await t.node.holdWaiting('m-api-takeover')
    await t.start()
    await reaches(t, 'Ready', 'ImagePullBackOff')
    expect(await uidsOf(t, 'api')).toContain(old)
    expect((await t.get(Service, 'm-api')).spec?.selector).toEqual({ app: 'monocle', tier: 'api' })
    expect(await t.list(NetworkPolicy)).toEqual([])
    await stuck.release()
    await expectTakenOver(t, expect)
  })

  test("waits for the Go operator's Job, and runs its own for an edit that the Go operator missed", async ({
    expect,
  }) => {
    await using t = await start({ start: false })
    await running(t)
    await editConfig(t, workspace('missed'))
    const { metadata, spec } = await t.get(Deployment, 'm-crawler')
    const held = await t.node.holdJob()
    await t.apply(Job, 'update-idents-job', {
      metadata: { ownerReferences: metadata.ownerReferences },
      spec: { template: { spec: { ...spec!.template.spec!, restartPolicy: 'Never' } } },
    })
    await t.waitFor(Job, 'update-idents-job', ({ status }) => status?.active)
    await t.start()
    await reaches(t, 'Ready', 'WaitingForJob')
    expect(t.writes.filter(({ resource }) => !['monocles', 'secrets', 'configmaps'].includes(resource))).toEqual([])
    await held.release()
    await reaches(t, 'IdentitiesUpdated', 'JobSucceeded')
    expect(jobsRun(t)).toHaveLength(1)
  })

  test('leaves an emptyDir install running, until its StatefulSet is deleted', async ({ expect }) => {
    await using t = await start({ start: false })
    await running(t, { emptyDir: true })
    await t.start()
    expect((await reaches(t, 'Stalled', 'EmptyDirStorage')).message).toContain('emptyDir')
    await t.settled()
    expect(t.writes.filter(({ resource }) => !['monocles', 'secrets', 'configmaps'].includes(resource))).toEqual([])
    expect((await t.get(Monocle, 'm')).status?.['monocle-elastic']).toBe('Ready')
    expect((await t.get(Secret, 'm-api')).metadata.ownerReferences ?? []).toEqual([])

    await t.delete(StatefulSet, 'm-elastic')
    await t.ready(Monocle, 'm')
    expect((await podsOf(t, 'elastic'))[0]?.spec?.volumes).toMatchObject([{ persistentVolumeClaim: {} }])
  })
})
