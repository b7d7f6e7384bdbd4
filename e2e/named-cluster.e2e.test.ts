/** The test kit on a cluster that it did not start, which it is given as a user would give it kind. */
import { execFile } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { defineController, defineKind, defineOperator, defineValidator, deny, isReady, watching } from 'setpoint'
import * as kinds from 'setpoint/kinds'
import { eventually, namedCluster, testCluster, testOperator, verify } from 'setpoint/testing'
import { afterAll, describe, expect, test } from 'vitest'
import { z } from 'zod'
import cronJobs from '../examples/cron-job/src/operator.ts'
import issueTracker, { Issue } from '../operators/issue-tracker/src/operator.ts'
import { ROOT } from './fixtures/commands.ts'
import { NODE_ADDRESS } from './fixtures/node-settings.ts'
import { buildImage } from './fixtures/operators.ts'
import { IMAGE, patiently } from './fixtures/pods.ts'

const { ClusterRole, ConfigMap, CustomResourceDefinition, Deployment, Namespace, Pod, Role } = kinds
const owner = await testCluster()
const { client } = owner

// Its current context leads nowhere, and its authority is a relative path.
const folder = mkdtempSync(join(tmpdir(), 'setpoint-named-'))
afterAll(() => rmSync(folder, { recursive: true }))
const kubeconfig = join(folder, 'config')
const { clusters, users } = JSON.parse(readFileSync(owner.kubeconfig, 'utf8'))
writeFileSync(join(folder, 'ca.crt'), Buffer.from(clusters[0].cluster['certificate-authority-data'], 'base64'))
const entries = {
  clusters: [
    { name: 'production', cluster: { server: 'https://127.0.0.1:1' } },
    { name: 'kind', cluster: { server: client.server, 'certificate-authority': 'ca.crt' } },
  ],
  contexts: ['production', 'kind'].map((name) => ({ name, context: { cluster: name, user: users[0].name } })),
}
writeFileSync(
  kubeconfig,
  JSON.stringify({ apiVersion: 'v1', kind: 'Config', 'current-context': 'production', users, ...entries }),
)
const cluster = await namedCluster({ kubeconfig, context: 'kind', webhookHost: NODE_ADDRESS })
const options = { cluster, ...patiently }

/** An operator with a group of its own, a finalizer, a cluster-scoped child, and a namespace that it names. */
function sites(name, spec = z.object({ image: z.string() })) {
  const Site = defineKind({ group: `${name}.example.com`, version: 'v1', kind: 'Site', spec })
  const controller = defineController(Site, {
    owns: [Deployment, ClusterRole],
    watches: [watching(ConfigMap, { namespaces: [`${name}-themes`] })],
    async reconcile({ metadata, spec: { image } }, { apply, setStatus }) {
      const labels = { app: metadata.name }
      const pod = { terminationGracePeriodSeconds: 1, containers: [{ name: 'web', image }] }
      await apply(ClusterRole, `${metadata.namespace}-${metadata.name}`, { rules: [] })
      const deployment = await apply(Deployment, metadata.name, {
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
      })
      await setStatus({}, { ready: isReady(deployment) })
    },
    finalize() {},
  })
  const validator = defineValidator(Site, { validate: ({ spec }) => (spec.image ? undefined : deny('Name an image.')) })
  return {
    Site,
    crd: { name: `sites.${name}.example.com` },
    operator: defineOperator({ name, controllers: [controller], webhooks: [validator] }),
  }
}

const WATCHED = [
  Namespace,
  CustomResourceDefinition,
  ClusterRole,
  kinds.ClusterRoleBinding,
  Role,
  kinds.RoleBinding,
  kinds.ServiceAccount,
  ConfigMap,
  kinds.Secret,
  kinds.Lease,
  Deployment,
  kinds.MutatingWebhookConfiguration,
  kinds.ValidatingWebhookConfiguration,
]

/** Each object's identity and version, but for what the control plane keeps changing and what is on its way out. */
async function inventory() {
  const all = (await Promise.all(WATCHED.map((kind) => client.list(kind)))).flat()
  const leaving = all
    .filter(({ kind, metadata }) => kind === 'Namespace' && metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name)
  return all
    .filter(
      ({ metadata: { namespace, deletionTimestamp } }) =>
        !deletionTimestamp && !leaving.includes(namespace) && !namespace?.startsWith('kube-'),
    )
    .map(
      ({ kind, metadata }) =>
        `${kind} ${metadata.namespace ?? ''}/${metadata.name} ${metadata.uid} ${metadata.resourceVersion}`,
    )
    .sort()
}

/** Checks that after `work` the cluster is as it was, and that nothing is stuck in deletion. */
async function leavesNoTrace(work) {
  const before = await eventually(async () => {
    const first = await inventory()
    expect(await inventory()).toEqual(first)
    return first
  }, patiently)
  await work()
  await eventually(async () => {
    expect(await inventory()).toEqual(before)
    for (const kind of [Namespace, CustomResourceDefinition])
      expect(
        (await client.list(kind, { labels: { 'test.setpoint.dev/made': 'true' } })).filter(
          ({ metadata }) => metadata.deletionTimestamp,
        ),
      ).toEqual([])
  }, patiently)
}

describe("with the operator in the test's process", () => {
  test('runs real pods and webhooks, shares a CRD between tests, and removes all that they made', () =>
    leavesNoTrace(async () => {
      const { Site, crd, operator } = sites('fresh')
      const labels = { team: 'first' }
      const [first, second] = await Promise.all([
        testOperator(operator, { ...options, namespaceLabels: labels, namespaceSelector: labels }),
        testOperator(operator, options),
      ])
      await using t = second
      await first.apply(Site, 'a', { spec: { image: IMAGE } })
      await first.ready(Site, 'a')
      await first.close()
      expect((await client.get(CustomResourceDefinition, crd)).metadata.deletionTimestamp).toBeUndefined()
      expect((await client.get(Namespace, { name: 'fresh-themes' })).metadata.deletionTimestamp).toBeUndefined()

      await expect(t.apply(Site, 'a', { spec: { image: '' } })).rejects.toThrow('Name an image.')
      await t.apply(Site, 'a', { spec: { image: IMAGE } })
      await t.apply(Site, 'broken', { spec: { image: `${IMAGE}-absent` } })
      await t.apply(ConfigMap, { name: 'left-behind', namespace: 'default' }, {})
      await t.settled()
      expect((await t.list(Site)).map(isReady)).toEqual([true, false])
      expect(
        await t.cluster.kubectl(['exec', `--namespace=${t.namespace}`, 'deployment/a', '--', 'echo', 'real']),
      ).toBe('real\n')
      expect(() => t.node).toThrow('the pods of a named cluster are real')
    }))

  test('leaves a CRD, a namespace and a role that were there before as they were', async () => {
    const { Site, operator } = sites('settled')
    const namespace = 'settled-themes'
    await owner.kubectl(['create', 'namespace', namespace])
    // The kit takes this cluster for a local one here, so the CRD stays and the roles have the names of a real install.
    const earlier = await testOperator(operator, { cluster: owner, start: false, watchNamespaces: [namespace] })
    const roles = (await client.list(Role, { namespace })).map(({ metadata: { name } }) => ({
      metadata: { name, namespace },
      rules: [],
    }))
    await earlier.close()
    expect(roles).not.toEqual([])
    for (const role of roles) await client.create(Role, role)
    await client.create(ClusterRole, { metadata: { name: 'precious' }, rules: [] })
    await client.create(Site, { metadata: { name: 'theirs', namespace: 'default' }, spec: { image: 'theirs' } })
    await eventually(() => client.get(ConfigMap, { name: 'kube-root-ca.crt', namespace }), patiently)

    await leavesNoTrace(async () => {
      await using t = await testOperator(operator, { ...options, namespace })
      await t.apply(Site, 'a', { spec: { image: IMAGE } })
      await t.ready(Site, 'a')
      const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }]
      await expect(t.apply(ClusterRole, 'precious', { rules })).rejects.toThrow('the test did not make it')
      const newer = sites('settled', z.object({ image: z.string(), size: z.int() })).operator
      await expect(testOperator(newer, options)).rejects.toThrow('already has the CRD sites.settled.example.com')
    })
    expect(await client.list(Site)).toMatchObject([{ metadata: { name: 'theirs', generation: 1 } }])
  })

  test('keeps a CRD of its own once someone else has made an object of it', async () => {
    const { Site, crd } = sites('adopted')
    await cluster.installCrds(Site)
    const theirs = await client.create(Site, {
      metadata: { name: 'theirs', namespace: 'default' },
      spec: { image: 'theirs' },
    })
    await cluster.cleanUp()
    expect((await client.get(CustomResourceDefinition, crd)).metadata.deletionTimestamp).toBeUndefined()
    expect(await client.get(Site, theirs.metadata)).toEqual(theirs)
  })

  test("the operator's finalizers and applies do not reach what was there before", async () => {
    const { name: namespace } = (await client.create(Namespace, { metadata: { generateName: 'shop-' } })).metadata
    const metadata = { name: 'theirs', namespace }
    await client.create(ConfigMap, { metadata, data: { a: 'kept' } })
    const controller = defineController(ConfigMap, {
      writes: [{ kind: ConfigMap, verbs: ['create', 'patch'], namespaces: [namespace] }],
      async reconcile(_, { store }) {
        await store(ConfigMap).apply({ metadata, data: { a: 'lost' } }, { force: true, fieldManager: 'other' })
      },
    })
    const operator = defineOperator({ name: 'reaching', controllers: [controller] })
    await expect(testOperator(operator, { cluster, watchNamespaces: [namespace] })).rejects.toThrow('no test made')
    await using t = await testOperator(operator, options)
    await eventually(() => expect(JSON.stringify(t.logs)).toContain('the test did not make it'), patiently)
    expect((await client.get(ConfigMap, metadata)).data).toEqual({ a: 'kept' })
    await client.delete(Namespace, { name: namespace })
    await eventually(async () => expect(await client.find(Namespace, { name: namespace })).toBeUndefined(), patiently)
  })

  test('refuses what would reach beyond the test, or could not work', () =>
    leavesNoTrace(async () => {
      const { operator } = sites('refused')
      await expect(testOperator(operator, { cluster, watchNamespaces: 'all' })).rejects.toThrow('List the namespaces')
      const namespaceSelector = { 'kubernetes.io/metadata.name': 'default' }
      await expect(testOperator(operator, { cluster, namespaceSelector })).rejects.toThrow('which no test made')
      await expect(testOperator(operator, { cluster, image: 'Not an image' })).rejects.toThrow('is not an image')
      await expect(testOperator(operator, { cluster: owner, image: 'refused:dev' })).rejects.toThrow('Name a cluster')
      const unreachable = await namedCluster({ kubeconfig, context: 'kind' })
      await expect(testOperator(operator, { cluster: unreachable })).rejects.toThrow('Set `webhookHost`')
      await expect(verify({ project: join(ROOT, 'operators/issue-tracker'), cluster })).rejects.toThrow(
        'only on the local cluster',
      )
    }))

  test('takes the cluster from the environment, lets the process end, and leaves no copy of the credentials', () =>
    leavesNoTrace(async () => {
      const script = `
        import { defineOperator, defineWatcher } from 'setpoint'
        import { ConfigMap } from 'setpoint/kinds'
        import { testOperator } from 'setpoint/testing'
        const t = await testOperator(defineOperator({ name: 'plain', watchers: [defineWatcher(ConfigMap, { add() {} })] }), { timeout: '3m' })
        console.log(JSON.stringify({ path: t.cluster.kubeconfig, nodes: await t.cluster.kubectl(['get', 'nodes', '--output=name']) }))
        await t.close()`
      const env = { ...process.env, SETPOINT_TEST_KUBECONFIG: kubeconfig, SETPOINT_TEST_CONTEXT: 'kind' }
      const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', script], {
        cwd: ROOT,
        env,
      })
      const { path, nodes } = JSON.parse(stdout)
      expect(nodes).toBe('node/real\n')
      await eventually(() => !existsSync(path), patiently)
    }))
})

test('with the operator as its image, runs the same kind of test, and removes all that it made', () =>
  leavesNoTrace(async () => {
    async function admits() {
      await buildImage('operators/issue-tracker', 'issue-tracker:kit')
      await using t = await testOperator(issueTracker, { ...options, image: 'issue-tracker:kit' })
      const issue = (title) => ({ spec: { title, description: '', status: 'open' } })
      await expect(t.apply(Issue, 'a', issue(' '))).rejects.toThrow('Give the issue a title')
      await t.apply(Issue, 'a', issue('A title'))
      await t.settled()
      expect(await t.get(Issue, 'a')).toMatchObject({
        metadata: { labels: { status: 'open' } },
        status: { processedTimestamp: expect.any(String) },
      })
      expect(await t.metric('issue_tracker_project_issue_watcher_issues', { status: 'open' })).toBe(1)
      expect(() => t.writes).toThrow('it runs as its image')

      const pods = async () =>
        (await client.list(Pod, { namespace: t.operatorNamespace })).map(({ metadata }) => metadata.uid)
      const before = await pods()
      await t.stop()
      await t.delete(Issue, 'a')
      await t.start()
      await t.gone(Issue, 'a')
      expect(await pods()).toEqual([expect.not.stringContaining(before[0])])
      await eventually(
        () => t.logs.some(({ level, message }) => level === 'info' && message === 'Issue deleted'),
        patiently,
      )
      await t.apply(Issue, 'left', issue('Left with its finalizer'))
      await t.waitFor(Issue, 'left', ({ metadata }) => metadata.finalizers)
      await t.stop()
      t.clear()
      await t.close()
      expect(t.logs.map(({ message }) => message)).toContain('Issue deleted')
    }
    async function converts() {
      await buildImage('examples/cron-job', 'cron-job:kit')
      await using t = await testOperator(cronJobs, { ...options, image: 'cron-job:kit' })
      await t.applyFiles(join(ROOT, 'examples/cron-job/samples'))
      const v2 = await client.discover('batch.tutorial.kubebuilder.io/v2', 'CronJob')
      expect((await t.get(v2, 'report')).spec.schedule).toEqual({ minute: '*/5' })
    }
    async function explains() {
      const { operator } = sites('absent')
      await expect(testOperator(operator, { cluster, image: `${IMAGE}-absent`, timeout: '30s' })).rejects.toThrow(
        /its pods are not ready/,
      )
    }
    await Promise.all([admits(), converts(), explains()])
  }))
