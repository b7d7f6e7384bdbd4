import { expect, test } from 'vitest'
import { launch } from '../cli/fixtures/command.ts'
import { findBinaries } from '../cluster/binaries.ts'
import { minorOf, releaseOf } from '../cluster/version.ts'
import { testCluster } from './cluster.ts'

test('tests that ask for a version share a cluster of it, whatever the environment names', async () => {
  const minor = minorOf(await releaseOf((await findBinaries()).apiServer))
  // The host of such a cluster is compiled code, and ends with the process that asked for it.
  const program = `
    import { testCluster } from 'setpoint/testing'
    const clusters = await Promise.all(['${minor}', 'v${minor}'].map((kubernetesVersion) => testCluster({ kubernetesVersion })))
    const { major, minor } = JSON.parse(await clusters[0].kubectl(['get', '--raw', '/version']))
    console.log(major + '.' + minor, new Set(clusters.map(({ kubeconfig }) => kubeconfig)).size)
    process.exit()`
  const env = { SETPOINT_KUBERNETES_VERSION: '1.99', SETPOINT_TEST_KUBECONFIG: 'never-read', SETPOINT_OFFLINE: '1' }
  const { all } = await launch(process.execPath, ['--input-type=module', '--eval', program], { env }).done
  expect(all).toBe(`${minor} 1\n`)
})

test('a version that was written as a number is refused', async () => {
  await expect(testCluster({ kubernetesVersion: 1.3 })).rejects.toThrow('Cannot use "1.3" as the Kubernetes version')
})
