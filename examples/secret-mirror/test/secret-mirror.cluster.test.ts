import { Namespace, Secret } from 'setpoint/kinds'
import { eventually, testOperator } from 'setpoint/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import operator from '../src/operator.ts'
import { SecretMirror } from '../src/secret-mirror.ts'
import { startRegistry } from './fixtures/registry.ts'

/** An operator, a registry, a source Secret, and two namespaces of which `a` is selected. */
async function arrange() {
  const registry = await startRegistry()
  vi.stubEnv('REGISTRY_URL', registry.url)
  const t = await testOperator(operator, { watchNamespaces: 'all' })
  onTestFinished(async () => {
    registry.mode = 'up'
    await t.close()
    await registry[Symbol.asyncDispose]()
  })
  const name = t.namespace
  const [a, b] = [`${name}-a`, `${name}-b`]
  const select = (namespace: string, selected: boolean) =>
    t.apply(Namespace, namespace, { metadata: { labels: { [name]: String(selected) } } })
  await select(a, true)
  await select(b, false)
  await t.apply(Secret, 'source', { stringData: { token: 'first-value' } })
  const source = { namespace: t.namespace, name: 'source' }
  const create = () =>
    t.apply(SecretMirror, name, { spec: { source, namespaceSelector: { matchLabels: { [name]: 'true' } } } })
  const token = async (namespace: string) => {
    const copy = await t.find(Secret, { namespace, name })
    return copy && atob(copy.data?.token ?? '')
  }
  const status = async () => (await t.get(SecretMirror, name)).status
  const ready = async () => (await status())?.conditions?.find(({ type }) => type === 'Ready')
  return { t, registry, name, a, b, select, create, token, status, ready }
}

test('follows the source and the selector, and cleans up when deleted', async () => {
  const { t, registry, name, a, b, select, create, token, status } = await arrange()
  await create()
  await t.settled()
  expect([await token(a), await token(b)]).toEqual(['first-value', undefined])
  expect(await status()).toMatchObject({ registered: 1, copies: [{ namespace: a, state: 'Registered' }] })

  await t.patch(Secret, 'source', { stringData: { token: 'second-value' } })
  await t.settled()
  expect(await token(a)).toBe('second-value')

  t.clear()
  await t.restart()
  await t.settled()
  expect(t.writes).toEqual([])
  expect(registry.calls).toEqual([`PUT ${a}/${name}`])

  await select(a, false)
  await select(b, true)
  await t.settled()
  expect([await token(a), await token(b)]).toEqual([undefined, 'second-value'])
  expect([...registry.copies]).toEqual([`${b}/${name}`])

  await t.delete(SecretMirror, name)
  await t.gone(Secret, { namespace: b, name })
  expect([...registry.copies]).toEqual([])
})

test('unregisters a copy although its status has been lost', async () => {
  const { t, registry, name, a, select, create, token } = await arrange()
  await create()
  await t.settled()
  await t.stop()
  await t.client.patch(SecretMirror, { name }, { status: null }, { subresource: 'status' })
  await select(a, false)
  await t.start()
  await t.settled()
  expect([await token(a), ...registry.copies]).toEqual([undefined])
})

test('unregisters a copy whose registration was cut short by a crash', async () => {
  const { t, registry, a, select, create, token } = await arrange()
  registry.mode = 'mute'
  await create()
  await eventually(() => registry.copies.size === 1)
  await t.stop()

  registry.mode = 'up'
  await select(a, false)
  await t.start()
  await t.settled()
  expect([...registry.copies]).toEqual([])
  expect(await token(a)).toBeUndefined()
})

test('registers again a namespace that came back after an unanswered unregistration', async () => {
  const { t, registry, name, a, select, create } = await arrange()
  await create()
  await t.settled()
  registry.mode = 'mute'
  await select(a, false)
  await eventually(() => registry.copies.size === 0)
  await t.stop()

  registry.mode = 'up'
  await select(a, true)
  await t.start()
  await t.settled()
  expect([...registry.copies]).toEqual([`${a}/${name}`])
})

test('keeps a copy and the mirror until the registry has let go', async () => {
  const { t, registry, name, a, select, create, token, ready } = await arrange()
  await create()
  await t.settled()
  registry.mode = 'down'
  await select(a, false)
  await t.settled()
  expect(await token(a)).toBe('first-value')
  expect(await ready()).toMatchObject({ status: 'False', message: expect.stringContaining('answered 503') })

  await t.delete(SecretMirror, name)
  await eventually(async () => expect(await ready()).toMatchObject({ reason: 'CleanupFailed' }))
  registry.mode = 'up'
  await t.gone(SecretMirror, name)
  expect([...registry.copies]).toEqual([])
})

test("leaves someone else's Secret alone, and serves the other namespaces", async () => {
  const { t, registry, name, a, b, select, create, token, ready } = await arrange()
  await select(b, true)
  await t.apply(Secret, { namespace: a, name }, { stringData: { token: 'their-value' } })
  await create()
  await t.settled()
  expect([await token(a), await token(b)]).toEqual(['their-value', 'first-value'])
  expect([...registry.copies]).toEqual([`${b}/${name}`])
  expect(await ready()).toMatchObject({ reason: 'NameTaken' })
})

test('keeps the copies while the source is missing, and follows it to another type', async () => {
  const { t, a, create, token, ready } = await arrange()
  await create()
  await t.settled()
  await t.delete(Secret, 'source')
  await t.settled()
  expect(await ready()).toMatchObject({ status: 'False', reason: 'SourceMissing' })
  expect(await token(a)).toBe('first-value')

  await t.apply(Secret, 'source', { type: 'example.com/token', stringData: { token: 'second-value' } })
  await t.settled()
  expect(await ready()).toMatchObject({ status: 'True' })
  expect(await token(a)).toBe('second-value')
})
