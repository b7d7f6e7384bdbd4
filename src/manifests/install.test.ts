import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { countObjects, defineController, defineOperator, defineValidator, defineWatcher, optional } from '../index.ts'
import { ConfigMap, Deployment, Namespace, Node, Pod, Secret, Service } from '../kinds/index.ts'
import { crdsOf } from './crds.ts'
import { noteKind, notesOperator } from './fixtures/operator.ts'
import { installObjects } from './install.ts'
import { renderInstall } from './render.ts'
import { ALL_VERBS, grant, managerRules, toRules } from './rules.ts'

const Note = noteKind('notes')
const reconcile = () => {}
const verbsByResource = (rules) =>
  Object.fromEntries(rules.flatMap(({ resources, verbs }) => resources.map((resource) => [resource, verbs.join(' ')])))
const allowed = (options) => verbsByResource(managerRules(defineOperator({ name: 'notes', ...options })))
const names = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`)

describe('the manager role', () => {
  test('lets a controller with no children change only status', () => {
    expect(allowed({ controllers: [defineController(Note, { reconcile })] })).toEqual({
      notes: 'get list watch',
      'notes/status': 'patch',
      events: 'create patch',
    })
  })

  test('gives each declaration its verbs, and no more', () => {
    const writes = [{ kind: Deployment, verbs: ['patch'], subresources: ['scale'] }]
    expect(
      allowed({
        controllers: [defineController(Note, { owns: [Service], reads: [Secret], watches: [Node], writes, reconcile })],
        watchers: [defineWatcher(ConfigMap, {})],
        webhooks: [defineValidator(Note, { reads: [Namespace], validate() {} })],
        metrics: [countObjects(Pod, { name: 'pods', help: 'Pods.', labels: {} })],
        permissions: [{ apiGroups: ['x.io'], resources: ['things'], verbs: ['bind'] }],
      }),
    ).toEqual({
      notes: 'get list watch patch',
      'notes/status': 'patch',
      'notes/finalizers': 'update',
      services: 'get list watch create patch delete',
      secrets: 'get list',
      nodes: 'get list watch',
      deployments: 'get list patch',
      'deployments/scale': 'patch',
      configmaps: 'get list watch patch',
      namespaces: 'get list',
      pods: 'get list watch',
      events: 'create patch',
      things: 'bind',
    })
  })

  test('merging rules neither adds nor loses a right, in any order', () => {
    const some = fc.tuple(fc.constantFrom(Pod, Secret, Deployment, Note), fc.subarray([...ALL_VERBS]))
    const rights = (group, resources, verbs) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}.${group}`))
    fc.assert(
      fc.property(fc.array(some), (pairs) => {
        const grants = pairs.map(([kind, verbs]) => grant(kind, verbs))
        const rules = toRules(grants)
        expect(new Set(rules.flatMap((rule) => rights(rule.apiGroups[0], rule.resources, rule.verbs)))).toEqual(
          new Set(grants.flatMap((each) => rights(each.group, [each.resource], each.verbs))),
        )
        expect(toRules(grants.toReversed())).toEqual(rules)
      }),
      { seed: 1 },
    )
  })
})

test('installs the CRDs of kinds that it reconciles, owns, reviews or lists, and not of those it only reads', () => {
  const [Owned, Read, Reviewed, Listed, Maybe] = ['owned', 'read', 'reviewed', 'listed', 'maybe'].map((name) =>
    noteKind(name),
  )
  const operator = defineOperator({
    name: 'notes',
    controllers: [defineController(Note, { owns: [Owned, optional(Maybe), Service], reads: [Read], reconcile })],
    webhooks: [defineValidator(Reviewed, { validate() {} })],
    kinds: [Listed, Note],
  })
  expect(crdsOf(operator).map(({ spec }) => spec.group.split('.')[0])).toEqual(['listed', 'notes', 'owned', 'reviewed'])
})

test("follows kubebuilder's names", () => {
  expect(names(installObjects(notesOperator('notes').operator))).toEqual([
    'Namespace /notes-system',
    'ServiceAccount notes-system/notes-controller-manager',
    'ClusterRole /notes-manager-role',
    'ClusterRoleBinding /notes-manager-rolebinding',
    'ClusterRole /notes-note-editor-role',
    'ClusterRole /notes-note-viewer-role',
    'Role notes-system/notes-leader-election-role',
    'RoleBinding notes-system/notes-leader-election-rolebinding',
    'ClusterRole /notes-metrics-auth-role',
    'ClusterRoleBinding /notes-metrics-auth-rolebinding',
    'ClusterRole /notes-metrics-reader',
    'Service notes-system/notes-controller-manager-metrics-service',
    'Deployment notes-system/notes-controller-manager',
  ])
})

test('an install into the one namespace that it watches has nothing cluster-scoped', () => {
  const objects = installObjects(notesOperator('notes').operator, { namespace: 'team', watchNamespaces: ['team'] })
  expect(new Set(objects.map(({ metadata }) => metadata.namespace))).toEqual(new Set(['team']))
  expect(objects.at(-1).spec.template.spec.containers[0].args).toEqual(['--leader-elect', '--namespace=team'])
})

test('a namespace-scoped install says when it still needs a ClusterRole, which holds only cluster-scoped kinds', async () => {
  const operator = defineOperator({
    name: 'notes',
    controllers: [defineController(Note, { reads: [Node], reconcile })],
  })
  const options = { watchNamespaces: ['team'] }
  expect(verbsByResource(installObjects(operator, options).find(({ kind }) => kind === 'ClusterRole').rules)).toEqual({
    nodes: 'get list',
  })
  expect((await renderInstall(operator, options)).warnings).toEqual([
    expect.stringContaining('notes-manager-rolebinding'),
  ])
})

test('never restricts a namespace that it may share', () => {
  const namespaces = (namespace) =>
    installObjects(notesOperator('notes').operator, { namespace }).filter(({ kind }) => kind === 'Namespace')
  expect(namespaces('kube-system')).toEqual([])
  expect(namespaces('operators')[0].metadata.labels).toEqual({ 'app.kubernetes.io/name': 'notes' })
})

test('the author adjusts the Deployment, and nothing else with it', () => {
  const deployment = ({ spec }) => {
    spec.replicas = 3
    spec.template.metadata.labels.team = 'a'
  }
  const objects = installObjects(notesOperator('notes', { deployment }).operator)
  expect(objects.at(-1).spec.replicas).toBe(3)
  expect(JSON.stringify(objects).match(/"team"/g)).toHaveLength(1)
})

test('equal declarations give equal bytes', async () => {
  const render = () => renderInstall(notesOperator('notes').operator, {}, {})
  expect(await render()).toEqual(await render())
})

test('says when a CRD is too large for plain kubectl apply', async () => {
  const Large = noteKind('large', { spec: z.object({}).describe('<'.repeat(50_000)) })
  const { files, warnings } = await renderInstall(defineOperator({ name: 'large', kinds: [Large] }), {})
  expect(warnings).toEqual([expect.stringMatching(/notes.large.example.com .*--server-side/)])
  expect(files.get('crds.yml')).toContain(`# ${warnings[0]}`)
})
