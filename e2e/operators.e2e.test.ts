/** Our operators as pods. The operators run side by side, and the tests of one follow each other. */
import { spawn } from 'node:child_process'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { Job, Pod, StatefulSet } from 'setpoint/kinds'
import { eventually, testCluster } from 'setpoint/testing'
import { describe, expect, test } from 'vitest'
import { Issue } from '../operators/issue-tracker/src/issue.ts'
import { ROOT } from './fixtures/commands.ts'
import { issuesOn } from './fixtures/issues.ts'
import { buildImage, helm, installed, signalOperator } from './fixtures/operators.ts'
import { IMAGE, patiently } from './fixtures/pods.ts'

const cluster = await testCluster()
const { client, kubectl } = cluster

/** A test that prints an install's pods, Events and logs if it fails. */
const scenario = (name, install, body) =>
  test.sequential(name, async ({ onTestFailed }) => {
    onTestFailed(async () => console.error(await install.describe()))
    await body()
  })
const manifests = (project) =>
  ['crds.yml', 'operator.yml'].map((file) => `--filename=${join(ROOT, project, 'install', file)}`)
const restartsOf = (pod) => pod.status.containerStatuses[0].restartCount
const conditionOf = (object, type) => object.status?.conditions?.find((each) => each.type === type)
const kindOf = (apiVersion, kind) =>
  eventually(async () => (await client.discover(apiVersion, kind)) ?? null, patiently)

describe.concurrent('the issue tracker', () => {
  const project = 'operators/issue-tracker'
  const own = installed(cluster, 'issue-tracker')
  const inDefault = installed(cluster, 'issue-tracker', 'default')
  const release = ['issue-tracker', `${project}/install/chart`, '--namespace=default']
  let namespace

  const { open, processed } = issuesOn(cluster)
  // The API server learns of a ready pod a moment after we do.
  const admitting = () => eventually(() => open(namespace, 'A trial', { dryRun: true }), patiently)

  scenario("runs from its manifests, with its pod's credentials and Lease", own, async () => {
    namespace = await cluster.namespace()
    await buildImage(project, 'issue-tracker:dev')
    await kubectl(['apply', '--server-side', ...manifests(project)])
    const [pod] = await own.rolledOut()
    await admitting()
    await processed(await open(namespace, 'The first'))
    expect((await own.leader()).pod).toBe(pod.metadata.name)
    expect(restartsOf(pod)).toBe(0)
  })

  scenario('is not root, and cannot write to its root file system', own, async () => {
    const [{ metadata }] = await own.pods()
    const exec = (...command) => kubectl(['exec', `--namespace=${metadata.namespace}`, metadata.name, '--', ...command])
    expect(await exec('cat', '/proc/1/status')).toMatch(/^Uid:\t65532\t/m)
    await expect(exec('touch', '/tmp/file')).rejects.toThrow('Read-only file system')
  })

  scenario('mutates and validates through its Service', own, async () => {
    expect((await open(namespace, 'Labelled')).metadata.labels).toEqual({ status: 'open' })
    await expect(open(namespace, ' ')).rejects.toThrow('Give the issue a title')
  })

  scenario('installs from its chart into default with two replicas, and keeps its Lease there', inDefault, async () => {
    await kubectl(['delete', `--filename=${join(ROOT, project, 'install/operator.yml')}`, '--wait=false'])
    await eventually(async () => (await own.pods()).length === 0, patiently)
    const values = ['--set=replicas=2', '--set=extraArgs={--inspector-bind-address=:8082}', '--set=crds.install=false']
    await helm(cluster, 'install', ...release, ...values)
    const pods = await inDefault.rolledOut()
    await admitting()
    await processed(await open(namespace, 'After the move'))
    expect(pods.map(({ metadata }) => metadata.name)).toContain((await inDefault.leader()).pod)
    expect(pods.map(restartsOf)).toEqual([0, 0])
  })

  scenario('fails no admission during a rolling upgrade', inDefault, async () => {
    await buildImage(project, 'issue-tracker:next')
    const answers = []
    let upgrading = true
    const writer = async () => {
      for (; upgrading; await sleep(50))
        answers.push(
          await open(namespace, 'During', { dryRun: true }).then(({ metadata }) => metadata.labels?.status, String),
        )
    }
    const writers = [writer(), writer()]
    try {
      await helm(cluster, 'upgrade', ...release, '--reuse-values', '--set=image.tag=next')
      const pods = await inDefault.rolledOut()
      expect(pods.map(({ spec }) => spec.containers[0].image)).toEqual(['issue-tracker:next', 'issue-tracker:next'])
    } finally {
      upgrading = false
      await Promise.all(writers)
    }
    expect(answers.filter((answer) => answer !== 'open')).toEqual([])
    expect(answers.length).toBeGreaterThan(20)
    await processed(await open(namespace, 'After the upgrade'))
  })

  scenario('shows the inspector through a port-forward, and not to the network', inDefault, async () => {
    const issue = await open(namespace, 'Inspected')
    await processed(issue)
    const { pod } = await inDefault.leader()
    const args = [`--kubeconfig=${cluster.kubeconfig}`, 'port-forward', '--namespace=default', pod, ':8082']
    const forward = spawn('kubectl', args, { stdio: ['ignore', 'pipe', 'inherit'] })
    try {
      const { value: line } = await createInterface(forward.stdout)[Symbol.asyncIterator]().next()
      const url = `http://${/127\.0\.0\.1:\d+/.exec(line)[0]}`
      expect(await (await fetch(url)).text()).toMatch(/<!doctype html>/i)
      expect(await (await fetch(`${url}/api/objects`)).text()).toContain(issue.metadata.name)
    } finally {
      forward.kill()
    }
    const { podIP } = (await client.get(Pod, { name: pod, namespace: 'default' })).status
    expect((await fetch(`http://${podIP}:8081/readyz`)).status).toBe(200)
    await expect(fetch(`http://${podIP}:8082`)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } })
  })

  scenario('goes on working after its leader is killed', inDefault, async () => {
    const killed = await inDefault.leader()
    await signalOperator(killed.pod, 'KILL')
    // The Service names the dead process until the kubelet reports its end.
    await processed(await eventually(() => open(namespace, 'After the kill'), patiently))
    expect((await inDefault.leader()).identity).not.toBe(killed.identity)
    await eventually(async () => {
      const [container] = (await client.get(Pod, { name: killed.pod, namespace: 'default' })).status.containerStatuses
      expect(container).toMatchObject({ ready: true, restartCount: 1 })
    }, patiently)
  })

  scenario('uninstalls, and leaves default and the issues', inDefault, async () => {
    const before = await client.list(Issue, { namespace })
    await helm(cluster, 'uninstall', 'issue-tracker', '--namespace=default')
    await eventually(async () => (await inDefault.pods()).length === 0, patiently)
    expect(await kubectl(['get', 'namespace', 'default', '--output=jsonpath={.status.phase}'])).toBe('Active')
    const left = await client.list(Issue, { namespace })
    expect(left).toHaveLength(before.length)
    for (const { metadata } of left) await client.patch(Issue, metadata, { metadata: { finalizers: null } })
    await kubectl(['delete', `--filename=${join(ROOT, project, 'install/crds.yml')}`])
  })
})

describe.concurrent('the Monocle operator', () => {
  const project = 'operators/monocle'
  const own = installed(cluster, 'monocle-operator')
  const charted = installed(cluster, 'monocle-operator', 'monocles')

  /** Monocle's own images cannot be pulled here, so the sample gets its children and rightly stays unready. */
  async function reconcilesTheSample(namespace) {
    await kubectl(['apply', `--namespace=${namespace}`, `--filename=${join(ROOT, project, 'samples/monocle.yaml')}`])
    const Monocle = await kindOf('monocle.monocle.change-metrics.io/v1alpha1', 'Monocle')
    await eventually(async () => {
      const monocle = await client.get(Monocle, { name: 'monocle-sample', namespace })
      expect(conditionOf(monocle, 'Ready')).toMatchObject({ status: 'False', observedGeneration: 1 })
      const [search] = await client.list(StatefulSet, { namespace })
      expect(search.metadata.ownerReferences[0].uid).toBe(monocle.metadata.uid)
    }, patiently)
    await kubectl(['delete', `--namespace=${namespace}`, 'monocle', 'monocle-sample', '--timeout=3m'])
  }

  scenario('runs from its manifests', own, async () => {
    await buildImage(project, 'monocle-operator:dev')
    await kubectl(['apply', '--server-side', ...manifests(project)])
    const [pod] = await own.rolledOut()
    await reconcilesTheSample(await cluster.namespace())
    expect(restartsOf(pod)).toBe(0)
  })

  scenario('is marked unready when it hangs, and then restarted, by its probes', own, async () => {
    const [{ metadata }] = await own.pods()
    const container = async () => (await client.get(Pod, metadata)).status.containerStatuses[0]
    await signalOperator(metadata.name, 'STOP')
    await eventually(async () => expect(await container()).toMatchObject({ ready: false, restartCount: 0 }), patiently)
    await eventually(async () => expect(await container()).toMatchObject({ ready: true, restartCount: 1 }), patiently)
    expect(await kubectl(['events', `--namespace=${metadata.namespace}`])).toContain('failed liveness probe')
  })

  scenario('runs from its chart, with rights in one namespace', charted, async () => {
    await kubectl(['delete', `--filename=${join(ROOT, project, 'install/operator.yml')}`, '--wait=false'])
    await eventually(async () => (await own.pods()).length === 0, patiently)
    const values = ['--set=watchNamespaces={monocles}', '--set=crds.install=false']
    await helm(
      cluster,
      'install',
      'monocle',
      `${project}/install/chart`,
      '--namespace=monocles',
      '--create-namespace',
      ...values,
    )
    await charted.rolledOut()
    await reconcilesTheSample('monocles')
    await helm(cluster, 'uninstall', 'monocle', '--namespace=monocles')
    await eventually(async () => (await charted.pods()).length === 0, patiently)
    await kubectl(['delete', `--filename=${join(ROOT, project, 'install/crds.yml')}`, '--wait=false'])
  })
})

describe.concurrent('the CronJob example', () => {
  const project = 'examples/cron-job'
  const own = installed(cluster, 'cron-job')

  scenario('converts through its Service, and runs a Job to its end', own, async () => {
    await buildImage(project, 'cron-job:dev')
    await kubectl(['apply', '--server-side', ...manifests(project)])
    await own.rolledOut()
    const [v1, v2] = await Promise.all(
      ['v1', 'v2'].map((version) => kindOf(`batch.tutorial.kubebuilder.io/${version}`, 'CronJob')),
    )
    const metadata = { name: 'greeting', namespace: await cluster.namespace() }
    const containers = [{ name: 'greet', image: IMAGE, command: ['echo', 'hello'] }]
    const spec = {
      schedule: '*/1 * * * *',
      jobTemplate: { spec: { template: { spec: { restartPolicy: 'Never', containers } } } },
    }
    await eventually(() => client.apply(v1, { metadata, spec }), patiently)
    await eventually(
      async () => expect((await client.get(v2, metadata)).spec.schedule).toEqual({ minute: '*/1' }),
      patiently,
    )
    const { namespace } = metadata
    const job = await eventually(
      async () => (await client.list(Job, { namespace })).find(({ status }) => status?.succeeded) ?? null,
      patiently,
    )
    expect(await kubectl(['logs', `--namespace=${namespace}`, `job/${job.metadata.name}`])).toBe('hello\n')
    await client.delete(v1, metadata)
    await kubectl(['delete', `--filename=${join(ROOT, project, 'install/operator.yml')}`, '--wait=false'])
    await kubectl(['delete', `--filename=${join(ROOT, project, 'install/crds.yml')}`, '--wait=false'])
  })
})
