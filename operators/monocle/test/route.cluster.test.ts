import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { CustomResourceDefinition, Pod } from 'setpoint/kinds'
import type { TestOperator } from 'setpoint/testing'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { Monocle } from '../src/monocle.ts'
import { Route } from '../src/route.ts'
import { goInstall } from './fixtures/go-install.ts'
import { useOwnCluster } from './fixtures/processes.ts'
import { eventsOf, installed, reaches } from './fixtures/scene.ts'

useOwnCluster()

const CRD = 'routes.route.openshift.io'
const corpus = process.env.SETPOINT_CRD_CORPUS
const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
const minimal = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: CRD },
  spec: {
    group: 'route.openshift.io',
    names: { kind: 'Route', plural: 'routes' },
    scope: 'Namespaced',
    versions: [{ name: 'v1', served: true, storage: true, schema }],
  },
}

async function usersOf(t: TestOperator, instance: string) {
  const pods = await t.client.list(Pod, { namespace: t.namespace, labels: { 'app.kubernetes.io/instance': instance } })
  return pods.map(({ spec }) => [spec?.securityContext?.runAsUser, spec?.securityContext?.fsGroup])
}

async function followRoutes(crd: object) {
  await using t = await installed({ route: { host: 'a.example.com', labels: { shard: 'public' } } })
  expect((await reaches(t, 'Exposed', 'RouteNotServed')).message).toContain('spec.ingress')
  await t.settled()
  expect(await eventsOf(t)).toContainEqual(expect.stringMatching(/^Warning RouteNotServed/))

  await t.cluster.installCrds(crd)
  expect(await t.waitFor(Route, 'm-api-route')).toMatchObject({
    metadata: { labels: { shard: 'public' } },
    spec: {
      host: 'a.example.com',
      path: '/',
      to: { kind: 'Service', name: 'm-api' },
      port: { targetPort: 8080 },
      tls: { termination: 'edge', insecureEdgeTerminationPolicy: 'Redirect' },
    },
  })
  expect((await reaches(t, 'Exposed', 'Exposed')).message).toContain('https://a.example.com')

  await t.apply(Monocle, 'm', { spec: { route: { host: 'b.example.com' } } })
  const edited = await t.waitFor(Route, 'm-api-route', ({ spec }) => spec.host === 'b.example.com')
  expect(edited.metadata.labels).not.toHaveProperty('shard')
  await t.delete(Route, 'm-api-route')
  await t.waitFor(Route, 'm-api-route')

  // This one is first seen on what looks like OpenShift, which also fills in the host.
  await t.apply(Monocle, 'new', { spec: { route: {} } })
  await t.waitFor(Route, 'new-api-route')
  await t.patch(Route, 'new-api-route', { spec: { host: 'assigned.example.com' } })
  await t.settled()
  expect((await t.get(Monocle, 'new')).status?.url).toBe('https://assigned.example.com')
  expect(await usersOf(t, 'new')).toEqual(Array(3).fill([undefined, undefined]))
  expect(await usersOf(t, 'm')).toEqual(Array(3).fill([1000, 1000]))

  await t.stop()
  await goInstall(t, { name: 'old', spec: { route: { host: 'old.example.com' } } })
  const { uid } = (await t.get(Route, 'old-api-route')).metadata
  await t.start()
  await reaches(t, 'Ready', 'Running', 'old')
  expect(await t.get(Route, 'old-api-route')).toMatchObject({ metadata: { uid }, spec: { host: 'old.example.com' } })
  await t.settled()
  t.clear()
  await t.restart()
  await t.settled()
  expect(t.proxy.writes).toEqual([])

  await t.apply(Monocle, 'new', { spec: { openShift: false } })
  await t.gone(Route, 'new-api-route')
  await t.settled()
  expect(await usersOf(t, 'new')).toEqual(Array(3).fill([1000, 1000]))

  await t.delete(CustomResourceDefinition, CRD)
  await t.gone(CustomResourceDefinition, CRD)
  await reaches(t, 'Exposed', 'RouteNotServed')
  await t.ready(Monocle, 'm')
}

test('a Route comes and goes with its API and with the spec', { timeout: 300_000 }, () => followRoutes(minimal))

test.skipIf(!corpus)("the same holds for OpenShift's own CRD", { timeout: 300_000 }, () =>
  followRoutes(parse(readFileSync(join(corpus!, 'crds', 'openshift-route.yaml'), 'utf8'))),
)
