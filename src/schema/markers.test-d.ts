import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import { immutable, listMap, listSet, opaque, quantity } from './index.ts'

test('markers keep the type and the methods of their schema', () => {
  const spec = z.object({
    zone: immutable(z.string()).min(1).optional(),
    size: quantity().default('1Gi'),
    extra: opaque<{ a: number }>(),
  })
  expectTypeOf<z.output<typeof spec>>().toEqualTypeOf<{ zone?: string; size: number | string; extra: { a: number } }>()
})

test("a list's keys are fields of its items, and a set holds scalars", () => {
  const ports = z.array(z.object({ name: z.string() }))
  expectTypeOf(listMap(ports, 'name')).toEqualTypeOf(ports)
  // @ts-expect-error The items have no such field.
  listMap(ports, 'port')
  // @ts-expect-error A list map needs a key.
  listMap(ports)
  // @ts-expect-error Objects need listMap.
  listSet(ports)
})
