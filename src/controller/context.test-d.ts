import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import { type Context, defineController, defineKind, defineWatcher, type ObjectOf, watching } from '../index.ts'
import { ConfigMap, Deployment, Job, Namespace, Pod, Secret, Service } from '../kinds/index.ts'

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
      expectTypeOf<keyof ReturnType<typeof store<typeof Namespace>>>().toEqualTypeOf<'get' | 'list' | 'patch'>()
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
