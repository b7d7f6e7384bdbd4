import { expect, test } from 'vitest'
import { tempFolder, unique } from '../cli/fixtures/command.ts'
import { applyObjects } from '../cluster/install.ts'
import { untilAuthorized } from '../cluster/service-account.ts'
import { defineController, defineOperator } from '../index.ts'
import { ConfigMap, Deployment, Event, Lease, Pod, Secret } from '../kinds/index.ts'
import { isReady } from '../resource/readiness.ts'
import { testCluster } from '../testing/cluster.ts'
import { eventually } from '../testing/eventually.ts'
import { notesOperator } from './fixtures/operator.ts'
import { installObjects } from './install.ts'
import { renderInstall } from './render.ts'

const cluster = await testCluster()
const { client, kubectl } = cluster

async function install(operator, options = {}) {
  const folder = tempFolder(Object.fromEntries((await renderInstall(operator, options)).files))
  await kubectl(['apply', '-f', `${folder}/crds.yml`, '-f', `${folder}/operator.yml`])
  // kubectl fails, and does not wait, if it sees a CRD that has no conditions yet.
  await eventually(() => kubectl(['wait', '--for=condition=Established', '-f', `${folder}/crds.yml`]))
  await untilAuthorized(client, installObjects(operator, options))
  return { name: `${operator.name}-controller-manager`, namespace: options.namespace ?? `${operator.name}-system` }
}

test.for(['every namespace', 'one namespace'])(
  'the roles for %s suffice to lead, own, report and finalize',
  async (scope, { onTestFinished }) => {
    const { operator, Note } = notesOperator(unique('roles'))
    const [namespace, other] = await Promise.all([cluster.namespace(), cluster.namespace()])
    const namespaces = scope === 'one namespace' ? [namespace] : undefined
    const account = await install(operator, { watchNamespaces: namespaces })
    const kubeconfig = await cluster.kubeconfigFor(account)
    const failures = []
    const onReconcile = ({ result, message }) => result === 'error' && failures.push(message)
    const running = await operator.start({ kubeconfig, namespaces, leaderElect: true, logLevel: 'silent', onReconcile })
    onTestFinished(() => running.stop())

    const key = { name: 'first', namespace }
    await client.apply(Note, { metadata: key, spec: { text: 'Hello' } })
    await eventually(async () => isReady(await client.get(Note, key)))
    await eventually(async () => (await client.list(Event, { namespace })).some(({ reason }) => reason === 'Copied'))
    expect(await client.list(Lease, { namespace: account.namespace })).toHaveLength(1)
    await client.delete(Note, key)
    await eventually(async () => !(await client.find(Note, key)))

    expect(failures).toEqual([])
    await expect(running.client.list(Pod, { namespace })).rejects.toMatchObject({ code: 403 })
    const elsewhere = await running.client.list(ConfigMap, { namespace: other }).then(
      () => 200,
      ({ code }) => code,
    )
    expect(elsewhere).toBe(namespaces ? 403 : 200)
  },
)

// With a built-in parent, since for 30 seconds the server refuses anyone but an administrator this on a new kind.
test("its children may block their owner's deletion under OwnerReferencesPermissionEnforcement", async ({
  onTestFinished,
}) => {
  const copies = defineController(ConfigMap, {
    owns: [Secret],
    async reconcile({ metadata }, { apply }) {
      await apply(Secret, metadata.name, {})
    },
  })
  const operator = defineOperator({ name: unique('owners'), controllers: [copies] })
  const key = { name: 'first', namespace: await cluster.namespace() }
  const namespaces = [key.namespace]
  const objects = await applyObjects(client, installObjects(operator, { watchNamespaces: namespaces }))
  await untilAuthorized(client, objects)
  const kubeconfig = await cluster.kubeconfigFor(objects.find(({ kind }) => kind === 'ServiceAccount').metadata)
  const running = await operator.start({ kubeconfig, namespaces, logLevel: 'silent' })
  onTestFinished(() => running.stop())

  await client.apply(ConfigMap, { metadata: key })
  expect((await eventually(() => client.get(Secret, key))).metadata.ownerReferences).toMatchObject([
    { blockOwnerDeletion: true },
  ])
})

test('its pod is admitted in its restricted namespace, where an ordinary one is not', async () => {
  const key = await install(notesOperator(unique('restricted')).operator)
  await eventually(async () => isReady(await client.get(Deployment, key)))
  const ordinary = {
    metadata: { ...key, name: 'plain' },
    spec: { serviceAccountName: key.name, containers: [{ name: 'a', image: 'a' }] },
  }
  await expect(client.create(Pod, ordinary)).rejects.toThrow('violates PodSecurity "restricted')
})

test.for(['since', 'before'])('it applies over the Deployment of a kubebuilder operator from %s 4.4', async (age) => {
  const name = unique('takeover')
  const labels = { 'control-plane': 'controller-manager', ...(age === 'since' && { 'app.kubernetes.io/name': name }) }
  const deployment = ({ spec }) => void (spec.selector = { matchLabels: labels })
  const { operator } = notesOperator(name, age === 'before' ? { deployment } : {})
  const namespace = await cluster.namespace()
  const containers = [
    { name: 'kube-rbac-proxy', image: 'proxy' },
    { name: 'manager', image: 'go', command: ['/manager'] },
  ]
  const metadata = { name: `${operator.name}-controller-manager`, namespace }
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } }
  await kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec }))

  const after = (await client.get(Deployment, await install(operator, { namespace }))).spec.template.spec.containers
  expect(after.map(({ image, command }) => ({ image, command }))).toEqual([{ image: `${operator.name}:dev` }])
})
