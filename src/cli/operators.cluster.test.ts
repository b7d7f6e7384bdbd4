import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { startCluster } from '../cluster/start.ts'
import { loadOperator } from '../project/load.ts'
import { OWN_ROOT } from '../project/project.ts'
import { attachCluster } from '../testing/cluster.ts'
import { succeed, tempFolder } from './fixtures/command.ts'

// A cluster of its own: with no operator behind them, these webhooks would refuse other tests' objects.
const own = await startCluster()
const cluster = await attachCluster(own.kubeconfig)
afterAll(() => Promise.all([cluster.client.close(), own.stop()]))

const env = { KUBECONFIG: own.kubeconfig, HOME: tempFolder() }
const helm = (...args) => succeed('helm', args, { env })

test.each(readdirSync(join(OWN_ROOT, 'operators')))(
  '%s installs with Helm, and with kubectl apply -k',
  async (folder) => {
    const install = join(OWN_ROOT, 'operators', folder, 'install')
    const { name } = await loadOperator(join(install, '..'))
    const rolledOut = (namespace) =>
      cluster.kubectl(['rollout', 'status', `deployment/${name}-controller-manager`, '-n', namespace, '--timeout=60s'])

    expect(await helm('lint', '--strict', join(install, 'chart'))).toContain('0 chart(s) failed')
    const namespace = await cluster.namespace({ 'pod-security.kubernetes.io/enforce': 'restricted' })
    const release = [name, join(install, 'chart'), '--namespace', namespace]
    await helm('install', ...release)
    await helm('upgrade', ...release, '--set', `replicas=2,watchNamespaces={${namespace}},metrics.secure=true`)
    expect(await rolledOut(namespace)).toContain('successfully rolled out')
    await helm('uninstall', name, '--namespace', namespace)
    await cluster.kubectl(['get', '-f', join(install, 'crds.yml')])

    await cluster.kubectl(['apply', '-k', install])
    expect(await rolledOut(`${name}-system`)).toContain('successfully rolled out')
  },
)
