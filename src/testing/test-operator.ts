import { fileURLToPath } from 'node:url'
import { connect } from '../client/connect.ts'
import { applyObjects } from '../cluster/install.ts'
import { readManifests } from '../documents/read.ts'
import type { Operator } from '../operator/define-operator.ts'
import { isJsonObject } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import type { KubeObject, MetadataInput, ObjectKey } from '../resource/object.ts'
import { testClock } from './clock.ts'
import { adminKubeconfig, testCluster } from './cluster.ts'
import { releaseConversions, storeUnconverted } from './conversions.ts'
import { eventsAbout } from './diagnosis.ts'
import { setUpEnvironment } from './environment.ts'
import { claiming, limitedTo, withNamespacesAmong } from './isolation.ts'
import type { TestOperator, TestOptions } from './kit-api.ts'
import { parseSeries, sumOf } from './metrics-text.ts'
import { setUpOnNamedCluster } from './named/environment.ts'
import { withholdUnavailable } from './named/limits.ts'
import { simulatedNode } from './node.ts'
import { OperatorUnderTest } from './operator-under-test.ts'
import { type ProxiedRequest, startProxy } from './proxy/proxy.ts'
import { objectsIn } from './settle/pending-work.ts'
import { scriptedStreams } from './scripted-streams.ts'
import { ScriptedKubelet } from './scripts.ts'
import { createWaits, keyOf } from './waits.ts'

/**
 * Installs an operator on the test run's cluster and starts it in this process, watching a fresh namespace. It has
 * exactly the permissions that `setpoint generate` gives it. Declare the result with `await using`, or call `close()`
 * when the test ends.
 *
 * @example
 * ```ts
 * await using t = await testOperator(operator)
 * await t.apply(Site, 'blog', { spec: { image: 'nginx' } })
 * const blog = await t.ready(Site, 'blog')
 * expect(blog.status?.url).toBe('http://blog')
 * ```
 */
export async function testOperator(operator: Operator, options: TestOptions = {}): Promise<TestOperator> {
  const given = options.cluster ?? (await testCluster())
  const cluster = given.named?.fork() ?? given
  const { named } = cluster
  const environment = await (named
    ? setUpOnNamedCluster(cluster, named, operator, options)
    : setUpEnvironment(cluster, operator, options))
  const { namespace, operatorNamespace, pod } = environment
  const guarded = named && !pod ? named.footprint.guarding(operator) : operator
  const limited = options.watchNamespaces === 'all' ? guarded : limitedTo(namespace, guarded)
  const made: KubeObject[] = []
  const admin = await connect({ kubeconfig: await adminKubeconfig(cluster, namespace), fieldManager: 'setpoint-test' })
  const kubelet = new ScriptedKubelet(admin)
  const streams = scriptedStreams(cluster.kubeconfig, kubelet)
  const layers = named ? [named.footprint.interceptor, ...(pod ? [pod.interceptor] : [])] : [streams]
  const layered = layers.reduce((inner, layer) => inner.intercept(layer), admin)
  const client = claiming(namespace, operator, layered, made)
  const proxy = await startProxy({ kubeconfig: environment.kubeconfig, kubelet: named ? undefined : kubelet })
  const underTest = pod ?? new OperatorUnderTest()
  const scope = options.watchNamespaces === 'all' ? withNamespacesAmong(made, environment.scope) : environment.scope
  const { started, idle, caughtUp, ...waits } = createWaits(client, scope, underTest, options)

  // Kept apart from the proxy's own record, which a test may clear.
  const clusterWrites: ProxiedRequest[] = []
  let writeCount = 0
  proxy.intercept((request) => {
    if (request.method !== 'GET' && request.resource !== 'leases') writeCount++
    if (request.method !== 'GET' && (named || !request.namespace)) clusterWrites.push(request)
  })

  const key = (kind: Kind, name: string | ObjectKey): ObjectKey => keyOf(kind, name, namespace)
  const isHousekeeping = ({ resource, namespace: within, group }: ProxiedRequest): boolean =>
    ['events', 'leases'].includes(resource) ||
    (operator.webhooks.length > 0 &&
      (within === operatorNamespace || /^(admissionregistration|apiextensions)\.k8s\.io$/.test(group)))

  async function seeObjects(): Promise<void> {
    for (const object of await objectsIn(client, environment.scope)) underTest.creationTimes.see(object)
  }

  let closed: Promise<void> | undefined
  async function close(): Promise<void> {
    try {
      await pod?.deleteParents()
      await t.stop()
    } finally {
      await Promise.all([proxy.close(), streams.close(), admin.close()])
      const created = clusterWrites.filter(
        ({ code, dryRun, response }) => code === 201 && !dryRun && isJsonObject(response),
      )
      await environment.teardown([...made, ...created.map(({ response }) => response as KubeObject)])
    }
  }

  const t: TestOperator = {
    ...waits,
    cluster,
    client,
    namespace,
    operatorNamespace,
    proxy,
    node: simulatedNode(client, namespace, kubelet),
    clock: testClock(underTest.clock, { settled: waits.settled, seeObjects, idle, caughtUp, writes: () => writeCount }),
    reconciles: underTest.reconciles,
    logs: underTest.logs,
    get operator() {
      return underTest.running
    },
    get writes() {
      return proxy.writes.filter((request) => !isHousekeeping(request))
    },
    clear() {
      proxy.clear()
      underTest.reconciles.length = underTest.logs.length = 0
    },
    apply(kind, name, body) {
      const { metadata } = body as { metadata?: MetadataInput }
      const placed = { ...metadata, ...keyOf(kind, name, metadata?.namespace ?? namespace) }
      return client.apply(kind, { ...body, metadata: placed }, { force: true })
    },
    async applyFiles(...paths) {
      const manifests = await readManifests(paths.map((path) => (path instanceof URL ? fileURLToPath(path) : path)))
      return applyObjects(
        client,
        manifests.map(({ object }) => ({ ...object, metadata: { ...object.metadata, namespace } })),
      )
    },
    get: (kind, name) => client.get(kind, key(kind, name)),
    find: (kind, name) => client.find(kind, key(kind, name)),
    list: (kind) => client.list(kind, kind.scope === 'Cluster' ? {} : { namespace }),
    patch: (kind, name, patch) => client.patch(kind, key(kind, name), patch),
    delete: (kind, name) => client.delete(kind, key(kind, name)),
    events: (kind, name) => eventsAbout(client, namespace, kind, kind && name ? key(kind, name) : undefined),
    metrics: () => underTest.metrics(),
    metric: async (name, labels) => sumOfSeries(await underTest.metrics(), name, labels),
    async start(more) {
      await underTest.start(limited, {
        ...environment.startOptions,
        ...options.startOptions,
        ...more,
        services: [options, options.startOptions, more].flatMap((each) => each?.services ?? []),
        kubeconfig: proxy.kubeconfig,
        upstream: admin.server,
      })
      await started()
    },
    async stop() {
      const url = underTest.webhookUrl
      try {
        if (url) await storeUnconverted(admin, operator, namespace)
      } finally {
        await underTest.stop()
      }
      if (url) await releaseConversions(admin, operator, url)
    },
    async restart(more) {
      await t.stop()
      await t.start(more)
    },
    close: () => (closed ??= close()),
    [Symbol.asyncDispose]: () => t.close(),
  }
  if (named) withholdUnavailable(t, pod)
  try {
    if (options.start !== false) await t.start()
    return t
  } catch (error) {
    await t.close().catch(() => {})
    throw error
  }
}

function sumOfSeries(metrics: string, name: string, labels: Readonly<Record<string, string>> = {}): number {
  const series = parseSeries(metrics).filter((each) => each.name === name)
  const sum = sumOf(series, name, labels)
  if (sum !== undefined) return sum
  const others = series.map((sample) => JSON.stringify(sample.labels)).join(', ')
  throw new Error(`No series of ${name} has the labels ${JSON.stringify(labels)}. It has: ${others || 'no series'}.`)
}
