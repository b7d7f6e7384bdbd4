import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import {
  type Context,
  type ContextWith,
  defineController,
  defineKind,
  defineValidator,
  defineWatcher,
  externalKind,
  type ObjectOf,
  reading,
  type Watch,
  watching,
  type Writes,
} from '../../index.ts'
import { ConfigMap, Deployment, Job, Namespace, Pod, Secret, Service } from '../../kinds/index.ts'

const Site = defineKind({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ image: z.string(), replicas: z.int().default(1), tags: z.array(z.string()).optional() }),
  status: z.object({ url: z.string() }),
})

test('a handler sees what the server stores', () => {
  defineController(Site, {
    reconcile(site) {
      expectTypeOf(site.spec.replicas).toEqualTypeOf<number>()
      expectTypeOf(site.metadata.namespace).toEqualTypeOf<string>()
      expectTypeOf(site.status?.url).toEqualTypeOf<string | undefined>()
    },
  })
})

test('the body that ensure makes keeps its literal types', () => {
  defineController(Site, {
    owns: [Service],
    async reconcile(_, { ensure }) {
      expectTypeOf(await ensure(Service, 'a', () => ({ spec: { type: 'NodePort' } }))).toEqualTypeOf<
        ObjectOf<typeof Service>
      >()
      await ensure(Service, 'a', async () => ({ spec: { type: 'NodePort' } }))
      // @ts-expect-error There is no such type.
      await ensure(Service, 'a', () => ({ spec: { type: 'Other' } }))
    },
  })
})

test('each call takes only the kinds declared for it', () => {
  defineController(Site, {
    owns: [Deployment, Secret],
    reads: [ConfigMap],
    watches: [watching(Pod, { map: (pod) => [{ name: pod.spec?.nodeName ?? '' }] })],
    writes: [{ kind: Namespace, verbs: ['patch'] }],
    async reconcile(_, { apply, ensure, get, list, store }) {
      expectTypeOf(await apply(Deployment, 'a', {})).toEqualTypeOf<ObjectOf<typeof Deployment>>()
      expectTypeOf(await ensure(Secret, 'a', () => ({ stringData: {} }))).toEqualTypeOf<ObjectOf<typeof Secret>>()
      expectTypeOf(await get(ConfigMap, 'a')).toEqualTypeOf<ObjectOf<typeof ConfigMap> | undefined>()
      expectTypeOf(await list(Pod)).toEqualTypeOf<ObjectOf<typeof Pod>[]>()
      expectTypeOf<keyof ReturnType<typeof store<typeof Namespace>>>().toEqualTypeOf<
        'get' | 'list' | 'patch' | 'apply'
      >()
      expectTypeOf<keyof ReturnType<typeof store<typeof Secret>>>().toEqualTypeOf<'get' | 'list' | 'patch' | 'delete'>()
      expectTypeOf<keyof ReturnType<typeof store<typeof ConfigMap>>>().toEqualTypeOf<'get' | 'list'>()
      // @ts-expect-error Read, not owned.
      await apply(ConfigMap, 'a', {})
      // @ts-expect-error Not declared.
      await get(Service, 'a')
      // @ts-expect-error Misspelt.
      await apply(Deployment, 'a', { spec: { replica: 1 } })
    },
  })
})

test('a context can be passed to a function that needs less of it', () => {
  const runJob = (_context: Context<typeof Site, typeof Job>) => {}
  defineController(Site, { owns: [Job, Secret], reads: [Pod], reconcile: (_, context) => runJob(context) })
  // @ts-expect-error Does not own Jobs.
  defineController(Site, { owns: [Secret], reconcile: (_, context) => runJob(context) })
})

test('a metadata-only watch has no data, and a watcher is typed as a controller is', () => {
  // @ts-expect-error Not cached.
  watching(Secret, { metadataOnly: true, map: ({ data }) => (data ? [] : []) })
  defineWatcher(Site, {
    owns: [Secret],
    async update(old, site, { apply }) {
      expectTypeOf(old).toEqualTypeOf(site)
      await apply(Secret, 'a', {})
    },
  })
})

test('a cluster-scoped parent must name the namespace of a namespaced object', () => {
  defineController(Namespace, {
    owns: [Secret, Namespace],
    async reconcile(_, { apply }) {
      await apply(Secret, { namespace: 'a', name: 'b' }, {})
      await apply(Namespace, 'a', {})
      // @ts-expect-error No namespace to default to.
      await apply(Secret, 'b', {})
    },
  })
})

test('a subresource takes only its declared verbs, which do not reach the object itself', () => {
  defineController(Site, {
    writes: [
      { kind: Pod, verbs: ['create'], subresources: ['eviction'] },
      { kind: Pod, verbs: ['patch'], subresources: ['resize'] },
      { kind: Deployment, verbs: ['patch'], subresources: ['scale'] },
      { kind: Job, verbs: ['update'], subresources: ['status'] },
      { kind: Job, verbs: ['delete'] },
    ],
    async reconcile(_, { store }) {
      await store(Pod)
        .subresource('eviction')
        .create('a', { deleteOptions: { gracePeriodSeconds: 1 } })
      const resized = await store(Pod)
        .subresource('resize')
        .patch('a', { spec: { containers: [{ name: 'a' }] } }, { type: 'strategic' })
      expectTypeOf(resized.kind).toEqualTypeOf<'Pod'>()
      const scale = await store(Deployment)
        .subresource('scale')
        .patch('a', { spec: { replicas: 1 } })
      expectTypeOf(scale.status.replicas).toEqualTypeOf<number>()
      expectTypeOf<keyof ReturnType<typeof store<typeof Pod>>>().toEqualTypeOf<'get' | 'list' | 'subresource'>()
      await store(Job).updateSubresource('a', 'status', () => {})
      await store(Job).delete('a')
      // @ts-expect-error Only its status may be updated.
      await store(Job).update('a', () => {})
      // @ts-expect-error Not declared.
      store(Pod).subresource('binding')
      // @ts-expect-error Declared for another kind.
      store(Pod).subresource('scale')
      // @ts-expect-error That verb is for eviction.
      await store(Pod).subresource('resize').create('a')
      const scales = store(Deployment).subresource('scale')
      // @ts-expect-error A Scale has no template.
      await scales.patch('a', { spec: { template: {} } })
    },
  })
})

test('every type of patch is checked against the kind', () => {
  defineController(Site, {
    writes: [
      { kind: Pod, verbs: ['patch'] },
      { kind: Job, verbs: ['patch'] },
    ],
    async reconcile(site, { store }) {
      await (site.spec.tags ? store(Pod) : store(Job)).patch('a', { metadata: { labels: { a: null } } })
      await store(Pod).patch('a', [{ op: 'remove', path: '/metadata/labels/a' }])
      await store(Pod).patch('a', { spec: { containers: [{ name: 'a', $patch: 'delete' }] } }, { type: 'strategic' })
      await store(Pod).apply({ metadata: { name: 'a' } }, { fieldManager: 'a' })
      // @ts-expect-error A merge patch has no directives.
      await store(Pod).patch('a', { spec: { containers: [{ name: 'a', $patch: 'delete' }] } })
      // @ts-expect-error Misspelt.
      await store(Pod).patch('a', { spec: { container: [] } }, { type: 'strategic' })
      // @ts-expect-error No field manager.
      await store(Pod).apply({ metadata: { name: 'a' } })
    },
  })
})

test('a kind that is declared get-only or by name cannot be listed', () => {
  defineWatcher(Site, {
    reads: [
      reading(Secret, { verbs: ['get'] }),
      reading(ConfigMap, { names: ['a'] }),
      reading(Pod, { namespaces: ['a'] }),
    ],
    writes: [{ kind: Job, verbs: ['patch'], names: ['a'] }],
    async add(_, { get, list, store }) {
      expectTypeOf(await get(Secret, 'a')).toEqualTypeOf<ObjectOf<typeof Secret> | undefined>()
      expectTypeOf<keyof ReturnType<typeof store<typeof Secret>>>().toEqualTypeOf<'get'>()
      await list(Pod)
      // @ts-expect-error Get-only.
      await list(Secret)
      // @ts-expect-error By name.
      await list(ConfigMap)
      // @ts-expect-error By name.
      await list(Job)
    },
  })
  defineValidator(Site, {
    reads: [reading(Secret, { verbs: ['get'] })],
    async validate(_, { get }) {
      await get(Secret, 'a')
    },
  })
})

test('kinds of one name are told apart by their group', () => {
  const names = {
    group: 'serving.knative.dev',
    version: 'v1',
    kind: 'Service',
    plural: 'services',
    scope: 'Namespaced',
  } as const
  const Imported = externalKind<{ apiVersion: 'serving.knative.dev/v1'; kind: 'Service' }, 'Namespaced'>(names)
  const HandWritten = externalKind<{ kind: 'Service' }>(names)
  const Defined = defineKind({ group: 'example.com', version: 'v1', kind: 'Service', spec: z.object({}).optional() })
  const DefinedV2 = defineKind({ group: 'example.com', version: 'v2', kind: 'Service', spec: z.object({}).optional() })
  defineController(Site, {
    owns: [Service],
    async reconcile(_, { apply, get, list, store }) {
      await apply(Service, 'a', {})
      // @ts-expect-error Knative's.
      await apply(Imported, 'a', {})
      // @ts-expect-error Knative's.
      await get(HandWritten, 'a')
      // @ts-expect-error Of example.com.
      await list(Defined)
      // @ts-expect-error Knative's.
      store(Imported)
    },
  })
  defineController(Site, {
    owns: [Imported, HandWritten, Defined, Secret],
    writes: [{ kind: Service, verbs: ['create'] }],
    async reconcile(_, { apply, store }) {
      await apply(Imported, 'a', {})
      await apply(HandWritten, 'a', {})
      await apply(DefinedV2, 'a', {})
      // @ts-expect-error It owns a Service, and a kind of the core group, but not the core Service.
      await apply(Service, 'a', {})
      expectTypeOf<keyof ReturnType<typeof store<typeof Service>>>().toEqualTypeOf<'get' | 'list' | 'add'>()
      expectTypeOf<keyof ReturnType<typeof store<typeof Imported>>>().toEqualTypeOf<
        'get' | 'list' | 'patch' | 'delete'
      >()
    },
  })
  defineValidator(Site, {
    reads: [Service],
    validate: async (_, { get }) => {
      // @ts-expect-error Knative's.
      await get(Imported, 'a')
    },
  })
})

test('a list takes only the indexes that are declared on its kind', () => {
  defineController(Site, {
    async reconcile(_, { list }) {
      await list(Site, { index: { image: 'a' } })
      await list(Pod, { index: { node: 'a' } })
      await list(Pod, { index: { node: 'a', phase: 'b' } })
      // @ts-expect-error Misspelt.
      await list(Site, { index: { imag: 'a' } })
      // @ts-expect-error One of the two is misspelt.
      await list(Pod, { index: { node: 'a', phas: 'b' } })
      // @ts-expect-error Declared on another kind.
      await list(Pod, { index: { image: 'a' } })
      // @ts-expect-error It has no index.
      await list(Secret, { index: { node: 'a' } })
      // @ts-expect-error It has no index.
      await list(Job, { index: { node: 'a' } })
    },
    indexes: { image: (site) => site.spec.image },
    watches: [
      watching(Pod, { indexes: { node: (pod) => pod.spec?.nodeName, phase: (pod) => pod.status?.phase } }),
      watching(Secret, { metadataOnly: true }),
      Job,
    ],
  })
  defineWatcher(Site, {
    indexes: { image: (site) => site.spec.image },
    async add(_, { list }) {
      await list(Site, { index: { image: 'a' } })
      // @ts-expect-error Misspelt.
      await list(Site, { index: { imag: 'a' } })
    },
  })
})

test('a function names only what it needs of a context', () => {
  const evict = (context: ContextWith<{ writes: Writes<typeof Pod, 'delete'> }>) => context.store(Pod).delete('a')
  const run = (context: ContextWith<{ parent: typeof Site; owns: typeof Job }>) => context.apply(Job, 'a', {})
  const find = async ({ list, apply }: ContextWith<{ parent: typeof Site; watches: Watch<typeof Pod, 'node'> }>) => {
    await list(Pod, { index: { node: 'a' } })
    // @ts-expect-error Misspelt.
    await list(Pod, { index: { nod: 'a' } })
    // @ts-expect-error It did not ask to own anything.
    await apply(Job, 'a', {})
  }
  defineController(Site, {
    owns: [Job, Secret],
    watches: [watching(Pod, { indexes: { node: (pod) => pod.spec?.nodeName } })],
    writes: [{ kind: Pod, verbs: ['patch', 'delete'] }],
    reconcile: async (_, context) => {
      await Promise.all([evict(context), run(context), find(context)])
    },
  })
  defineController(Site, {
    owns: [Secret],
    watches: [Pod],
    writes: [{ kind: Pod, verbs: ['patch'] }],
    async reconcile(_, context) {
      // @ts-expect-error It may not delete Pods.
      await evict(context)
      // @ts-expect-error It does not own Jobs.
      await run(context)
      // @ts-expect-error It has no such index.
      await find(context)
    },
  })
  // @ts-expect-error Misspelt.
  expectTypeOf<ContextWith<{ parent: typeof Site; own: typeof Job }>>()
})

test('a kind that is written with read: false cannot be read', () => {
  defineController(Site, {
    writes: [
      { kind: Secret, verbs: ['create'], read: false },
      { kind: Deployment, verbs: ['patch'], subresources: ['scale'], read: false },
    ],
    async reconcile(_, { get, list, store }) {
      expectTypeOf<keyof ReturnType<typeof store<typeof Secret>>>().toEqualTypeOf<'add'>()
      const scales = store(Deployment).subresource('scale')
      expectTypeOf<keyof typeof scales>().toEqualTypeOf<'patch' | 'apply'>()
      // @ts-expect-error Write-only.
      await get(Secret, 'a')
      // @ts-expect-error Write-only.
      await list(Secret)
    },
  })
})
