import { expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, type External } from '../../index.ts'
import { Deployment } from '../../kinds/index.ts'
import { givenChild, reconcileOnce } from '../index.ts'

const Site = defineKind({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ image: z.string(), replicas: z.int().default(1) }),
  status: z.object({ url: z.string() }),
})
declare const Bucket: External<'bucket', { size: number }, { url: string }>
const sites = defineController(Site, { owns: [Deployment], reconcile() {} })

test('a unit test needs no cast', async () => {
  const { status, written } = await reconcileOnce(
    sites,
    { metadata: { name: 'a', generation: 2, deletionTimestamp: '' }, spec: { image: 'a' }, status: { url: '' } },
    { objects: [givenChild(Deployment, 'a', { status: { conditions: [{ type: 'Available' }] } })] },
  )
  expectTypeOf(status?.url).toEqualTypeOf<string | undefined>()
  expectTypeOf(written(Deployment, 'a').spec?.replicas).toEqualTypeOf<number | undefined>()
  expectTypeOf(written(Bucket, 'a').size).toEqualTypeOf<number>()
  givenChild(Bucket, 'a', { status: { url: '' } })
  // @ts-expect-error A bucket's status has no such field.
  givenChild(Bucket, 'a', { status: { size: 1 } })
  // @ts-expect-error The spec needs an image.
  await reconcileOnce(sites, { spec: {} })
  // @ts-expect-error A Deployment's status has no such field.
  givenChild(Deployment, 'a', { status: { ready: 1 } })
})
