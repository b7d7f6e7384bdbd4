import { ConfigMap, Deployment, Ingress, Job, PodDisruptionBudget, Secret, Service } from 'setpoint/kinds'
import type { TestOperator } from 'setpoint/testing'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { AUTH, containerOf, editConfig, installed, OIDC_SECRET, reaches, start } from './fixtures/scene.ts'
import { uidsOf, workspace } from './fixtures/scene.ts'

const kubectl = (t: TestOperator, args: string, input?: string) =>
  t.cluster.kubectl(['-n', t.namespace, ...args.split(' ')], input)

describe.concurrent('the Secret and the config', { timeout: 300_000 }, () => {
  test('are never replaced, and no pod starts without what authentication needs', async ({ expect }) => {
    await using t = await installed({ ingress: { host: 'a.example.com' } })
    let pods = await uidsOf(t, 'api', 'crawler')
    async function stalls(reason: string, words: string) {
      expect((await reaches(t, 'Stalled', reason)).message).toContain(words)
      await t.settled()
      expect(await uidsOf(t, 'api', 'crawler')).toEqual(pods)
    }
    await editConfig(t, workspace('demo') + AUTH)
    await stalls('MissingOidcSecret', OIDC_SECRET)
    expect(await t.list(Job)).toEqual([])
    await t.patch(Secret, 'm-api', { stringData: { [OIDC_SECRET]: 'swordfish' } })
    await t.ready(Monocle, 'm')
    await t.settled()
    expect((await containerOf(t, 'm-api')).startupProbe?.httpGet?.path).toBe('/api/2/auth/login')
    pods = await uidsOf(t, 'api', 'crawler')

    const [secret, config] = [await t.get(Secret, 'm-api'), await t.get(ConfigMap, 'm-api')]
    await t.patch(Secret, 'm-api', { data: { CRAWLERS_API_KEY: null } })
    await stalls('MissingApiKey', 'CRAWLERS_API_KEY')
    await t.patch(Secret, 'm-api', { data: { ...secret.data, [OIDC_SECRET]: '' } })
    await stalls('MissingOidcSecret', OIDC_SECRET)
    await t.delete(Secret, 'm-api')
    await stalls('SecretMissing', '"m-api"')
    await t.delete(ConfigMap, 'm-api')
    await t.patch(Monocle, 'm', { spec: { ingress: null } })
    await stalls('ConfigMissing', '"m-api"')
    for (const kind of [Secret, ConfigMap]) expect(await t.find(kind, 'm-api')).toBeUndefined()
    expect(await t.list(Ingress)).toEqual([])

    await t.apply(Secret, 'm-api', { data: secret.data })
    await t.apply(ConfigMap, 'm-api', { data: config.data })
    await t.ready(Monocle, 'm')
  })

  test('are recorded as installed even if the first reconcile of an older instance changes no child', async ({
    expect,
  }) => {
    const key = 'monocle.change-metrics.io/installed'
    await using t = await installed()
    await t.settled()
    await t.stop()
    await t.patch(Monocle, 'm', { metadata: { annotations: { [key]: null } } })
    await t.client.patch(
      Monocle,
      { name: 'm', namespace: t.namespace },
      { status: { api: null } },
      { subresource: 'status' },
    )
    await t.start()
    await t.settled()
    expect((await t.ready(Monocle, 'm')).metadata.annotations[key]).toBe(`${t.namespace}/m`)
  })

  test('outlive the instance, and come back from a backup in whatever order', async ({ expect }) => {
    await using t = await installed()
    await t.patch(Secret, 'm-api', { stringData: { GITHUB_TOKEN: 'ghp_mine' } })
    await editConfig(t, workspace('mine'))
    await t.settled()
    const data = async () => [(await t.get(Secret, 'm-api')).data, (await t.get(ConfigMap, 'm-api')).data]
    const before = await data()
    const instance = await kubectl(t, 'get -o yaml monocle/m')
    const rest = await kubectl(t, 'get -o yaml secret/m-api configmap/m-api')
    await t.delete(Monocle, 'm')
    await t.settled()
    expect(await data()).toEqual(before)

    await kubectl(t, 'delete secret/m-api configmap/m-api')
    await kubectl(t, 'create -f -', instance)
    await reaches(t, 'Stalled', 'ConfigMissing')
    expect(await t.list(Deployment)).toEqual([])
    await kubectl(t, 'create -f -', rest)
    await t.ready(Monocle, 'm')
    await t.settled()
    expect(await data()).toEqual(before)
  })

  test('get no defaults from an instance that is made anew on a used claim', async ({ expect }) => {
    await using t = await installed()
    await t.settled()
    await t.delete(Monocle, 'm')
    await t.settled()
    await t.delete(ConfigMap, 'm-api')
    await t.apply(Monocle, 'm', {})
    await reaches(t, 'Stalled', 'ConfigMissing')
    expect([await t.find(ConfigMap, 'm-api'), await t.list(Deployment)]).toEqual([undefined, []])
  })

  test('may be managed by something else, and are then waited for and followed', async ({ expect }) => {
    await using t = await start()
    await t.apply(Monocle, 'm', { spec: { secretName: 'from-vault' } })
    await reaches(t, 'Ready', 'WaitingForSecret')
    expect(await t.list(Deployment)).toEqual([])
    const { apiVersion, kind, metadata } = await t.apply(ConfigMap, 'vault', {})
    const ownerReferences = [{ apiVersion, kind, name: 'vault', uid: metadata.uid, controller: true }]
    await t.apply(Secret, 'from-vault', { metadata: { ownerReferences }, stringData: { CRAWLERS_API_KEY: 'first' } })
    await t.ready(Monocle, 'm')
    expect((await containerOf(t, 'm-crawler')).envFrom).toEqual([{ secretRef: { name: 'from-vault' } }])
    expect(await t.find(Secret, 'm-api')).toBeUndefined()

    const pods = await uidsOf(t, 'api')
    const key = 'k'.repeat(64)
    const { metadata: after } = await t.patch(Secret, 'from-vault', { stringData: { MONOCLE_JWK_GEN_KEY: key } })
    await t.settled()
    expect(await uidsOf(t, 'api')).not.toEqual(pods)
    expect((await containerOf(t, 'm-api')).env?.map(({ name }) => name)).not.toContain('MONOCLE_JWK_GEN_KEY')
    expect(after.ownerReferences).toEqual(ownerReferences)
  })

  test('roll the API alone for auth and for a new workspace, before update-idents runs', async ({ expect }) => {
    await using t = await installed({ api: { env: [{ name: OIDC_SECRET, value: 'swordfish' }] } })
    const others = await uidsOf(t, 'crawler', 'elastic')
    const both = `${workspace('demo')}  - { name: new, crawlers: [] }\n`
    const generation = async () => (await t.get(Deployment, 'm-api')).metadata.generation!
    const first = await generation()
    const starting = await t.node.holdUnready('m-api')
    await editConfig(t, both)
    await t.settled()
    expect([await generation(), await t.list(Job)]).toEqual([first + 1, []])
    await starting.release()
    await reaches(t, 'IdentitiesUpdated', 'JobSucceeded')
    for (const [text, rolls] of [
      [both + AUTH, 1],
      [both + AUTH.replace('true', 'false'), 1],
      [`${AUTH.replace('true', 'false')}workspaces: [{ name: new, crawlers: [] }, { name: demo, crawlers: [] }]`, 0],
    ] as const) {
      const before = (await t.get(Deployment, 'm-api')).spec?.template
      await editConfig(t, text)
      await t.settled()
      const after = (await t.get(Deployment, 'm-api')).spec?.template
      expect(Number(JSON.stringify(before) !== JSON.stringify(after))).toBe(rolls)
    }
    expect(await uidsOf(t, 'crawler', 'elastic')).toEqual(others)
  })
})

test.concurrent(
  'replicas share one signing key, and a login stays with its pod',
  async ({ expect }) => {
    await using t = await installed({ ingress: { host: 'a.example.com' } })
    const { data } = await t.get(Secret, 'm-login')
    expect(atob(data!.MONOCLE_JWK_GEN_KEY!)).toHaveLength(64)
    await kubectl(t, 'scale monocle/m --replicas=2')
    await t.ready(Monocle, 'm')
    await t.settled()
    const { status } = JSON.parse(await kubectl(t, 'get monocle/m --subresource=scale -o json'))
    expect(status.replicas).toBe(2)
    expect((await kubectl(t, `get pods -o name -l ${status.selector}`)).trim().split('\n')).toHaveLength(2)
    expect((await containerOf(t, 'm-api')).env).toContainEqual({
      name: 'MONOCLE_JWK_GEN_KEY',
      valueFrom: { secretKeyRef: { name: 'm-login', key: 'MONOCLE_JWK_GEN_KEY' } },
    })
    expect((await t.get(Secret, 'm-login')).data).toEqual(data)
    expect((await t.get(Service, 'm-api')).spec?.sessionAffinity).toBe('ClientIP')
    const { annotations } = (await t.get(Ingress, 'm-api-ingress')).metadata
    expect(annotations).toMatchObject({ 'nginx.ingress.kubernetes.io/affinity': 'cookie' })
    const { selector } = (await t.get(Deployment, 'm-api')).spec!
    expect((await t.get(PodDisruptionBudget, 'm-api')).spec).toMatchObject({ selector, maxUnavailable: 1 })
  },
  300_000,
)
