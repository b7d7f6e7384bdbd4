import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, statSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { connect } from '../client/connect.ts'
import { serve } from '../client/fixtures/setup.ts'
import { ConfigMap, Deployment, Secret, Service } from '../kinds/index.ts'
import { defineKind } from '../resource/define-kind.ts'
import { crdOf } from '../schema/crd.ts'
import { attachCluster } from '../testing/cluster.ts'
import { eventually } from '../testing/eventually.ts'
import { workload } from '../testing/fixtures/workloads.ts'
import { installCrds } from './install.ts'
import { reservePort } from './port.ts'
import { startCluster } from './start.ts'

let cluster, admin
beforeAll(async () => {
  cluster = await startCluster()
  admin = await attachCluster(cluster.kubeconfig)
})
afterAll(async () => {
  await admin.client.close()
  await cluster.stop()
  expect(existsSync(cluster.folder)).toBe(false)
})

test('keeps its credentials to this user, and its Services on loopback', async () => {
  expect(statSync(cluster.folder).mode & 0o777).toBe(0o700)
  expect(statSync(cluster.kubeconfig).mode & 0o777).toBe(0o600)
  expect((await cluster.client.get(Service, { name: 'kubernetes' })).spec.clusterIP).toMatch(/^127\./)
})

test('enforces RBAC, and permissions on owner references', async () => {
  const client = await connect({ kubeconfig: await admin.kubeconfigFor({ name: 'app', namespace: 'default' }) })
  await expect(client.list(Secret)).rejects.toMatchObject({ code: 403 })
  await admin.kubectl(['create', 'role', 'app', '--verb=create,delete', '--resource=configmaps'])
  await admin.kubectl(['create', 'rolebinding', 'app', '--role=app', '--serviceaccount=default:app'])
  await eventually(() => client.create(ConfigMap, { metadata: { name: 'plain' } }))
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'x', uid: '1', blockOwnerDeletion: true }]
  await expect(client.create(ConfigMap, { metadata: { name: 'owned', ownerReferences } })).rejects.toThrow(
    /blockOwnerDeletion/,
  )
  await client.close()
})

test('collects the children of a kind installed a moment ago, without waiting for discovery', async () => {
  const { client } = cluster
  const Fresh = defineKind({ group: 'fresh.example.com', version: 'v1', kind: 'Fresh', spec: z.object({}) })
  await admin.installCrds(Fresh)
  const { apiVersion, kind, metadata } = await client.apply(Fresh, { metadata: { name: 'a' }, spec: {} })
  const ownerReferences = [{ apiVersion, kind, name: 'a', uid: metadata.uid }]
  await client.create(ConfigMap, { metadata: { name: 'child', ownerReferences } })
  await client.delete(Fresh, metadata, { propagation: 'Foreground' })
  await eventually(async () => !(await client.find(ConfigMap, { name: 'child' })), { timeout: '60s' })
  const log = join(cluster.folder, 'kube-controller-manager.log')
  await eventually(() => expect(readFileSync(log, 'utf8').match(/"Starting" version=/g)).toHaveLength(2))
})

test('installs a CRD again only if it has changed or gone since', async () => {
  const Again = defineKind({ group: 'again.example.com', version: 'v1', kind: 'Again', spec: z.object({}) })
  await admin.installCrds(Again)
  await admin.kubectl(['delete', 'crd', 'agains.again.example.com'])
  await admin.installCrds(Again)
  expect(await cluster.client.list(Again)).toEqual([])

  const verbs = []
  await installCrds(admin.client.intercept({ call: (call, next) => (verbs.push(call.verb), next(call)) }), [
    crdOf([Again]),
  ])
  expect(verbs).toEqual(['get'])
})

test('keeps its objects, its port and a working node through a restart of the API server', async () => {
  const { client } = cluster
  await client.create(ConfigMap, { metadata: { name: 'kept' } })
  await cluster.stopApiServer()
  await expect(admin.kubectl(['get', 'nodes'])).rejects.toThrow(/refused/)
  await expect(reservePort(Number(new URL(cluster.server).port))).rejects.toThrow(/in use/)
  await cluster.startApiServer()
  await eventually(() => client.get(ConfigMap, { name: 'kept' }))
  await client.apply(Deployment, workload('web'))
  await admin.kubectl(['wait', '--for=condition=Available', 'deployment/web', '--timeout=60s'])
  expect(await admin.kubectl(['get', 'nodes'])).toMatch(/simulated +Ready/)
})

test('a program that fails to start is named with its own words, and nothing is left', async () => {
  const error = await startCluster({ apiServerFlags: ['--no-such-flag'] }).catch((error) => error)
  expect(error).toMatchObject({ name: 'ConfigError' })
  expect(error.message).toMatch(/kube-apiserver .* stopped: exit code 1.*unknown flag: --no-such-flag/s)
  const children = execFileSync('ps', ['-A', '-ww', '-o', 'ppid=,args='], { encoding: 'utf8' }).split('\n')
  expect(children.filter((line) => parseInt(line) === process.pid && line.includes('setpoint-cluster-'))).toHaveLength(
    1,
  )
})

test('refuses a port that is taken', async () => {
  const port = await serve(createServer())
  await expect(startCluster({ port })).rejects.toThrow(/in use.*Choose another port/)
})

test('tests refuse a kubeconfig that is not a local cluster’s', async () => {
  await expect(attachCluster(join(cluster.folder, 'ca.crt'))).rejects.toThrow(/not the kubeconfig of a running local/)
})
