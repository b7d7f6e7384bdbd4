import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { allowKinds, defineOperator, defineWatcher, TerminalError } from '../../index.ts'
import { ConfigMap, Secret } from '../../kinds/index.ts'
import { testCluster, testOperator } from '../../testing/index.ts'
import { bucketSystem } from '../externals/fixtures/buckets.ts'
import { runWidgets, Widget } from '../fixtures/widget.ts'

const body = { data: { a: 'Yg==' } }
const collected = { timeout: '90s' }
/** An optional field, as users write it: absent until they want the data kept. */
const keep = ({ target }) => (target === 'keep' ? true : undefined)

async function make(t, spec = {}) {
  await t.apply(Widget, 'w', { spec })
  await t.ready(Widget, 'w')
  await t.settled()
}

async function editAndDeleteWhileDown(t, spec) {
  await t.stop()
  await t.patch(Widget, 'w', { spec })
  await t.delete(Widget, 'w')
  await t.start()
  await t.gone(Widget, 'w')
}

const ownersOf = async (t, kind, name) => (await t.get(kind, name)).metadata.ownerReferences

describe.concurrent('an edit just before the deletion', () => {
  test('retains the children that it names, whichever call made them, and the next parent takes them back', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      runtimeKinds: allowKinds([{ apiGroups: [''], resources: ['secrets'] }]),
      async reconcile({ spec }, { apply, ensure, replace, applyAll }) {
        const options = { retain: keep(spec) }
        await apply(ConfigMap, 'applied', body, options)
        await ensure(ConfigMap, 'ensured', () => body, options)
        await replace(ConfigMap, 'replaced', body, options)
        await applyAll([{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'listed' }, ...body }], options)
        await apply(ConfigMap, 'plain', body)
      },
    })
    const kept = () =>
      Promise.all([t.get(Secret, 'listed'), ...['applied', 'ensured', 'replaced'].map((it) => t.get(ConfigMap, it))])
    await make(t)
    const uids = (await kept()).map(({ metadata }) => metadata.uid)
    await editAndDeleteWhileDown(t, { target: 'keep' })
    await t.gone(ConfigMap, 'plain', collected)
    expect((await kept()).flatMap(({ metadata }) => metadata.ownerReferences ?? [])).toEqual([])

    await make(t, { target: 'keep' })
    expect((await kept()).map(({ metadata }) => metadata.uid)).toEqual(uids)
  })

  test('retains a child in another namespace, and a child beside an external', async () => {
    const { Bucket, buckets } = bucketSystem()
    const far = { namespace: await (await testCluster()).namespace() }
    const reconcile = async ({ spec }, { apply }) => {
      const { status } = await apply(Bucket, 'b', {})
      for (const namespace of [far.namespace, t.namespace])
        await apply(ConfigMap, { namespace, name: 'data' }, { data: { url: status.url } }, { retain: keep(spec) })
    }
    await using t = await runWidgets({ owns: [ConfigMap, Bucket], reconcile }, { watchNamespaces: [far.namespace] })
    await make(t)
    await editAndDeleteWhileDown(t, { target: 'keep' })
    expect(await ownersOf(t, ConfigMap, 'data')).toBeUndefined()
    expect([(await t.get(ConfigMap, { ...far, name: 'data' })).data, buckets.size]).toEqual([{ url: 's3://b' }, 0])
  })

  const failing = {
    owns: [ConfigMap, Secret],
    async reconcile({ spec }, { apply, get, prune, remove, signal }) {
      if (spec.text === 'throws') throw new TerminalError('No.')
      if (spec.text === 'hangs') await once(signal, 'abort')
      if (spec.text === 'returns') return
      if (spec.text === 'removed') return remove(ConfigMap, 'data')
      await apply(Secret, 'plain', body)
      if (spec.text === 'skips') return prune({ keep: [await get(ConfigMap, 'data')] })
      if (spec.text !== 'pruned') await apply(ConfigMap, 'data', body, { retain: keep(spec) })
      await prune()
    },
  }

  test.for(['other', 'pruned', 'removed'])('to the text "%s" retains nothing', async (text) => {
    await using t = await runWidgets(failing)
    await make(t)
    await editAndDeleteWhileDown(t, { text })
    await t.gone(ConfigMap, 'data', collected)
    expect(await t.events()).toEqual([])
  })

  test.for([
    ['throws', 'down'],
    ['hangs', 'down'],
    ['returns', 'down'],
    ['returns', 'up'],
    ['skips', 'down'],
    ['skips', 'up'],
  ])(
    'for which the handler %s, with the operator %s, leaves what it might retain, and says so',
    async ([text, state]) => {
      await using t = await runWidgets({ ...failing, timeout: text === 'hangs' ? '3s' : undefined })
      await make(t)
      if (state === 'down') await editAndDeleteWhileDown(t, { text })
      else {
        await make(t, { text })
        await t.delete(Widget, 'w')
      }
      await t.gone(Secret, 'plain', collected)
      await t.settled()
      expect(await ownersOf(t, ConfigMap, 'data')).toBeUndefined()
      const left = (await t.events()).filter(({ reason }) => reason === 'ChildLeft')
      expect(left).toMatchObject([{ reason: 'ChildLeft', message: expect.stringContaining('/data"') }])
    },
  )

  test("leaves a watcher's child, since there is no reconcile to ask", async () => {
    const add = ({ spec }, { apply }) => apply(ConfigMap, 'data', body, { retain: keep(spec) })
    const watchers = [defineWatcher(Widget, { owns: [ConfigMap], add })]
    await using t = await testOperator(defineOperator({ name: 'widgets', watchers }))
    await make(t)
    await editAndDeleteWhileDown(t, { target: 'keep' })
    expect(await ownersOf(t, ConfigMap, 'data')).toBeUndefined()
  })
})

describe.concurrent('with no such edit', () => {
  test('the handler is not run for the deletion, even if the parent never became ready', async () => {
    const runs = []
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile({ spec }, { apply, setStatus, dryRun }) {
        runs.push(dryRun)
        await apply(ConfigMap, 'data', body, { retain: keep(spec) })
        await setStatus({}, { ready: false })
      },
    })
    await t.apply(Widget, 'w', {})
    await t.waitFor(Widget, 'w', ({ status }) => status)
    await t.settled()
    await t.delete(Widget, 'w')
    await t.gone(ConfigMap, 'data', collected)
    expect(runs).not.toContain(true)
  })

  test('a parent whose children are always or never retained holds no finalizer', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile(_, { apply }) {
        await apply(ConfigMap, 'always', body, { retain: true })
        await apply(ConfigMap, 'never', body, { adopt: true })
      },
    })
    await make(t)
    expect((await t.get(Widget, 'w')).metadata.finalizers).toBeUndefined()
  })
})
