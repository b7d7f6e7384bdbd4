import { expect, test } from 'vitest'
import { ConfigMap, Deployment } from '../../kinds/index.ts'
import { reportLine } from './report-line.ts'

const site = { kind: { kind: 'Site' }, namespace: 'team', name: 'blog' }
const child = { kind: Deployment, namespace: 'team', name: 'web' }
const base = { controller: 'site', object: site, handler: 'reconcile', startedAt: 0, duration: 12.4, result: 'success' }
const line = (report) => reportLine({ ...base, triggers: [{ cause: 'start' }], writes: [], ...report }).slice(10)

test('says which object, why, what was written and how long it took', () => {
  const status = { ...site, verb: 'patch', subresource: 'status' }
  expect(
    line({
      triggers: [
        { cause: 'changed', fields: ['spec.replicas'] },
        { cause: 'changed', object: child, fields: ['status.replicas', 'status.readyReplicas'] },
      ],
      writes: [
        { ...child, verb: 'apply', before: {}, reverted: 'kubectl-edit' },
        { ...child, kind: ConfigMap, verb: 'apply' },
        { ...status, error: 'conflict' },
        { ...status, after: { status: { conditions: [{ type: 'Ready', status: 'True' }] } } },
      ],
    }),
  ).toBe(
    'Site team/blog  [spec.replicas changed, Deployment web status changed]  ' +
      'repaired Deployment web (changed by kubectl-edit), created ConfigMap web, status (Ready)  12ms',
  )
})

test('names the controller whose status write woke this one', () => {
  expect(line({ triggers: [{ cause: 'changed', by: 'audit', fields: ['status.audited'] }] })).toContain(
    '[status changed by controller audit]',
  )
})

test('names the namespace of an object in another one', () => {
  const far = { ...child, namespace: 'other' }
  expect(line({ triggers: [{ cause: 'deleted', object: far }], writes: [{ ...far, verb: 'apply' }] })).toBe(
    'Site team/blog  [Deployment other/web deleted]  created Deployment other/web  12ms',
  )
})

test('a failure stays on one line, with the next try', () => {
  expect(line({ controller: 'audit', handler: 'add', result: 'error', message: 'no\n\x1b[2Jluck', nextIn: 1600 })).toBe(
    'Site team/blog (audit add)  [operator started]  no writes  12ms  failed: no [2Jluck; again in 1.6s',
  )
})
