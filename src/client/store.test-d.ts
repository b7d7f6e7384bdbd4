import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import { defineKind } from '../resource/define-kind.ts'
import type { Client } from './api.ts'
import { createStore } from './store.ts'

const Site = defineKind({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ size: z.int().default(1) }),
})
declare const client: Client

test('a store is typed by its kind', async () => {
  const sites = createStore(client, Site)
  expectTypeOf((await sites.get('a'))?.spec.size).toEqualTypeOf<number | undefined>()
  await sites.add({ metadata: { name: 'a' }, spec: {} })
  await sites.update('a', (draft) => {
    draft.spec.size++
  })
  // @ts-expect-error: a size is a number
  await sites.patch('a', { spec: { size: 'large' } })
})
