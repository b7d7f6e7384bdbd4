import { Deployment, Service, StatefulSet } from 'setpoint/kinds'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { goInstall } from './fixtures/go-install.ts'
import { podsOf, reaches, start } from './fixtures/scene.ts'

describe.concurrent('bad input', { timeout: 300_000 }, () => {
  test('is refused by the API server, which names the field', async ({ expect }) => {
    await using t = await start({ start: false })
    for (const name of ['x'.repeat(44), '1st', 'a.b'])
      await expect(t.apply(Monocle, name, {}), name).rejects.toThrow('metadata.name')
    for (const [field, spec] of [
      ['publicURL', { publicURL: 'https://a.example.com', monoclePublicURL: 'https://b.example.com' }],
      ['publicURL', { publicURL: 'example.com' }],
      ['image', { image: 'monocle 1.11' }],
      ['FQDN', { FQDN: 'https://example.com' }],
      ['storageSize', { storageSize: '1GB' }],
      ['storageSize', { storageSize: '0' }],
      ['storageSize', { storageSize: '500m' }],
      ['storageClassName', { storageClassName: 'Fast' }],
      ['route.host', { route: { host: 'a_b' } }],
      ['route.labels', { route: { labels: { team: 'a b' } } }],
      ['ingress.host', { ingress: { className: 'nginx' } }],
      ['api.replicas', { api: { replicas: 0 } }],
      ['crawler.replicas', { crawler: { replicas: 2 } }],
      ['api.resources.limits', { api: { resources: { limits: { memory: 'lots' } } } }],
      ['elasticsearch.heap', { elasticsearch: { heap: '1Gi' } }],
      ['elasticsearch.url', { elasticsearch: { url: 'http://user:password@search:9200' } }],
    ] as [string, object][])
      await expect(t.apply(Monocle, 'm', { spec }), field).rejects.toThrow(`spec.${field}`)
  })

  test('does not include any field that the Go operator ever stored', async ({ expect }) => {
    await using t = await start({ start: false })
    const full = {
      publicURL: 'https://monocle.example.com',
      monoclePublicURL: 'https://monocle.example.com',
      FQDN: 'monocle.example.com',
      image: 'quay.io/change-metrics/monocle:1.9.0',
      storageClassName: 'topolvm-provisioner',
      storageSize: '1.5Gi',
      route: { host: 'monocle.apps.example.com', labels: { shard: 'public' } },
    }
    const empty = { ...full, publicURL: '', FQDN: '', image: '', storageClassName: '', storageSize: '', route: {} }
    for (const [name, spec] of Object.entries({ full, empty, none: undefined }))
      expect((await t.apply(Monocle, name, { spec })).spec).toEqual(spec)
  })

  test("that clashes with someone else's object is reported by name, and the object is untouched", async ({
    expect,
  }) => {
    await using t = await start()
    const service = await t.apply(Service, 'm-api', { spec: { ports: [{ port: 80 }] } })
    await t.apply(Monocle, 'm', {})
    expect((await reaches(t, 'Stalled', 'NameTaken')).message).toContain(`Service "${t.namespace}/m-api"`)
    expect(await t.get(Service, 'm-api')).toEqual(service)
    await t.delete(Service, 'm-api')
    await t.ready(Monocle, 'm')
  })

  test('that clashes with workloads that only look like Monocle takes nothing from them', async ({ expect }) => {
    await using t = await start({ start: false })
    await goInstall(t)
    for (const [kind, name] of [
      [StatefulSet, 'm-elastic'],
      [Deployment, 'm-api'],
      [Deployment, 'm-crawler'],
    ] as const)
      await t.patch(kind, name, { metadata: { ownerReferences: null } })
    await t.ready(StatefulSet, 'm-elastic')
    const pods = await podsOf(t, 'elastic')
    await t.start()
    expect((await reaches(t, 'Stalled', 'NameTaken')).message).toContain('StatefulSet')
    expect(await podsOf(t, 'elastic')).toEqual(pods)
    expect((await t.get(Monocle, 'm')).status?.images?.api).toMatch(/1\.11\.2$/)
  })
})
