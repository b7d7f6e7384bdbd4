import { defineKind } from 'setpoint'
import { Deployment, Service, StatefulSet } from 'setpoint/kinds'
import { eventually, testCluster } from 'setpoint/testing'
import { describe, test } from 'vitest'
import { z } from 'zod'
import { Monocle } from '../src/monocle.ts'
import { spec } from '../src/spec.ts'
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
      ['storageSize', { storageSize: '20' }],
      ['elasticsearch.url', { elasticsearch: { url: 'https://search:9200' } }],
      ['elasticsearch.image', { elasticsearch: { image: 'mirror:5000/elasticsearch:8.15.0@sha256:ab' } }],
      ['elasticsearch.heap', { elasticsearch: { heap: '2g', resources: { limits: { memory: '2Gi' } } } }],
      ['elasticsearch.heap', { elasticsearch: { resources: { limits: { memory: 500_000_000 } } } }],
      ['storageClassName', { storageClassName: 'Fast' }],
      ['route.host', { route: { host: 'a_b' } }],
      ['route.labels', { route: { labels: { team: 'a b' } } }],
      ['ingress.host', { ingress: { className: 'nginx' } }],
      ['api.replicas', { api: { replicas: 0 } }],
      ['crawler.replicas', { crawler: { replicas: 2 } }],
      ['api.resources.limits', { api: { resources: { limits: { memory: 'lots' } } } }],
      ['api.affinity.podAntiAffinty', { api: { affinity: { podAntiAffinty: {} } } }],
      ['crawler.topologySpreadConstraints[0].maxSkew', { crawler: { topologySpreadConstraints: [{}] } }],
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

  test('does not include any placement that was stored while the CRD left it unchecked', async ({ expect }) => {
    const cluster = await testCluster()
    const namespace = await cluster.namespace()
    const [Unchecked, Checked] = [z.looseObject({}), spec].map((spec) =>
      defineKind({ group: `${namespace}.example.com`, version: 'v1', kind: 'Placed', spec }),
    )
    const labelSelector = { matchLabels: { a: 'b' }, matchExpressions: [{ key: 'c', operator: 'In', values: ['d'] }] }
    const term = { topologyKey: 'zone', labelSelector, namespaceSelector: {}, namespaces: ['n'] }
    const terms = {
      requiredDuringSchedulingIgnoredDuringExecution: [{ ...term, matchLabelKeys: ['e'], mismatchLabelKeys: ['f'] }],
      preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: term }],
    }
    const nodes = {
      matchExpressions: [{ key: 'cores', operator: 'Gt', values: ['4'] }],
      matchFields: [{ key: 'metadata.name', operator: 'NotIn', values: ['a'] }],
    }
    const nodeAffinity = {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [nodes] },
      preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference: nodes }, { weight: 2 }],
    }
    const spread = { maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule', minDomains: 2, labelSelector }
    const api = {
      affinity: { nodeAffinity, podAffinity: terms, podAntiAffinity: terms },
      topologySpreadConstraints: [
        { ...spread, matchLabelKeys: ['e'], nodeAffinityPolicy: 'Honor', nodeTaintsPolicy: 'Ignore' },
      ],
      tolerations: [{ key: 'a', operator: 'Equal', value: 'b', effect: 'NoExecute', tolerationSeconds: 5 }, {}],
      resources: { requests: { cpu: 1, memory: '1.5Gi' }, limits: {} },
    }
    const apply = (name: string, spec: object) => cluster.client.apply(Checked, { metadata: { name, namespace }, spec })

    await cluster.installCrds(Unchecked)
    await apply('stored', { api })
    await cluster.installCrds(Checked)
    await eventually(() => expect(apply('probe', { api: { affinity: { a: 1 } } })).rejects.toThrow('affinity.a'))
    const stored = await cluster.client.get(Checked, { name: 'stored', namespace })
    expect(spec.parse(stored.spec)).toEqual({ api })
    expect((await apply('stored', { api, crawler: api })).spec).toEqual({ api, crawler: api })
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
