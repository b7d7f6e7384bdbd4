import { join } from 'node:path'
import { Deployment, Lease, Namespace } from 'setpoint/kinds'
import { eventually, testCluster } from 'setpoint/testing'
import { expect, test } from 'vitest'
import { launch, PROJECT, setpoint, useOwnCluster } from './fixtures/processes.ts'

useOwnCluster()

test(
  'the built file runs under the ServiceAccount of install/, in restricted namespaces',
  { timeout: 300_000 },
  async () => {
    const cluster = await testCluster()
    const { client } = cluster
    const restricted = { 'pod-security.kubernetes.io/enforce': 'restricted' }
    const manager = { namespace: 'monocle-operator-system', name: 'monocle-operator-controller-manager' }
    await client.create(Namespace, { metadata: { name: manager.namespace, labels: restricted } })
    await Promise.all([setpoint('build'), cluster.kubectl(['apply', '-k', join(PROJECT, 'install')])])
    // kubectl fails, and does not wait, if it sees a CRD that has no conditions yet.
    await eventually(() =>
      cluster.kubectl(['wait', '--for=condition=Established', 'crd/monocles.monocle.monocle.change-metrics.io']),
    )

    const flags = ['--leader-elect', '--metrics-bind-address=0', '--health-probe-bind-address=0']
    const kubeconfig = `--kubeconfig=${await cluster.kubeconfigFor(manager)}`
    await using operator = launch(process.execPath, [join(PROJECT, 'dist', 'operator.mjs'), kubeconfig, ...flags])
    const namespace = await cluster.namespace(restricted)
    const kubectl = (...args: string[]) => cluster.kubectl(['-n', namespace, ...args])
    const wait = (condition: string) =>
      kubectl('wait', `--for=condition=${condition}`, '--timeout=100s', 'monocle/monocle-sample')
    await kubectl('apply', '-f', join(PROJECT, 'samples'))
    await wait('Ready')

    // The YAML parser is loaded only now.
    await kubectl('patch', 'configmap/monocle-sample-api', '-p', '{"data":{"config.yaml":"workspaces: [{name: A}]"}}')
    await wait('ConfigValid=False')
    await kubectl(
      'patch',
      'configmap/monocle-sample-api',
      '-p',
      '{"data":{"config.yaml":"workspaces: [{name: a, crawlers: []}]"}}',
    )
    await kubectl(
      'wait',
      '--for=jsonpath={.status.updateIdents.result}=Succeeded',
      '--timeout=100s',
      'monocle/monocle-sample',
    )

    expect(await client.find(Lease, { ...manager, name: '0a3d6799.monocle.change-metrics.io' })).toBeDefined()
    await eventually(async () => (await client.get(Deployment, manager)).status?.readyReplicas === 1)
    expect(operator.output()).not.toMatch(/forbidden|"level":"error"/)
  },
)
