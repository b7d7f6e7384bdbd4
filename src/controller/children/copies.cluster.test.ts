import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { defineOperator, defineWatcher } from '../../index.ts'
import { ConfigMap, PodTemplate, Secret } from '../../kinds/index.ts'
import { testCluster, testOperator } from '../../testing/index.ts'
import { conditionsOf, copyOf, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const collected = { timeout: '90s' }

/** Makes each sort of child beside the parent, and again in the namespace that `spec.target` names. */
async function everySort() {
  const cluster = await testCluster()
  const [far, second, secondFar] = await Promise.all([1, 2, 3].map(() => cluster.namespace()))
  const t = await runWidgets(
    {
      owns: [ConfigMap, Secret],
      async reconcile({ metadata, spec }, { apply, ensure, replace, create, children, prune }) {
        for (const namespace of spec.text ? [metadata.namespace, spec.target] : []) {
          const key = (sort) => ({ namespace, name: `${spec.text}-${sort}` })
          await apply(ConfigMap, key('applied'), {})
          await ensure(Secret, key('ensured'), () => ({ stringData: { password: randomUUID() } }))
          await replace(Secret, key('replaced'), { immutable: true, stringData: { a: 'b' } })
          if (!children(ConfigMap).some(({ metadata }) => metadata.generateName && metadata.namespace === namespace))
            await create(ConfigMap, key('created-'), {})
        }
        await prune()
      },
    },
    { watchNamespaces: [far, second, secondFar] },
  )
  const labels = { 'app.kubernetes.io/managed-by': 'widgets' }
  const childrenIn = async (...namespaces) => {
    const lists = namespaces.flatMap((namespace) =>
      [ConfigMap, Secret].map((kind) => t.client.list(kind, { namespace, labels })),
    )
    return (await Promise.all(lists)).flat()
  }
  await t.apply(Widget, 'w', { spec: { text: 'a', target: far } })
  await t.ready(Widget, 'w')
  await t.settled()
  return Object.assign(t, { far, second, secondFar, childrenIn })
}

const kindOf = ({ kind }) => ({ ConfigMap, Secret, Widget, PodTemplate })[kind]
const uids = (objects) => objects.map(({ metadata }) => metadata.uid).sort()

describe.concurrent('a restore', () => {
  test.each([
    ['the same namespaces', () => ({})],
    ['another namespace, with the far children where they were', (t) => ({ [t.namespace]: t.second })],
    ['two other namespaces', (t) => ({ [t.namespace]: t.second, [t.far]: t.secondFar })],
  ])('into %s adopts every sort of child as it is', async (_, mappingOf) => {
    await using t = await everySort()
    const mapped = (namespace) => mappingOf(t)[namespace] ?? namespace
    const [parent, children] = [await t.get(Widget, 'w'), await t.childrenIn(t.namespace, t.far)]
    const anchors = await t.list(PodTemplate)
    await t.stop()
    await t.patch(Widget, 'w', { metadata: { finalizers: null } })
    for (const each of [...children, ...anchors, parent]) await t.client.delete(kindOf(each), each.metadata)
    const restore = (each) =>
      t.client.create(kindOf(each), copyOf(each, { namespace: mapped(each.metadata.namespace) }))
    const restored = await Promise.all(children.map(restore))
    await Promise.all(anchors.map(restore))
    const { metadata } = await restore({ ...parent, spec: { ...parent.spec, target: mapped(t.far) } })
    await t.start()
    await t.ready(Widget, metadata)
    await t.settled()
    const homes = [mapped(t.namespace), mapped(t.far)]
    expect(uids(await t.childrenIn(...homes))).toEqual(uids(restored))
    expect(await t.events(Widget, metadata)).toEqual([])
    t.clear()
    await t.restart()
    await t.settled()
    expect(writesOf(t)).toEqual([])
    await t.delete(Widget, metadata)
    for (const each of restored) await t.gone(kindOf(each), each.metadata, collected)
  })
})

test('a restored parent that only applies still finds its children', async () => {
  await using t = await runWidgets({
    owns: [Secret],
    reconcile: (_, { children, apply }) =>
      apply(Secret, 'w', { data: children(Secret)[0]?.data ?? { a: btoa(randomUUID()) } }),
  })
  await t.apply(Widget, 'w', {})
  const backup = [await t.waitFor(Secret, 'w'), await t.ready(Widget, 'w')]
  await t.stop()
  for (const each of backup) await t.delete(kindOf(each), 'w')
  for (const each of backup) await t.client.create(kindOf(each), copyOf(each))
  await t.start()
  await t.ready(Widget, 'w')
  expect((await t.get(Secret, 'w')).data).toEqual(backup[0].data)
})

describe.concurrent('a copy', () => {
  test('of a parent takes none of the original’s children, and its deletion leaves them', async () => {
    await using t = await everySort()
    const [parent, children] = [await t.get(Widget, 'w'), await t.childrenIn(t.namespace, t.far)]
    for (const change of [{ name: 'copy' }, { namespace: t.second }]) {
      const { metadata } = await t.client.create(Widget, copyOf(parent, change))
      await t.waitFor(Widget, metadata, (each) => conditionsOf(each).Stalled?.reason === 'NameTaken')
      await t.delete(Widget, metadata)
      await t.gone(Widget, metadata)
    }
    expect(await t.childrenIn(t.namespace, t.far)).toEqual(children)
  })

  test('of a child is neither pruned nor counted, although it has the owner reference', async () => {
    await using t = await everySort()
    const copies = []
    for (const each of await t.childrenIn(t.namespace, t.far)) {
      const { name, ownerReferences } = each.metadata
      copies.push(await t.client.create(kindOf(each), copyOf(each, { name: `${name}-copy`, ownerReferences })))
    }
    await t.apply(Widget, 'w', {})
    await t.gone(ConfigMap, 'a-applied')
    await t.settled()
    for (const each of copies) expect(await t.get(kindOf(each), each.metadata)).toEqual(each)
  })

  test.each(['a record', 'no record'])('with %s is new to a watcher', async (sort) => {
    const added = []
    const watcher = defineWatcher(Widget, { add: ({ metadata }) => void added.push(metadata.name) })
    await using t = await testOperator(defineOperator({ name: 'widgets', watchers: [watcher] }))
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.stop()
    if (sort === 'no record') await t.patch(Widget, 'w', { metadata: { annotations: null } })
    await t.client.create(Widget, copyOf(await t.get(Widget, 'w'), { name: 'copy' }))
    await t.start()
    await t.settled()
    await t.restart()
    await t.settled()
    expect(added).toEqual(['w', 'copy'])
  })
})

describe.concurrent('orphans', () => {
  test.each(['its export', 'a copy in another namespace'])('are not taken by %s', async (sort) => {
    await using t = await everySort()
    const [parent, orphans] = [await t.get(Widget, 'w'), await t.childrenIn(t.namespace, t.far)]
    const other = copyOf({ ...parent, spec: {} }, sort === 'its export' ? {} : { namespace: t.second })
    if (sort !== 'its export') await t.client.create(Widget, other)
    await t.client.delete(Widget, { name: 'w' }, { propagation: 'Orphan' })
    await t.gone(Widget, 'w', collected)
    if (sort === 'its export') await t.client.create(Widget, other)
    await t.restart()
    await t.ready(Widget, other.metadata)
    await t.delete(Widget, other.metadata)
    await t.gone(Widget, other.metadata)
    await t.settled()
    expect(uids(await t.childrenIn(t.namespace, t.far))).toEqual(uids(orphans))
  })

  test.each(['running', 'down'])('made while the operator is %s outlive a namesake too', async (state) => {
    await using t = await everySort()
    const orphans = await t.childrenIn(t.namespace, t.far)
    if (state === 'down') await t.stop()
    await t.client.delete(Widget, { name: 'w' }, { propagation: 'Orphan' })
    if (state === 'down') {
      await t.waitFor(Widget, 'w', ({ metadata }) => !metadata.finalizers.includes('orphan'), collected)
      await t.start()
    }
    await t.gone(Widget, 'w', collected)
    expect(await t.list(PodTemplate)).toEqual([])
    await t.apply(Widget, 'w', { spec: { text: 'b', target: t.far } })
    await t.ready(Widget, 'w')
    await t.delete(Widget, 'w')
    await t.gone(ConfigMap, 'b-applied', collected)
    await t.settled()
    expect(uids(await t.childrenIn(t.namespace, t.far))).toEqual(uids(orphans))
  })

  test.each([
    ['Orphan', true],
    ['Foreground', false],
    ['Background', false],
  ])(
    'a %s delete during downtime is known with no child beside the parent, even after a rename',
    async (propagation, isKept) => {
      const far = { namespace: await (await testCluster()).namespace(), name: 'w' }
      const reconcile = (_, { apply }) => apply(ConfigMap, far, {})
      await using t = await runWidgets({ owns: [ConfigMap], reconcile }, { watchNamespaces: [far.namespace] })
      await t.apply(Widget, 'w', {})
      await t.ready(Widget, 'w')
      await t.stop()
      await t.client.delete(Widget, { name: 'w' }, { propagation })
      await t.waitFor(Widget, 'w', ({ metadata }) => metadata.finalizers.length === 1, collected)
      const renamed = { name: 'new', formerNames: ['widget'], owns: [ConfigMap], reconcile }
      await using next = await runWidgets(renamed, { namespace: t.namespace, watchNamespaces: [far.namespace] })
      await next.gone(Widget, 'w')
      expect(Boolean(await t.find(ConfigMap, far))).toBe(isKept)
    },
  )
})
