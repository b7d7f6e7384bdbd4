import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineKind } from '../../resource/define-kind.ts'
import { defineOperator } from '../../operator/define-operator.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { install, unique } from '../fixtures/installation.ts'
import { defineConversion, defineValidator, deny } from '../index.ts'

test.each([false, true])('a validator reviews scaling as an edit of the count (filter: %s)', async (filter) => {
  const Pool = defineKind({
    group: `${unique('scale')}.test`,
    version: 'v1',
    kind: 'Pool',
    spec: z.object({ tier: z.string(), workers: z.object({ count: z.int(), size: z.string() }) }),
    status: z.object({ count: z.int() }),
    scale: { specReplicas: '.spec.workers.count', statusReplicas: '.status.count' },
  })
  const seen = []
  const { admin, namespace, start } = await install([
    defineValidator(Pool, {
      labels: { judged: 'yes' },
      validate({ spec }, { old, subresource }) {
        if (subresource) seen.push([subresource, old.spec.workers.count, spec])
        if (spec.tier === 'production' && spec.workers.count < 2) return deny('Production needs two workers.')
      },
    }),
    // Its condition would fail on a Scale, and so refuse every one.
    defineValidator(Pool, {
      name: 'conditional',
      matchConditions: { test: "object.spec.tier == 'test'" },
      validate: () => deny('No pools for tests.'),
    }),
  ])
  await start({ filter })
  const specOf = (count) => ({ tier: 'production', workers: { count, size: 'large' } })
  const make = (name, count, labels, options) =>
    admin.create(Pool, { metadata: { name, namespace, labels }, spec: specOf(count) }, options)
  await eventually(() => expect(make('p', 1, { judged: 'yes' }, { dryRun: true })).rejects.toThrow('two workers'))
  await Promise.all([make('judged', 3, { judged: 'yes' }), make('other', 3)])
  const scale = (name, replicas) =>
    admin.patch(Pool, { name, namespace }, { spec: { replicas } }, { subresource: 'scale' })

  await expect(scale('judged', 0)).rejects.toThrow('Production needs two workers.')
  for (const count of [5, 5]) await scale('judged', count)
  await scale('other', 0)
  expect(seen).toEqual([
    ['scale', 3, specOf(0)],
    ['scale', 3, specOf(5)],
  ])
  expect((await admin.list(Pool)).map(({ spec }) => spec.workers.count)).toEqual([5, 0])
})

test('a validator of a version without scale reviews it too, also on a cluster-scoped kind in the test kit', async () => {
  const common = { group: `${unique('scale')}.test`, kind: 'Fleet', scope: 'Cluster' }
  const Old = defineKind({ ...common, version: 'v1', spec: z.object({ size: z.int() }) })
  const Fleet = defineKind({
    ...common,
    version: 'v2',
    spec: z.object({ replicas: z.int() }),
    status: z.object({ replicas: z.int() }),
    scale: { specReplicas: '.spec.replicas', statusReplicas: '.status.replicas' },
  })
  const webhooks = [
    defineConversion(Old, Fleet, {
      up: ({ spec }) => ({ spec: { replicas: spec?.size } }),
      down: ({ spec }) => ({ spec: { size: spec?.replicas } }),
    }),
    defineValidator(Old, {
      validate: ({ spec }, { old }) => (spec.size > 5 ? deny(`Not from ${old.spec.size} to ${spec.size}.`) : undefined),
    }),
  ]
  await using t = await testOperator(defineOperator({ name: 'fleets', webhooks }))
  await t.apply(Fleet, t.namespace, { spec: { replicas: 1 } })
  const scale = (replicas) =>
    t.client.patch(Fleet, { name: t.namespace }, { spec: { replicas } }, { subresource: 'scale' })
  await scale(5)
  await expect(scale(9)).rejects.toThrow('Not from 5 to 9.')
})
