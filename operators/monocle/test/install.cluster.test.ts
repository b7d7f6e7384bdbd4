import { ConfigMap, Deployment, Job, NetworkPolicy, PersistentVolumeClaim, Pod } from 'setpoint/kinds'
import { Secret, Service, StatefulSet } from 'setpoint/kinds'
import { eventually } from 'setpoint/testing'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { containerOf, IMAGE, installed, podsOf, reaches, start, uidsOf, variables } from './fixtures/scene.ts'

describe.concurrent('an install', { timeout: 300_000 }, () => {
  test('brings the sample up in a restricted namespace, and then costs no writes', async ({ expect }) => {
    await using t = await start()
    await t.applyFiles(new URL('../samples', import.meta.url))
    const kubectl = (...args: string[]) => t.cluster.kubectl(['-n', t.namespace, ...args])
    await kubectl('wait', '--for=condition=Ready', '--timeout=100s', 'monocle/monocle-sample')
    await t.settled()

    expect((await t.get(Monocle, 'monocle-sample')).status).toMatchObject({
      'monocle-elastic': 'Ready',
      'monocle-api': 'Ready',
      'monocle-crawler': 'Ready',
    })
    expect(await kubectl('get', 'monocle', '-o', 'wide')).toMatch(
      /monocle-sample +True +Running +1\.11\.2 +http:\/\/localhost:8090 +Ready +Ready +Ready +1Gi/,
    )
    expect(await t.list(Pod)).toHaveLength(3)
    expect(await t.list(Job)).toEqual([])
    expect(await t.events(Monocle)).not.toContainEqual(expect.objectContaining({ type: 'Warning' }))

    t.clear()
    await t.restart()
    await t.settled()
    expect(t.reconciles.length).toBeGreaterThan(0)
    expect(t.proxy.writes).toEqual([])
    expect(t.reconciles.filter(({ result }) => result !== 'success')).toEqual([])
    const watches = t.proxy.requests.filter(({ verb, resource }) => verb === 'watch' && !resource.startsWith('monocle'))
    expect(watches.length).toBeGreaterThan(8)
    for (const { path } of watches) expect(path).toContain('labelSelector')
  })

  test('with no spec makes the objects that Monocle needs', async ({ expect }) => {
    await using t = await installed()
    const { data } = await t.get(Secret, 'm-api')
    expect(atob(data!.CRAWLERS_API_KEY!).length).toBeGreaterThanOrEqual(24)
    expect((await t.get(ConfigMap, 'm-api')).data).toEqual({
      'config.yaml': 'workspaces:\n  - name: demo\n    crawlers: []\n',
    })
    expect((await t.get(Service, 'm-api')).spec?.ports).toMatchObject([{ port: 8080 }])
    expect((await t.get(Service, 'm-elastic')).spec?.ports).toMatchObject([{ port: 9200 }])
    expect((await t.get(PersistentVolumeClaim, 'm-elastic-data-volume-m-elastic-0')).spec).toMatchObject({
      accessModes: ['ReadWriteOnce'],
      storageClassName: 'standard',
      resources: { requests: { storage: '1Gi' } },
    })

    const [api, crawler] = [await containerOf(t, 'm-api'), await containerOf(t, 'm-crawler')]
    const elastic = (await t.get(StatefulSet, 'm-elastic')).spec!.template.spec!.containers[0]!
    const shared = { image: `${IMAGE}:1.11.2`, envFrom: [{ secretRef: { name: 'm-api' } }] }
    expect(api).toMatchObject({ ...shared, command: ['monocle', 'api'] })
    expect(crawler).toMatchObject({ ...shared, command: ['monocle', 'crawler'] })
    expect(api.volumeMounts).toEqual([{ name: 'config', mountPath: '/etc/monocle', readOnly: true }])
    expect(elastic.image).toBe('docker.elastic.co/elasticsearch/elasticsearch:7.17.26')
    expect([api, crawler, elastic].map(variables)).toEqual([
      { MONOCLE_ELASTIC_URL: 'http://m-elastic:9200', MONOCLE_PUBLIC_URL: 'http://localhost:8090' },
      { MONOCLE_PUBLIC_URL: 'http://m-api:8080' },
      { 'discovery.type': 'single-node', ES_JAVA_OPTS: '-Xms512m -Xmx512m' },
    ])
    for (const [container, path, port] of [
      [api, '/health', 8080],
      [crawler, '/health', 9001],
    ] as const) {
      const probe = { httpGet: { path, port } }
      expect(container).toMatchObject({ startupProbe: probe, readinessProbe: probe, livenessProbe: probe })
      expect(Object.keys(container.resources?.requests ?? {})).toEqual(['cpu', 'memory'])
    }
    // A red index must not get Elasticsearch restarted.
    const answers = { httpGet: { path: '/_cluster/health', port: 9200 } }
    expect(elastic).toMatchObject({ startupProbe: answers, livenessProbe: answers, readinessProbe: { exec: {} } })
  })

  test('shares no backend with another in its namespace, even with the longest name', async ({ expect }) => {
    const long = 'x'.repeat(43)
    await using t = await installed()
    await t.apply(Monocle, long, {})
    await t.ready(Monocle, long)
    const selected = async (labels?: Record<string, string>) =>
      (await t.client.list(Pod, { namespace: t.namespace, labels })).map(({ metadata }) => metadata.name)
    for (const { metadata, spec } of await t.list(Service))
      expect(await selected(spec?.selector)).toEqual([expect.stringMatching(`^${metadata.name}-`)])

    const { podSelector, ingress } = (await t.get(NetworkPolicy, 'm-elastic')).spec!
    expect(await selected(podSelector?.matchLabels)).toEqual(['m-elastic-0'])
    expect(ingress).toEqual([{ from: [{ podSelector: expect.anything() }], ports: [{ protocol: 'TCP', port: 9200 }] }])
    expect(await selected(ingress![0]!.from![0]!.podSelector!.matchLabels)).toEqual(
      ['api', 'crawler', 'elastic'].map((tier) => expect.stringMatching(`^m-${tier}-`)),
    )

    await t.settled()
    t.clear()
    await t.delete(Pod, 'm-elastic-0')
    await t.settled()
    expect(new Set(t.reconciles.map(({ object }) => object.name))).toEqual(new Set(['m']))
  })

  test("rolls the API and the crawler for the Secret's data only, and tells nobody its values", async ({ expect }) => {
    await using t = await installed()
    const [elastic, ...before] = await uidsOf(t, 'elastic', 'api', 'crawler')
    await t.patch(Secret, 'm-api', { metadata: { labels: { team: 'a' } } })
    await t.settled()
    expect(await uidsOf(t, 'api', 'crawler')).toEqual(before)

    const token = 'ghp_swordfish0123456789'
    await t.patch(Secret, 'm-api', { stringData: { GITHUB_TOKEN: token } })
    await t.settled()
    const after = await uidsOf(t, 'elastic', 'api', 'crawler')
    expect(after).toHaveLength(3)
    expect(after.filter((uid) => [elastic, ...before].includes(uid))).toEqual([elastic])

    await t.node.crash('m-crawler', { message: `bad credentials ${token}` })
    expect((await reaches(t, 'Ready', 'CrashLoopBackOff')).message).toContain('bad credentials')
    await t.settled()
    const told = JSON.stringify([t.logs, await t.events(), await t.list(Monocle), await t.list(Deployment)])
    const { data } = await t.get(Secret, 'm-api')
    for (const value of Object.values(data!).flatMap((each) => [each, atob(each)])) expect(told).not.toContain(value)
  })

  test('applies spec edits, and takes them back', async ({ expect }) => {
    await using t = await installed()
    const placement = (cpu: string) => ({
      resources: { requests: { cpu }, limits: { memory: '3Gi' } },
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      tolerations: [{ key: cpu, operator: 'Exists' as const }],
      affinity: {
        podAntiAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: { topologyKey: 'zone' } }],
        },
      },
      topologySpreadConstraints: [{ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'ScheduleAnyway' as const }],
      volumes: [{ name: 'scratch', emptyDir: {} }],
      volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
      env: [{ name: 'EXTRA', value: cpu }],
      podAnnotations: { 'example.com/cpu': cpu },
    })
    const imagePullSecrets = [{ name: 'registry' }]
    const spec = {
      monoclePublicURL: 'https://example.com/$(CRAWLERS_API_KEY)',
      imagePullSecrets,
      api: { replicas: 2, ...placement('1') },
      crawler: placement('2'),
      elasticsearch: { heap: '1g', image: 'mirror.example.com:5000/es:7.17.28', ...placement('3') },
    }
    await t.apply(Monocle, 'm', { spec })
    await t.ready(Monocle, 'm')
    await t.settled()
    const expected = (cpu: string, container = {}) => {
      const { resources, tolerations, volumes, volumeMounts, env, podAnnotations, ...rest } = placement(cpu)
      const among = (items: object[]) => expect.arrayContaining(items)
      const containers = [{ resources, env: among(env), volumeMounts: among(volumeMounts), ...container }]
      return {
        metadata: { annotations: podAnnotations },
        spec: { ...rest, imagePullSecrets, tolerations: among(tolerations), volumes: among(volumes), containers },
      }
    }
    expect(await podsOf(t, 'api')).toMatchObject([expected('1'), expected('1')])
    expect(await podsOf(t, 'crawler')).toMatchObject([expected('2')])
    const env = expect.arrayContaining([{ name: 'ES_JAVA_OPTS', value: '-Xms1g -Xmx1g' }])
    expect(await podsOf(t, 'elastic')).toMatchObject([expected('3', { image: spec.elasticsearch.image, env })])
    expect(variables(await containerOf(t, 'm-api')).MONOCLE_PUBLIC_URL).toBe('https://example.com/$$(CRAWLERS_API_KEY)')

    await t.apply(Monocle, 'm', {})
    await t.ready(Monocle, 'm')
    const api = (await t.get(Deployment, 'm-api')).spec!
    expect([api.replicas, api.template.spec?.nodeSelector]).toEqual([1, undefined])
    expect((await t.get(Pod, 'm-elastic-0')).spec?.containers[0]?.image).toBe(spec.elasticsearch.image)
  })

  test('repairs drift', async ({ expect }) => {
    await using t = await installed()
    await t.patch(Deployment, 'm-api', [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'x' }])
    await t.patch(Deployment, 'm-crawler', { spec: { replicas: 0 } })
    await t.patch(Service, 'm-api', { spec: { selector: { tier: 'other' } } })
    for (const kind of [Service, StatefulSet, NetworkPolicy]) await t.delete(kind, 'm-elastic')
    await t.settled()
    await t.ready(Monocle, 'm')

    expect((await containerOf(t, 'm-api')).image).toBe(`${IMAGE}:1.11.2`)
    expect((await t.get(Deployment, 'm-crawler')).spec?.replicas).toBe(1)
    expect((await t.get(Service, 'm-api')).spec?.selector?.tier).toBe('api')
    for (const kind of [Service, StatefulSet, NetworkPolicy]) expect(await t.find(kind, 'm-elastic')).toBeDefined()
  })

  test('starts no second crawler beside the pod of a deleted Deployment', async ({ expect }) => {
    await using t = await installed()
    const before = await uidsOf(t, 'crawler')
    const terminating = await t.node.holdTerminating('m-crawler')
    await t.delete(Deployment, 'm-crawler')
    await t.settled()
    expect(await uidsOf(t, 'crawler')).toEqual(before)
    expect((await t.get(Monocle, 'm')).status?.['monocle-crawler']).toBe('In Progress ...')
    await terminating.release()
    await t.ready(Monocle, 'm')
    expect(await uidsOf(t, 'crawler')).toEqual([expect.not.stringMatching(before[0]!)])
  })

  test('when deleted leaves only the claim, the Secret and the config', async ({ expect }) => {
    await using t = await start()
    await t.apply(Secret, 'm-api', { stringData: { CRAWLERS_API_KEY: 'my-own-key' } })
    await t.apply(Monocle, 'm', { spec: { ingress: { host: 'monocle.example.com' } } })
    await t.ready(Monocle, 'm')

    await t.delete(Monocle, 'm')
    const kinds = 'all,secrets,configmaps,pvc,networkpolicies,ingresses,controllerrevisions,pdb'
    const left = async () => {
      const names = (await t.cluster.kubectl(['-n', t.namespace, 'get', kinds, '-o', 'name'])).trim().split('\n')
      return names.filter((name) => name.includes('/m-'))
    }
    await eventually(
      async () =>
        expect(await left()).toEqual([
          'secret/m-api',
          'configmap/m-api',
          'persistentvolumeclaim/m-elastic-data-volume-m-elastic-0',
        ]),
      { timeout: '100s' },
    )
    expect((await t.get(Secret, 'm-api')).data).toEqual({ CRAWLERS_API_KEY: btoa('my-own-key') })
  })
})
