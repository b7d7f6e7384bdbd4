import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, watching } from '../../index.ts'
import { ConfigMap, Secret } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget } from '../fixtures/widget.ts'

const echoed = (t, name, echo) => t.waitFor(Widget, name, ({ status }) => status.echo === echo)
const requestsFor = (t, resource) =>
  t.proxy.requests.filter((each) => each.resource === resource).map(({ verb }) => verb)

describe.concurrent('reads', () => {
  test('a watched object comes frozen from the cache, and triggers exactly those that read it', async () => {
    const seen = []
    await using t = await runWidgets({
      watches: [ConfigMap],
      async reconcile({ spec }, { get, setStatus }) {
        const config = await get(ConfigMap, spec.target)
        if (config) seen.push(config)
        await setStatus({ echo: config?.data.a ?? 'absent' })
      },
    })
    for (const name of ['a', 'b']) await t.apply(Widget, name, { spec: { target: name } })
    await t.settled()
    t.clear()
    await t.apply(ConfigMap, 'a', { data: { a: 'here' } })
    await echoed(t, 'a', 'here')
    await t.delete(ConfigMap, 'a')
    await echoed(t, 'a', 'absent')
    expect(t.reconciles.filter(({ object }) => object.name === 'b')).toEqual([])
    expect(requestsFor(t, 'configmaps')).not.toContain('get')
    expect([Object.isFrozen(seen[0].data), seen[0].metadata.managedFields]).toEqual([true, undefined])
  })

  test('a list by label or index follows objects as they enter and leave it', async () => {
    await using t = await runWidgets({
      watches: [watching(ConfigMap, { labels: { app: 'w' }, indexes: { colour: ({ data }) => data.colour } })],
      async reconcile(_, { list, setStatus }) {
        const names = async (query) => (await list(ConfigMap, query)).map(({ metadata }) => metadata.name).join('')
        await setStatus({
          echo: `${await names({ labels: { app: 'w' } })}/${await names({ index: { colour: 'red' } })}`,
        })
      },
    })
    await t.apply(Widget, 'w', {})
    const metadata = { labels: { app: 'w' } }
    await t.apply(ConfigMap, 'c', { metadata })
    await t.apply(ConfigMap, 'b', { metadata, data: { colour: 'red' } })
    await t.apply(ConfigMap, 'a', { metadata, data: { colour: 'blue' } })
    await echoed(t, 'w', 'abc/b')
    await t.apply(ConfigMap, 'b', { data: { colour: 'red' } })
    await echoed(t, 'w', 'ac/')
  })

  test('a metadata-only watch maps to parents through their index, and get gives the whole object', async () => {
    const mapped = []
    await using t = await runWidgets({
      indexes: { target: ({ spec }) => spec.target },
      watches: [
        watching(Secret, {
          metadataOnly: true,
          fields: 'type=example.com/w',
          map: (secret, parents) => (mapped.push(secret), parents({ index: { target: secret.metadata.name } })),
        }),
      ],
      reconcile: async (_, { store, setStatus }) => setStatus({ echo: (await store(Secret).get('s'))?.data.a }),
    })
    await t.apply(Widget, 'w', { spec: { target: 's' } })
    await t.ready(Widget, 'w')
    await t.apply(Secret, 'other', {})
    await t.apply(Secret, 's', { type: 'example.com/w', data: { a: 'eA==' } })
    await echoed(t, 'w', 'eA==')
    expect(mapped.map(({ metadata, data }) => [metadata.name, data])).toEqual([['s', undefined]])
  })

  test('reads need no watch, writes need their verbs, and an undeclared kind is named', async () => {
    await using t = await runWidgets({
      reads: [ConfigMap],
      writes: [{ kind: ConfigMap, verbs: ['patch'] }],
      async reconcile({ spec }, { get, store, setStatus }) {
        if (spec.text === 'stray') await get(Secret, 's')
        await store(ConfigMap).patch('c', { data: { b: 'patched' } })
        await setStatus({
          echo: (await get(ConfigMap, 'c')).data.b,
          note: await store(ConfigMap)
            .delete('c')
            .catch(({ reason }) => reason),
        })
      },
    })
    await t.apply(ConfigMap, 'c', {})
    await t.apply(Widget, 'w', {})
    expect((await echoed(t, 'w', 'patched')).status.note).toBe('Forbidden')
    expect(requestsFor(t, 'configmaps')).not.toContain('watch')
    await t.apply(Widget, 'w', { spec: { text: 'stray' } })
    await t.waitFor(Widget, 'w', (widget) =>
      conditionsOf(widget).Stalled?.message.includes('Cannot use secrets: add it to'),
    )
  })

  test('controllers share one watch for each kind and selector', async () => {
    const controllers = ['one', 'two'].map((name) =>
      defineController(Widget, { name, owns: [ConfigMap], reconcile() {} }),
    )
    await using t = await testOperator(defineOperator({ name: 'widgets', controllers }))
    await eventually(() => t.proxy.requests.filter(({ verb }) => verb === 'watch').length >= 2)
    await t.settled()
    expect(
      t.proxy.requests
        .filter(({ verb }) => verb === 'watch')
        .map(({ resource }) => resource)
        .sort(),
    ).toEqual(['configmaps', 'widgets'])
  })
})
