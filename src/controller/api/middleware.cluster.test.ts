import { describe, expect, test } from 'vitest'
import { defineController, defineOperator } from '../../index.ts'
import { ConfigMap } from '../../kinds/index.ts'
import { testOperator } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const configs = { owns: [ConfigMap], reconcile: (_, { apply }) => apply(ConfigMap, 'w', {}), finalize() {} }

describe.concurrent('middleware', () => {
  test('can hold an object still, its deletion included, and claims no generation for it', async () => {
    const freeze = async ({ object }, next) => (object.metadata.labels?.frozen ? { outcome: 'skipped' } : next())
    await using t = await runWidgets({ ...configs, middleware: [freeze] })
    await t.apply(Widget, 'w', {})
    await t.settled()
    t.clear()
    await t.apply(Widget, 'w', { metadata: { labels: { frozen: 'yes' } }, spec: { size: 1 } })
    await t.delete(ConfigMap, 'w')
    await t.delete(Widget, 'w')
    await t.settled()
    expect([writesOf(t), t.reconciles]).toEqual([[], []])
    await t.patch(Widget, 'w', { metadata: { labels: null } })
    await t.gone(Widget, 'w')
  })

  test("runs the operator's around the controller's, sees results, and is retried and shown when it throws", async () => {
    const seen = []
    const noting = (name) => async (reconcile, next) => {
      seen.push(`${name} in`)
      if (name === 'inner' && reconcile.failures === 0) throw new Error('once')
      const result = await next()
      seen.push(`${name} ${result.outcome}`)
      return result
    }
    const controllers = [defineController(Widget, { ...configs, middleware: [noting('inner')] })]
    await using t = await testOperator(defineOperator({ name: 'widgets', controllers, middleware: [noting('outer')] }))
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    expect(seen.slice(0, 7)).toEqual([
      'outer in',
      'inner in',
      'outer error',
      'outer in',
      'inner in',
      'inner success',
      'outer success',
    ])
    expect(await t.events(Widget, 'w')).toMatchObject([{ reason: 'ReconcileFailed', message: 'once' }])
  })

  test('that forgets to return a result is named as the fault', async () => {
    await using t = await runWidgets({ ...configs, middleware: [async () => {}] })
    await t.apply(Widget, 'w', {})
    await t.waitFor(Widget, 'w', (each) =>
      conditionsOf(each).Ready?.message.includes('A middleware returned no result'),
    )
  })
})

test("interceptors see an operator's lists, watches and calls, and one reconcile's own", async () => {
  const [ofOperator, ofReconcile] = [new Set(), []]
  const note = (what) => (request, next) => (
    ofOperator.add(`${request.verb ?? what} ${request.kind.kind}`),
    next(request)
  )
  const noteWrites = (reconcile, next) => {
    reconcile.intercept({ call: (call, send) => (call.verb === 'apply' && ofReconcile.push(call.name), send(call)) })
    return next()
  }
  await using t = await testOperator(
    defineOperator({
      name: 'widgets',
      controllers: [defineController(Widget, configs)],
      interceptors: [{ call: note(), list: note('list'), watch: note('watch') }],
      middleware: [noteWrites],
    }),
  )
  await t.apply(Widget, 'w', {})
  await t.ready(Widget, 'w')
  expect([...ofOperator]).toEqual(expect.arrayContaining(['list Widget', 'watch ConfigMap', 'apply ConfigMap']))
  expect(ofReconcile).toEqual(['w'])
})
