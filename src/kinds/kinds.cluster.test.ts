import { expect, test } from 'vitest'
import { typeKey } from '../resource/kind.ts'
import { testCluster } from '../testing/cluster.ts'
import * as builtIn from './index.ts'

test('every stable kind that the server serves is built in, as the server describes it', async () => {
  const { client, kubectl } = await testCluster()
  const raw = async (path) => JSON.parse(await kubectl(['get', '--raw', path]))
  // Kubernetes' own groups are those that no CRD brought, and the server marks them as there from its start.
  const items = await client.list(builtIn.APIService, {
    labels: { 'kube-aggregator.kubernetes.io/automanaged': 'onstart' },
  })
  const stable = items.map(({ spec }) => spec).filter(({ version }) => /^v\d+$/.test(version))
  const apiVersions = stable.map(({ group, version }) => (group ? `${group}/${version}` : version))
  const known = new Map(Object.values(builtIn).map((kind) => [typeKey(kind), kind]))
  let compared = 0
  // autoscaling/v1 holds only an older form of a kind in autoscaling/v2.
  for (const apiVersion of [...apiVersions, 'apiregistration.k8s.io/v1'].filter((each) => each !== 'autoscaling/v1')) {
    const { resources } = await raw(`/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`)
    for (const { kind } of resources.filter(({ name }) => !name.includes('/'))) {
      expect(known.get(typeKey({ apiVersion, kind }))).toEqual(await client.discover(apiVersion, kind))
      compared++
    }
  }
  expect(compared).toBeGreaterThan(50)
})
