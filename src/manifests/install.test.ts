import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import {
  countObjects,
  defineController,
  defineOperator,
  defineValidator,
  defineWatcher,
  optional,
  reading,
  watching,
} from '../index.ts'
import { ConfigMap, Deployment, Namespace, Node, Pod, Secret, Service } from '../kinds/index.ts'
import { crdsOf } from './crds.ts'
import { noteKind, notesOperator } from './fixtures/operator.ts'
import { installObjects } from './install.ts'
import { renderInstall } from './render.ts'
import { ALL_VERBS, managerRules, toRules } from './rules.ts'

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
      deployments: 'get list',
      'deployments/scale': 'get patch',
      podtemplates: 'get create patch delete',
      configmaps: 'get list watch',
      namespaces: 'get list',
      pods: 'get list watch',
      events: 'create patch',
      things: 'bind',
    })
  })

  test('merging rules neither adds nor loses a right, in any order', () => {
    const some = fc.record({
      kind: fc.constantFrom(Pod, Secret, Deployment, Note),
      verbs: fc.subarray([...ALL_VERBS]),
      subresource: fc.constantFrom(undefined, 'status'),
      names: fc.option(fc.shuffledSubarray(['a', 'b', 'a b'], { minLength: 1 }), { nil: undefined }),
    })
    const rights = (group, resources, verbs, names = ['*']) =>
      resources.flatMap((resource) =>
        verbs.flatMap((verb) => names.map((name) => `${verb} ${resource}.${group} ${name}`)),
      )
    fc.assert(
      fc.property(fc.array(some), (grants) => {
        const rules = toRules(grants)
        const declared = grants.flatMap(({ kind, subresource, verbs, names }) =>
          rights(kind.group, [subresource ? `${kind.plural}/${subresource}` : kind.plural], verbs, names),
        )
        const given = rules.flatMap((rule) => rights(rule.apiGroups[0], rule.resources, rule.verbs, rule.resourceNames))
        expect(new Set(given)).toEqual(new Set(declared))
        expect(toRules(grants.toReversed())).toEqual(rules)
      }),
      { seed: 1 },
    )
  })

  test('gives the verbs of a subresource to nothing else, and never adds get to one that runs commands', () => {
    const writes = [{ kind: Pod, verbs: ['create'], subresources: ['eviction', 'exec'] }]
    const granted = allowed({ controllers: [defineController(Note, { writes, reconcile })] })
    expect([granted.pods, granted['pods/eviction'], granted['pods/exec']]).toEqual(['get list', 'create', 'create'])
  })
})

describe('named namespaces', () => {
  const operator = defineOperator({
    name: 'notes',
    controllers: [
      defineController(Note, {
        namespaces: ['a', 'b'],
        watches: [watching(Secret, { namespaces: ['vault'] })],
        finalize() {},
        reconcile,
      }),
    ],
    webhooks: [
      defineValidator(Note, { reads: [reading(ConfigMap, { namespaces: ['vault'], verbs: ['get'] })], validate() {} }),
    ],
  })
  const held = (options) =>
    Object.fromEntries(
      installObjects(operator, options)
        .filter(({ rules, metadata }) => rules && /-(manager|filter|access)-role$/.test(metadata.name))
        .map(({ rules, metadata }) => [metadata.namespace ?? 'cluster', verbsByResource(rules)]),
    )
  const own = { notes: 'get list watch patch', 'notes/status': 'patch', events: 'create patch' }
  const vault = { secrets: 'get list watch', configmaps: 'get' }

  test('get Roles, and the ClusterRole stays, empty, so that applying narrows an earlier one', () => {
    expect(held({})).toEqual({ cluster: {}, a: own, b: own, vault })
  })

  test("in a limited install, a controller gets only the install's, and a watch all of its own", () => {
    expect(held({ watchNamespaces: ['a', 'c'] })).toEqual({ a: own, c: {}, vault })
  })

  test("two installs do not overwrite each other's bindings there", () => {
    const [a, b] = ['a', 'b'].map((namespace) =>
      names(installObjects(operator, { namespace, watchNamespaces: [namespace] })).filter((name) =>
        name.includes('vault/'),
      ),
    )
    expect(new Set([...a, ...b]).size).toBe(4)
  })

  test('an install that leaves a controller none says so', async () => {
    expect((await renderInstall(operator, { watchNamespaces: ['c'] })).warnings).toContainEqual(
      expect.stringContaining('"note" has nothing to work on: it is limited to a, b, and this install to c.'),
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
