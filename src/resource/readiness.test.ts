import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import * as builtIn from '../kinds/index.ts'
import { defineKind } from './define-kind.ts'
import { externalKind } from './kind.ts'
import { isReady, readyWhen } from './readiness.ts'

const external = (kind, hasStatus) =>
  externalKind({
    group: 'gateway.networking.k8s.io',
    version: 'v1',
    kind,
    plural: 'any',
    scope: 'Namespaced',
    hasStatus,
  })
const of = ({ apiVersion, kind }, status, spec) => ({ apiVersion, kind, metadata: { generation: 2 }, spec, status })
const says = (type, status, observedGeneration) => ({ conditions: [{ type, status, observedGeneration }] })
const Cert = external('Cert', true)

test.each([
  [false, undefined],
  [false, null],
  [false, {}],
  [false, { atProvider: {}, ingress: null, conditions: [] }],
  [false, { observedGeneration: -1 }],
  [false, { phase: 'Pending' }],
  [false, says('Issuing', 'True')],
  [false, says('Ready', 'True', 1)],
  [false, says('Ready', 'Unknown', 2)],
  [false, says('Available', 'False', 2)],
  [false, says('Programmed', 'Unknown')],
  [false, { observedGeneration: 1, ...says('Ready', 'True') }],
  [false, { observedGeneration: 2, ...says('Reconciling', 'True') }],
  [false, { ready: false }],
  [false, { state: 'Failed' }],
  [false, { ready: true, phase: 'Upgrading' }],
  [false, { observedGeneration: 2, health: 'red' }],
  [false, { observedGeneration: 2, ...says('Failed', 'True') }],
  [false, { phase: 'Running', ...says('Degraded', 'True') }],
  [false, { phase: 'Running', ...says('Synced', 'False', 1) }],
  [false, { ingress: [{ host: 'a.example.com' }] }],
  [false, { parents: [says('Accepted', 'True', 1)] }],
  [false, { parents: [says('Accepted', 'True', 2), says('Accepted', 'False', 2)] }],
  [true, { ready: true }],
  [true, { state: 'Ready', ...says('Failed', 'False') }],
  [true, { parents: [says('Accepted', 'True', 2)] }],
  [true, says('Ready', 'True')],
  [true, says('Ready', 'True', 2)],
  [true, says('Available', 'True', 2)],
  [true, { observedGeneration: 2 }],
  [true, { phase: 'Running' }],
  [true, { ingress: [{ host: 'a.example.com', ...says('Admitted', 'True') }] }],
])('is %s for a custom object with the status %j', (ready, status) => {
  expect(isReady(of(Cert, status))).toBe(ready)
})

test.each([
  ['Pod', says('Ready', 'True', 1), says('Ready', 'True', 2)],
  ['PersistentVolume', { phase: 'Failed' }, { phase: 'Bound' }],
  ['Namespace', { phase: 'Terminating' }, { phase: 'Active' }],
  [
    'PersistentVolumeClaim',
    { phase: 'Bound', capacity: { storage: '1Gi' } },
    { phase: 'Bound', capacity: { storage: '10G' } },
  ],
])('a %s with the status %j is not ready yet', (kind, waiting, done) => {
  const spec = { resources: { requests: { storage: '9Gi' } } }
  expect([waiting, done].map((status) => isReady(of({ apiVersion: 'v1', kind }, status, spec)))).toEqual([false, true])
})

test('waits for a status only where one is to come', () => {
  const own = (kind, status) => defineKind({ group: 'example.com', version: 'v1', kind, spec: z.object({}), status })
  const { ConfigMap, CronJob, Ingress, NetworkPolicy, Role } = builtIn
  for (const kind of [external('Monitor', false), own('Data'), ConfigMap, CronJob, Ingress, NetworkPolicy, Role])
    expect([isReady(of(kind)), isReady(of(kind, null))], kind.kind).toEqual([true, true])
  for (const kind of [own('Work', z.object({ url: z.string() })), { apiVersion: 'other.io/v1', kind: 'Undeclared' }])
    expect(isReady(of(kind)), kind.kind).toBe(false)
})

test.each([builtIn.Deployment, builtIn.StatefulSet, builtIn.ReplicaSet, builtIn.DaemonSet])(
  'believes a $kind that reports trouble',
  (kind) => {
    const counts = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 }
    const verdicts = [says('Available', 'True'), says('Available', 'False'), says('ReplicaFailure', 'True')]
    expect(verdicts.map((each) => isReady(of(kind, { ...counts, ...each })))).toEqual([true, false, false])
  },
)

test("uses a kind's own function, but never for an outdated status", () => {
  const Search = readyWhen(external('Search', true), ({ status }, byDefault) => byDefault && status.health === 'green')
  const green = { phase: 'Ready', health: 'green' }
  const statuses = [null, { ...green, health: 'red' }, green, { ...green, observedGeneration: 1 }]
  expect(statuses.map((status) => isReady(of(Search, status)))).toEqual([false, false, true, false])
})

test('answers whatever status holds', () => {
  const value = fc.jsonValue({ maxDepth: 2 })
  const status = fc.oneof(value, fc.record({ conditions: value, phase: value, loadBalancer: value }))
  const kind = fc.constantFrom(Cert, builtIn.Deployment, builtIn.Service, builtIn.Pod)
  fc.assert(
    fc.property(kind, status, (each, given) => typeof isReady(of(each, given, null)) === 'boolean'),
    { seed: 1, numRuns: 300 },
  )
})

test.each([
  ['Issued', builtIn.PodCertificateRequest],
  ['Succeeded', builtIn.StorageVersionMigration],
])('a request to Kubernetes is ready only once it is %s', (type, kind) => {
  const statuses = [undefined, says('Failed', 'True'), says(type, 'True')]
  expect(statuses.map((status) => isReady(of(kind, status)))).toEqual([false, false, true])
})
