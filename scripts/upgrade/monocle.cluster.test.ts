/** The Monocle operator of an earlier commit really runs, and today's takes over its instances. */
import { ConfigMap, Job, PersistentVolumeClaim, Secret, Service } from 'setpoint/kinds'
import { eventually, testCluster } from 'setpoint/testing'
import { expect, test } from 'vitest'
import { Monocle } from '../../operators/monocle/src/monocle.ts'
import { useOwnCluster } from '../../operators/monocle/test/fixtures/processes.ts'
import { AUTH, OIDC_SECRET, reaches, start, workspace } from '../../operators/monocle/test/fixtures/scene.ts'
import { serverIsAtLeast } from '../../src/testing/fixtures/server-version.ts'
import { loadCommit } from './fixtures/release.ts'

const ENTRY = `
  export { default as operator } from './operators/monocle/src/operator.ts'
  export { crdsOf } from './src/manifests/crds.ts'`

/** Specs that the earlier CRD accepted and today's refuses, with what is then said of each. */
const REFUSED = {
  TlsNotSupported: { elasticsearch: { url: 'https://search:9200' } },
  UnsupportedElasticsearch: { elasticsearch: { image: 'elasticsearch:8.15.0' } },
  HeapAboveLimit: { elasticsearch: { heap: '2g', resources: { limits: { memory: '1Gi' } } } },
  StorageTooSmall: { storageSize: '20' },
}

// The earlier CRD would reach every other Monocle test.
useOwnCluster()

test('upgrades Monocle instances of aa5957b in place', { timeout: 900_000 }, async () => {
  const [earlier, cluster] = await Promise.all([loadCommit('aa5957b', ENTRY), testCluster()])
  const { client, kubeconfig } = cluster
  const namespace = await cluster.namespace()
  const key = (name) => ({ name, namespace })
  const kubectl = (args, input?) => cluster.kubectl(['-n', namespace, ...args.split(' ')], input)
  await cluster.installCrds(...earlier.crdsOf(earlier.operator))
  await client.create(Monocle, { metadata: key('m'), spec: { image: 'monocle:1.10.0', storageSize: '2Gi' } })
  const running = await earlier.operator.start({ kubeconfig, logLevel: 'silent' })
  try {
    await kubectl('wait --for=condition=Ready --timeout=200s monocle/m')
    await client.patch(Secret, key('m-api'), { stringData: { GITHUB_TOKEN: 'ghp_mine', [OIDC_SECRET]: 'swordfish' } })
    await client.patch(ConfigMap, key('m-api'), { data: { 'config.yaml': workspace('team') + AUTH } })
    await kubectl('wait --for=jsonpath={.status.updateIdents.result}=Succeeded --timeout=200s monocle/m')
    await kubectl('wait --for=condition=Ready --timeout=200s monocle/m')
  } finally {
    await running.stop()
  }
  for (const [reason, spec] of Object.entries(REFUSED)) {
    await client.create(Monocle, { metadata: key(reason.toLowerCase()), spec })
    await kubectl(
      `patch monocle/${reason.toLowerCase()} --subresource=status --type=merge -p {"status":{"openShift":false}}`,
    )
  }
  const backup = await kubectl('get -o yaml monocle/m secret/m-api configmap/m-api')
  const content = async (kind, name) => {
    const { metadata, data, spec } = await client.get(kind, key(name))
    return [metadata.uid, data ?? spec.volumeName ?? spec.clusterIP]
  }
  const data = () =>
    Promise.all([
      content(Secret, 'm-api'),
      content(ConfigMap, 'm-api'),
      content(PersistentVolumeClaim, 'm-elastic-data-volume-m-elastic-0'),
    ])
  const before = {
    data: await data(),
    service: await content(Service, 'm-api'),
    ...(await client.get(Monocle, key('m'))),
  }

  await using t = await start({ namespace, namespaceLabels: undefined, timeout: '200s' })
  for (const [reason, spec] of Object.entries(REFUSED)) {
    const name = reason.toLowerCase()
    await eventually(() =>
      expect(client.create(Monocle, { metadata: key('new'), spec }, { dryRun: true })).rejects.toThrow('spec.'),
    )
    await t.patch(Monocle, name, { spec: { suspend: true, elasticsearch: { nodeSelector: { disk: 'ssd' } } } })
    // An older server checks the rules inside `spec` on a write of status too, so only an Event names the cause.
    if (reason === 'HeapAboveLimit' || (await serverIsAtLeast('1.33'))) await reaches(t, 'SpecValid', reason, name)
    await t.delete(Monocle, name)
    await t.gone(Monocle, name)
  }
  await t.settled()
  const { status, metadata } = await t.ready(Monocle, 'm')
  const { images, dataVersions, updateIdents } = before.status
  expect(status).toMatchObject({ images, dataVersions, updateIdents })
  expect(metadata.annotations).toHaveProperty(['monocle.change-metrics.io/installed'])
  expect([await data(), await content(Service, 'm-api')]).toEqual([before.data, before.service])
  expect(await t.list(Job)).toHaveLength(1)

  await t.delete(Monocle, 'm')
  await t.gone(Service, 'm-api')
  await t.settled()
  expect(await data()).toEqual(before.data)

  // In a backup from before the upgrade they name their old owner, and are collected. Defaults must not hide that.
  await kubectl('delete secret/m-api configmap/m-api')
  await kubectl('apply -f -', backup)
  await reaches(t, 'Stalled', 'ConfigMissing')
})
