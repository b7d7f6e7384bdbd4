import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import {
  type ContextWith,
  defineController,
  defineService,
  defineTask,
  defineValidator,
  defineWatcher,
} from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'

const limits = defineService({ config: z.object({ most: z.int().default(3) }) })
const backend = defineService({
  config: z.object({ endpoint: z.url(), token: z.string() }),
  secrets: ['token'],
  uses: { limits },
  start: async ({ config, services }) => ({ url: config.endpoint, most: services.limits.most }),
  stop: (value) => expectTypeOf(value.url).toEqualTypeOf<string>(),
})
type Backend = { url: string; most: number }

function helper({ services }: ContextWith<{ uses: { backend: typeof backend } }>): Backend {
  return services.backend
}

test('handlers get the services that they declare, and no others', () => {
  defineController(ConfigMap, {
    uses: { backend, limits },
    source: ({ services }) => void expectTypeOf(services.backend).toEqualTypeOf<Backend>(),
    reconcile: (_, context) => void helper(context),
  })
  defineController(ConfigMap, {
    // @ts-expect-error It does not use the backend.
    reconcile: (_, context) => void helper(context),
  })
  defineWatcher(ConfigMap, { uses: { backend }, add: (_, context) => void helper(context) })
  defineValidator(ConfigMap, {
    uses: { limits },
    validate: (_, { services }) => void expectTypeOf(services.limits).toEqualTypeOf<{ most: number }>(),
  })
  defineTask({
    name: 't',
    uses: { backend },
    run: ({ services }) => expectTypeOf(services.backend).toEqualTypeOf<Backend>(),
  })
})

test('settings and replacements are checked', () => {
  limits.withSettings({ most: 1 })
  // @ts-expect-error There is no such setting.
  backend.withSettings({ url: 'x' })
  // @ts-expect-error It lacks a field.
  backend.withValue({ url: 'x' })
  // @ts-expect-error There is no such setting.
  defineService({ config: z.object({ token: z.string() }), secrets: ['tokn'] })
})
