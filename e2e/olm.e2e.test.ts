/** OLM bundles under Operator Framework's validators, and as pods that are set up as OLM would. OLM itself does not run. */
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { eventually, testCluster } from 'setpoint/testing'
import { afterAll, describe, expect, test } from 'vitest'
import { writeFiles } from '../dist/documents/files.js'
import { renderBundle } from '../dist/manifests/olm/bundle.js'
import { readSamples } from '../dist/project/samples.js'
import cronJobs from '../examples/cron-job/src/operator.ts'
import { Issue } from '../operators/issue-tracker/src/issue.ts'
import { ROOT, run } from './fixtures/commands.ts'
import { issuesOn } from './fixtures/issues.ts'
import { kinds, olmInstall, readBundle } from './fixtures/olm.ts'
import { buildImage, installed } from './fixtures/operators.ts'
import { patiently } from './fixtures/pods.ts'

const cluster = await testCluster()
const { client, kubectl } = cluster
const scratch = await mkdtemp(join(tmpdir(), 'setpoint-olm-'))
afterAll(() => rm(scratch, { recursive: true, force: true }))

const VALIDATOR = process.env.SETPOINT_E2E_BUNDLE_VALIDATOR
const NO_ICON = { level: 'Warning', message: expect.stringContaining('csv.Spec.Icon not specified') }
const findings = async (folder) => JSON.parse(await run(VALIDATOR, [folder]))
const committed = (operator) => join(ROOT, 'operators', operator, 'install/bundle')
const kindOf = ({ apiVersion, kind }) =>
  eventually(async () => (await client.discover(apiVersion, kind)) ?? null, patiently)
const examplesOf = async (folder) => JSON.parse((await readBundle(folder)).csv.metadata.annotations['alm-examples'])
const create = async (example, namespace) =>
  client.create(await kindOf(example), { ...example, metadata: { ...example.metadata, namespace } })

/** Neither of our operators converts, so the example stands in for those that do. */
const converting = join(scratch, 'cron-job')
const samples = (await readSamples(join(ROOT, 'examples/cron-job'))).map(({ object }) => object)
const { files } = await renderBundle(cronJobs, { version: '0.1.0', samples })
await writeFiles([...files].map(([path, content]) => ({ path: join(converting, path), content })))

/** Builds a project's two images, and gives a folder with what the bundle's image holds. */
async function unpacked(project, image) {
  await buildImage(project, image)
  const folder = join(scratch, image.split(':')[0])
  await mkdir(folder)
  await run('crane', ['export', '-', `${folder}.tar`], { input: join(ROOT, project, 'dist/bundle.tar') })
  await run('tar', ['--extract', `--file=${folder}.tar`], { cwd: folder })
  return folder
}

/** An operator in a namespace of its own that enforces the `restricted` level, as OpenShift's do. */
async function subscribed(name) {
  const namespace = await cluster.namespace({ 'pod-security.kubernetes.io/enforce': 'restricted' })
  const own = installed(cluster, name, namespace)
  const scenario = (title, body) =>
    test.sequential(title, async ({ onTestFailed }) => {
      onTestFailed(async () => console.error(await own.describe()))
      await body()
    })
  /** What a pod has logged about a missing right, or about the webhooks' setup. */
  const troubles = async ({ metadata }) =>
    (await kubectl(['logs', `--namespace=${namespace}`, metadata.name]))
      .split('\n')
      .filter((line) => /forbidden|"level":"(warn|error)".*(certificate|configuration)/i.test(line))
  return { namespace, scenario, troubles, ...own, ...olmInstall(cluster, namespace) }
}

/** What the API server calls must still be as OLM wrote it, or the two would overwrite each other. */
async function expectUntouched(stored) {
  const callers = stored.filter(({ kind }) => /Configuration$|^CustomResourceDefinition$/.test(kind))
  expect(callers.length).toBeGreaterThan(1)
  for (const { kind, metadata } of callers)
    expect((await client.get(kinds[kind], metadata)).metadata.generation).toBe(metadata.generation)
}

describe.concurrent("Operator Framework's validators", () => {
  test.for(['issue-tracker', 'monocle'])('miss only an icon in the bundle of %s', async (operator) => {
    expect(await findings(committed(operator))).toEqual([NO_ICON])
  })

  test('find no error in a bundle that converts', async () => {
    expect((await findings(converting)).filter(({ level }) => level !== 'Warning')).toEqual([])
  })

  test('do refuse a broken bundle', async () => {
    const broken = join(scratch, 'broken')
    await cp(converting, broken, { recursive: true })
    const path = join(broken, 'manifests/cron-job.clusterserviceversion.yaml')
    await writeFile(path, (await readFile(path, 'utf8')).replace('supported: false', 'supported: true'))
    expect(await findings(broken)).toContainEqual({
      level: 'Error',
      message: expect.stringContaining('only AllNamespaces'),
    })
  })

  test("OLM's own schema knows every field of each ClusterServiceVersion", async () => {
    const crd = `--filename=${join(dirname(VALIDATOR), 'csv-crd.yaml')}`
    await kubectl(['apply', '--server-side', crd])
    // kubectl fails, and does not wait, if it sees a CRD that has no conditions yet.
    await eventually(() => kubectl(['wait', '--for=condition=Established', '--timeout=2m', crd]))
    const namespace = await cluster.namespace()
    for (const folder of [committed('issue-tracker'), committed('monocle'), converting]) {
      const { csv } = await readBundle(folder)
      await kindOf(csv)
      const file = join(folder, `manifests/${csv.metadata.name.split('.')[0]}.clusterserviceversion.yaml`)
      const args = ['create', '--validate=strict', '--dry-run=server', `--namespace=${namespace}`, `--filename=${file}`]
      expect(await kubectl(args)).toContain(`${csv.metadata.name} created`)
    }
    await kubectl(['delete', crd])
  })
})

describe.concurrent('the issue tracker', async () => {
  const olm = await subscribed('issue-tracker')
  const [a, b, outside] = await Promise.all([1, 2, 3].map(() => cluster.namespace()))
  let bundle, ignored

  const { open, processed } = issuesOn(cluster)
  const admitting = (namespace) =>
    eventually(async () => {
      expect((await open(namespace, 'A trial', { dryRun: true })).metadata.labels).toEqual({ status: 'open' })
      await expect(open(namespace, ' ', { dryRun: true })).rejects.toThrow('Give the issue a title')
    }, patiently)

  olm.scenario("works in OLM's target namespaces and no other, and serves with OLM's certificate", async () => {
    bundle = await unpacked('operators/issue-tracker', 'issue-tracker:olm')
    expect(await findings(bundle)).toEqual([NO_ICON])
    const stored = await olm.install(bundle, [a, b])
    const [pod] = await olm.rolledOut()
    await admitting(a)
    ignored = await open(outside, 'Not in a target')
    for (const example of await examplesOf(bundle)) await processed(await create(example, a))
    await processed(await open(b, 'In the second target'))
    expect((await client.get(Issue, ignored.metadata)).metadata.resourceVersion).toBe(ignored.metadata.resourceVersion)
    expect((await olm.leader()).pod).toBe(pod.metadata.name)
    await expectUntouched(stored)
    const secrets = await client.list(kinds.Secret, { namespace: olm.namespace })
    expect(secrets.map(({ metadata }) => metadata.name)).toEqual(['issue-tracker-controller-manager-service-cert'])
    expect(await olm.troubles(pod)).toEqual([])
  })

  olm.scenario('follows OLM to all namespaces and to a new authority, with Leases only in its own', async () => {
    const stored = await olm.install(bundle, [])
    await olm.rolledOut()
    await admitting(outside)
    await processed(ignored)
    await expectUntouched(stored)
    const account = `--as=system:serviceaccount:${olm.namespace}:issue-tracker-controller-manager`
    await expect(kubectl(['get', 'leases', '--namespace=kube-system', account])).rejects.toThrow('forbidden')
    await olm.uninstall()
  })
})

describe.concurrent('the Monocle operator', async () => {
  const olm = await subscribed('monocle-operator')

  olm.scenario("reconciles its bundle's sample in a single other namespace", async () => {
    const [bundle, target] = [await unpacked('operators/monocle', 'monocle-operator:olm'), await cluster.namespace()]
    await olm.install(bundle, [target])
    const [pod] = await olm.rolledOut()
    const example = (await examplesOf(bundle)).find(({ kind }) => kind === 'Monocle')
    const { metadata } = await create(example, target)
    // Monocle's own images cannot be pulled here, so the sample gets its children and rightly stays unready.
    await eventually(async () => {
      const { status } = await client.get(await kindOf(example), metadata)
      expect(status.conditions.find(({ type }) => type === 'Ready')).toMatchObject({ observedGeneration: 1 })
      const [search] = await client.list(kinds.StatefulSet, { namespace: target })
      expect(search.metadata.ownerReferences[0].uid).toBe(metadata.uid)
    }, patiently)
    expect(await olm.troubles(pod)).toEqual([])
    await olm.uninstall()
  })
})

describe.concurrent('the CronJob example', async () => {
  const olm = await subscribed('cron-job')

  olm.scenario("converts through OLM's Service, and leaves the CRD's caBundle to OLM", async () => {
    await buildImage('examples/cron-job', 'cron-job:dev')
    const stored = await olm.install(converting, [])
    await olm.rolledOut()
    const [[example], namespace] = [await examplesOf(converting), await cluster.namespace()]
    example.spec.suspend = true
    const { metadata } = await eventually(() => create(example, namespace), patiently)
    const v2 = await kindOf({ ...example, apiVersion: 'batch.tutorial.kubebuilder.io/v2' })
    expect((await client.get(v2, metadata)).spec.schedule).toEqual({ minute: '*/5' })
    await expectUntouched(stored)
    await olm.uninstall()
  })
})
