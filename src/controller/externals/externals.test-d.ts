import { expectTypeOf, test } from 'vitest'
import { type ContextWith, defineController, defineExternal, defineService, defineWatcher } from '../../index.ts'
import { ConfigMap, Secret } from '../../kinds/index.ts'

const storage = defineService({ start: () => ({ region: 'eu' }) })
const write = async (): Promise<void> => {}
const Bucket = defineExternal({
  name: 'bucket',
  uses: { storage },
  reads: [Secret],
  sensitive: ['region'],
  async observe(name, { services, get }) {
    expectTypeOf((await get(Secret, name))?.kind).toEqualTypeOf<'Secret' | undefined>()
    // @ts-expect-error It is not in `reads`.
    await get(ConfigMap, name)
    return { mark: undefined, spec: { region: services.storage.region }, status: { url: name } }
  },
  async create(_, spec, { mark }) {
    expectTypeOf([spec.region, mark]).toEqualTypeOf<string[]>()
  },
  update: write,
  delete: write,
})
const Queue = defineExternal({
  name: 'queue',
  observe: async () => undefined,
  create: write,
  update: write,
  delete: write,
})

const Zone = defineExternal({
  name: 'zone',
  observe: async () => ({ mark: undefined, spec: { servers: ['a'] }, status: { serial: 1 } }),
  create: write,
  update: write,
  delete: write,
})

test("apply takes the parent's read-only lists", () => {
  defineController(Secret, {
    owns: [Zone],
    async reconcile({ metadata }, { apply }) {
      const zone = await apply(Zone, 'a', { servers: metadata.finalizers ?? [] })
      expectTypeOf(zone.status?.serial).toEqualTypeOf<number | undefined>()
    },
  })
})

test("a mistake in a child's body is reported at that field, and what is not in owns is refused", () => {
  const needsZone = (_: ContextWith<{ owns: typeof Zone }>) => {}
  const needsSecret = (_: ContextWith<{ owns: typeof Bucket | typeof Secret }>) => {}
  const needsBoth = (_: ContextWith<{ owns: typeof Bucket | typeof ConfigMap }>) => {}
  defineController(Secret, {
    owns: [ConfigMap, Bucket],
    async reconcile(_, context) {
      await context.apply(ConfigMap, 'a', {
        // @ts-expect-error A value must be a string.
        data: { a: 1 },
      })
      // @ts-expect-error It is not in `owns`.
      await context.apply(Secret, 'a', {})
      // @ts-expect-error The option is for externals.
      await context.apply(ConfigMap, 'a', {}, { observeOnly: true })
      needsBoth(context)
      // @ts-expect-error It is not in `owns`.
      needsZone(context)
      // @ts-expect-error It is not in `owns`.
      needsSecret(context)
    },
  })
  // @ts-expect-error It owns no external.
  defineController(Secret, { owns: [ConfigMap], reconcile: (_, context) => needsZone(context) })
  defineController(Secret, { owns: [Bucket, Zone], reconcile: (_, context) => needsZone(context) })
})

test('apply takes the externals in owns, with their specs', () => {
  const helper = (context: ContextWith<{ owns: typeof Bucket }>) => context.apply(Bucket, 'a', { region: 'eu' })
  defineController(Secret, {
    owns: [ConfigMap, Bucket],
    async reconcile(_, context) {
      const { apply, ensure, remove } = context
      expectTypeOf((await helper(context)).status?.url).toEqualTypeOf<string | undefined>()
      expectTypeOf((await apply(ConfigMap, 'a', { data: {} })).kind).toEqualTypeOf<'ConfigMap'>()
      await remove(Bucket, 'a')
      // @ts-expect-error The field is misspelt.
      await apply(Bucket, 'a', { regoin: 'eu' })
      // @ts-expect-error It is not in `owns`.
      await apply(Queue, 'a', {})
      // @ts-expect-error Only `apply` keeps an external.
      await ensure(Bucket, 'a', () => ({}))
    },
  })
  // @ts-expect-error A watcher does not run for a poll.
  defineWatcher(Secret, { owns: [Bucket] })
})
