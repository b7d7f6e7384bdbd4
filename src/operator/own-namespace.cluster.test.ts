import { expect, onTestFinished, test } from 'vitest'
import { applyObjects } from '../cluster/install.ts'
import { defineOperator } from '../index.ts'
import { Lease } from '../kinds/index.ts'
import { installObjects } from '../manifests/install.ts'
import { eventually, testCluster } from '../testing/index.ts'

test('an operator installed in default leads there, with the rights that it was given', async () => {
  const cluster = await testCluster()
  const operator = defineOperator({ name: 'in-default' })
  const rights = installObjects(operator, { namespace: 'default' }).filter(({ kind }) => kind.includes('Role'))
  await applyObjects(cluster.client, rights)
  const kubeconfig = await cluster.kubeconfigFor({ name: 'in-default-controller-manager', namespace: 'default' })
  const running = await operator.start({ kubeconfig, leaderElect: true, logLevel: 'silent' })
  onTestFinished(() => running.stop())
  const key = { namespace: 'default', name: 'in-default.setpoint.dev' }
  await eventually(async () => expect((await cluster.client.get(Lease, key)).spec.holderIdentity).toBeTruthy())
})
