import { expect, test } from 'vitest'
import { bucketSystem } from '../controller/externals/fixtures/buckets.ts'
import { Widget } from '../controller/fixtures/widget.ts'
import { defineController, defineOperator } from '../index.ts'
import { verify } from './verify.ts'

function examine(only, reconcile) {
  const { Bucket, buckets } = bucketSystem()
  const controllers = [defineController(Widget, { owns: [Bucket], reconcile: reconcile(Bucket) })]
  return verify({
    operator: () => defineOperator({ name: 'widgets', controllers }),
    samples: [{ apiVersion: Widget.apiVersion, kind: 'Widget', metadata: { name: 'demo' }, spec: {} }],
    outside: (t) => [...buckets.keys()].filter((name) => name.startsWith(t.namespace)),
    only: [only],
  })
}

test.concurrent('finds a marker that is saved before the write of an external', async () => {
  const { findings } = await examine(
    'crash/samples/external/before',
    (Bucket) =>
      async (widget, { apply, setStatus }) => {
        if (widget.status?.note) return
        await setStatus({ note: 'made' })
        await apply(Bucket, widget.metadata.namespace, {})
      },
  )
  expect(findings).toHaveLength(1)
  expect(JSON.stringify(findings)).toContain('The operator dies just before its create of bucket <namespace>')
})

test.concurrent('finds an external that is written although nothing has changed', async () => {
  const { findings } = await examine('quiet', (Bucket) => async (widget, { apply }) => {
    await apply(Bucket, widget.metadata.namespace, { at: performance.now() })
  })
  expect(findings).toHaveLength(1)
  expect(JSON.stringify(findings)).toContain('spec.at')
})
