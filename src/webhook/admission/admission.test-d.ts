import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import { ConfigMap, Pod, Secret } from '../../kinds/core.ts'
import { defineKind } from '../../resource/define-kind.ts'
import { defineConversion, defineMutator, defineValidator, deny } from '../index.ts'

const names = { group: 'example.com', kind: 'Site' } as const
const Old = defineKind({ ...names, version: 'v1alpha1', spec: z.object({ size: z.string() }) })
const Site = defineKind({ ...names, version: 'v1', spec: z.object({ size: z.int() }) })

test('a validator gets a read-only object, and reads only what it declares', () => {
  defineValidator(Site, {
    reads: [ConfigMap],
    async validate(site, { old, get }) {
      expectTypeOf(old?.spec.size).toEqualTypeOf<number | undefined>()
      expectTypeOf((await get(ConfigMap, 'a'))?.data?.key).toEqualTypeOf<string | undefined>()
      // @ts-expect-error not in reads
      await get(Secret, 'a')
      // @ts-expect-error read-only
      site.spec.size = 1
      if (site.spec.size > 9) return deny('Too large.')
    },
  })
  // @ts-expect-error a boolean is no verdict
  defineValidator(Site, { validate: () => false })
})

test('a mutator gets an object that may have no name yet, and returns one of the same kind', () => {
  defineMutator(Pod, {
    mutate(pod) {
      expectTypeOf(pod.metadata.name).toEqualTypeOf<string | undefined>()
      return pod
    },
  })
  // @ts-expect-error wrong type
  defineMutator(Site, { mutate: (site) => ({ ...site, spec: { size: 'big' } }) })
})

test('conversions return the other version', () => {
  defineConversion(Old, Site, {
    up: ({ spec }) => ({ spec: { size: Number(spec.size) } }),
    // @ts-expect-error still a number
    down: ({ spec }) => ({ spec }),
  })
})
