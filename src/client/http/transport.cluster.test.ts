import { execFile } from 'node:child_process'
import { inspect, promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { ConfigMap, Lease } from '../../kinds/index.ts'
import { eventually } from '../../testing/eventually.ts'
import { entriesIn, failure, proxied, watching } from '../fixtures/setup.ts'

const times = <T>(length: number, make: (i: number) => T) => Array.from({ length }, (_, i) => make(i))

describe.each([false, true])('HTTP/1.1: %s', (http1) => {
  test('fault 7: ten 429s with Retry-After are waited out, and the write happens once', async () => {
    const { client, proxy, key } = await proxied({ http1 })
    const arrivals: number[] = []
    proxy.intercept(() => void arrivals.push(performance.now()))
    proxy.answer({}, { code: 429, headers: { 'Retry-After': '1' } })
    proxy.answer({}, { code: 429, headers: { 'Retry-After': '0' } }, { times: 9 })
    await client.create(ConfigMap, { metadata: key('a') })
    expect(proxy.writes.map(({ code }) => code)).toEqual([...times(10, () => 429), 201])
    expect(arrivals[1] - arrivals[0]).toBeGreaterThan(990)
  })

  test('a write whose response is lost is not repeated, and a read is', async () => {
    const { client, proxy, key } = await proxied({ http1 })
    proxy.loseResponse({}, { times: 2 })
    await expect(client.create(ConfigMap, { metadata: key('a') })).rejects.toThrow('may or may not have been made')
    expect(await client.find(ConfigMap, key('a'))).toBeDefined()
    expect(proxy.requests.map(({ verb, code }) => `${verb} ${code}`)).toEqual(['create 201', 'get 200', 'get 200'])
  })

  test('a reset fails a watch, and a close by the server ends it', async () => {
    const { client, proxy, namespace } = await proxied({ http1 })
    const [closed, cut] = [await watching(client, namespace), () => watching(client, namespace)]
    proxy.closeWatches()
    expect(await closed.ended).toBeUndefined()
    const watch = await cut()
    proxy.reset()
    expect(await watch.ended).toMatchObject({ name: 'ConnectionError' })
  })

  test('a request that gets no answer times out, and an aborted one ends with its reason', async () => {
    const { client, proxy, key } = await proxied({ http1, requestTimeout: 1500, maxConcurrentRequests: 1 })
    const held = proxy.holdResponse({}, { times: 2 })
    const stop = new AbortController()
    const aborted = times(20, () => failure(client.find(ConfigMap, key('a'), { signal: stop.signal })))
    await held.reached
    stop.abort('enough')
    expect(new Set(await Promise.all(aborted))).toEqual(new Set(['enough']))
    await expect(client.find(ConfigMap, key('a'))).rejects.toThrow('no complete answer within 1.5 s')
    expect(await client.find(ConfigMap, key('a'))).toBeUndefined()
  })

  test('close() fails what is in flight and leaves no connection', async () => {
    const { client, proxy, key, namespace } = await proxied({ http1 })
    const watch = await watching(client, namespace)
    const held = proxy.holdResponse({})
    const pending = [failure(client.find(ConfigMap, key('a'))), watch.ended]
    await held.reached
    pending.push(failure(client.find(Lease, key('dialling'))))
    await client.close()
    for (const error of await Promise.all([...pending, failure(client.list(ConfigMap))]))
      expect(error.message).toBe('The client was closed.')
    await expect.poll(() => proxy.connections).toBe(0)
  })

  test('a script that never closes its client finishes its calls and exits', async () => {
    const { proxy, namespace } = await proxied({ http1 })
    const script = `
      import { connect } from 'setpoint/client'
      import { Namespace } from 'setpoint/kinds'
      const client = await connect({ kubeconfig: process.argv[1] })
      for await (const event of client.watch(Namespace, { resourceVersion: '0' })) break
      await client.list(Namespace)
      console.log((await client.get(Namespace, { name: '${namespace}' })).kind)`
    const args = ['--input-type=module', '-e', script, proxy.kubeconfig]
    expect(await promisify(execFile)(process.execPath, args, { timeout: 60_000 })).toEqual({
      stdout: 'Namespace\n',
      stderr: '',
    })
  })

  test.concurrent(
    'notices a silent connection, and the next request does not wait on a dead one',
    async ({ onTestFinished }) => {
      const { client, proxy, namespace, key } = await proxied({ http1 }, onTestFinished as never)
      const watch = await watching(client, namespace)
      await Promise.all(times(3, () => client.find(ConfigMap, key('a'))))
      proxy.blackhole()
      expect(await watch.ended).toMatchObject({
        name: 'ConnectionError',
        message: expect.stringMatching(/silent for (\d|10) s/),
      })
      expect((await client.create(ConfigMap, { metadata: key('a') })).metadata.name).toBe('a')
    },
  )
})

test('a quiet watch hears pings, and survives an event loop that was blocked for longer than a dead connection lasts', async () => {
  const { direct, namespace, put } = await proxied()
  const watch = await watching(direct, namespace)
  await eventually(() => watch.state.contacts > 1)
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 8500)
  await put('a')
  await expect.poll(() => watch.events).toMatchObject([{ name: 'a' }])
})

test('gives up after ten retries, and does not retry without Retry-After', async () => {
  const { client, proxy } = await proxied()
  const busy = proxy.answer({}, { code: 503, headers: { 'retry-after': '0' } }, { times: Infinity })
  await expect(client.list(ConfigMap)).rejects.toMatchObject({ code: 503 })
  expect(busy.hits).toBe(11)
  busy.end()
  proxy.answer({}, { code: 429 })
  await expect(client.list(ConfigMap)).rejects.toMatchObject({ code: 429 })
})

test.each([500, 502, 504])('obeys Retry-After on a %i, unless a write could then be made twice', async (code) => {
  const { client, proxy, key, namespace } = await proxied()
  const reply = { code, headers: { 'retry-after': '0' } }
  const afterFailure = (call) => (proxy.answer({}, reply), call())
  await afterFailure(() => client.create(ConfigMap, { metadata: key('a') }))
  await afterFailure(() => client.get(ConfigMap, key('a')))
  expect(proxy.requests.map((each) => each.code)).toEqual([code, 201, code, 200])

  proxy.clear()
  for (const call of [
    () => client.create(ConfigMap, { metadata: { namespace, generateName: 'b-' } }),
    () => client.patch(ConfigMap, key('a'), [{ op: 'add', path: '/data', value: {} }]),
  ])
    await expect(afterFailure(call)).rejects.toMatchObject({ code })
  expect(proxy.requests).toHaveLength(2)

  // The first attempt is stored, so the conflict of the second must not read as "someone else has that name".
  const stored = proxy.intercept((_, forward) => forward().then(() => (stored.end(), reply)))
  await expect(client.create(ConfigMap, { metadata: key('c') })).rejects.toMatchObject({ code })
  expect(proxy.requests.at(-1).code).toBe(409)
})

test('a list whose page token expires begins again without pages, and gives each object once', async () => {
  const { client, direct, proxy, namespace, key, put } = await proxied()
  for (const name of ['a', 'b', 'c']) await put(name)
  proxy.intercept(async ({ path }) => {
    if (path.includes('continue=')) return (await direct.delete(ConfigMap, key('a')), { code: 410 })
  })
  const listed = await client.list(ConfigMap, { namespace, labels: { test: 'yes' }, pageSize: 1 })
  expect(listed.map(({ metadata }) => metadata.name)).toEqual(['b', 'c'])
  expect(proxy.requests.map(({ path }) => path.includes('limit='))).toEqual([true, true, false])
})

test('beforeSend runs after each wait, and what it throws stops the attempt', async () => {
  const { client, proxy, key } = await proxied()
  proxy.answer({}, { code: 429, headers: { 'retry-after': '0' } })
  const beforeSend = () => {
    if (proxy.requests.length > 0) throw new Error('lease lost')
  }
  await expect(client.call({ verb: 'delete', kind: ConfigMap, ...key('a'), beforeSend })).rejects.toThrow('lease lost')
  expect(proxy.requests).toHaveLength(1)
})

test('bounds concurrency, and lets Leases, watches and urgent calls past a full queue', async () => {
  const { client, proxy, key, namespace } = await proxied({ maxConcurrentRequests: 3 })
  const held = proxy.holdResponse({ verb: 'get', resource: 'configmaps' }, { times: Infinity })
  const queued = Promise.all(times(10, () => client.find(ConfigMap, key('a'))))
  await expect.poll(() => held.hits).toBe(3)
  await client.create(Lease, { metadata: key('l') })
  for await (const event of client.watch(Lease, { namespace, resourceVersion: '0' })) if (event.type === 'ADDED') break
  await client.list(ConfigMap, { namespace, urgent: true })
  await client.create(ConfigMap, { metadata: key('b') }, { urgent: true })
  expect([held.hits, proxy.connections]).toEqual([3, 4])
  held.end()
  expect(await queued).toHaveLength(10)
})

test("opens more connections when watches exceed the server's stream limit", async () => {
  const { client, proxy, namespace, put } = await proxied()
  const watches = await Promise.all(times(120, () => watching(client, namespace)))
  await put('a')
  await eventually(() => watches.every(({ events }) => events.length === 1))
  expect(proxy.connections).toBe(3)
})

test('GOAWAY loses and repeats no write', async () => {
  const { client, proxy, key } = await proxied({ maxConcurrentRequests: 8 })
  proxy.intercept(() => (proxy.requests.length % 20 === 0 ? proxy.goAway() : undefined))
  await Promise.all(times(100, (i) => client.create(ConfigMap, { metadata: key(`a${i}`) })))
  expect(proxy.writes.map(({ code }) => code)).toEqual(times(100, () => 201))
})

test('410 is an ApiError as a status, inside the stream and on a later page', async () => {
  const { client, proxy, namespace, put } = await proxied()
  const expired = { name: 'ApiError', code: 410 }
  const watch = await watching(client, namespace)
  proxy.expireWatches()
  expect(await watch.ended).toMatchObject(expired)
  for (const inStream of [false, true]) {
    proxy.answer({ verb: 'watch' }, { code: 410, inStream })
    expect(await (await watching(client, namespace)).ended).toMatchObject(expired)
  }
  await Promise.all([put('a'), put('b')])
  proxy.answer(({ path }) => path.includes('continue='), { code: 410 })
  await expect(client.listEach(ConfigMap, { namespace, pageSize: 1 }, () => {})).rejects.toMatchObject(expired)
  expect(proxy.requests.find(({ verb }) => verb === 'watch')?.path).toMatch(
    /allowWatchBookmarks=true.*timeoutSeconds=[345]\d\d$/,
  )
})

test('a slow reader of a watch loses nothing', async () => {
  const { client, namespace, put } = await proxied()
  const { resourceVersion } = (await put('first')).metadata
  const events = client
    .watch(ConfigMap, { namespace, resourceVersion, labels: { test: 'yes' } })
    [Symbol.asyncIterator]()
  const first = events.next()
  for (let i = 0; i < 6; i++) await put(`a${i}`, { a: 'x'.repeat(800_000) })
  const names = [(await first).value.object.metadata.name]
  while (names.length < 6) names.push((await events.next()).value.object.metadata.name)
  expect(names).toEqual(times(6, (i) => `a${i}`))
  await events.return?.()
})

test('bounds the size of a reply, a listed object and an event, but not of a full page', async () => {
  const { client, proxy, namespace, key, put } = await proxied({ maxResponseBytes: 20_000 })
  await Promise.all(times(5, (i) => put(`a${i}`, { a: 'x'.repeat(10_000) })))
  const watch = await watching(client, namespace)
  await put('large', { a: 'x'.repeat(30_000) })
  expect(await watch.ended).toMatchObject({ message: expect.stringContaining('maxResponseBytes') })
  await expect(client.get(ConfigMap, key('large'))).rejects.toThrow('larger than 20000 bytes')
  await expect(client.list(ConfigMap, { namespace })).rejects.toThrow('larger than 20000 bytes')
  proxy.answer({}, { code: 200, body: { items: times(5000, () => ({ metadata: {} })) } })
  await expect(client.list(ConfigMap)).rejects.toThrow('larger than 20000 bytes')
})

test.each([
  '',
  '<html>hunter2</html>',
  '{}',
  '{"items":[{"metadata":{}},',
  '{"items":[{"hunter2"}]}',
  '{"items":[{}]}',
  'null',
])('does not take %j for a list, nor quote it', async (body) => {
  const { client, proxy } = await proxied()
  proxy.answer({}, { code: 200, body })
  const error = await failure(client.list(ConfigMap))
  expect(error.message).toContain('not the JSON of a Kubernetes API server')
  expect(inspect(error)).not.toContain('hunter2')
})

test("reports a gateway's plain text, without our token", async () => {
  const { client, proxy } = await proxied()
  const { token } = (await entriesIn(proxy.kubeconfig)).user
  proxy.answer({}, { code: 502, body: `no upstream for Bearer ${token}` })
  await expect(client.list(ConfigMap)).rejects.toMatchObject({
    reason: 'BadGateway',
    message: 'Cannot list configmaps: 502 Bad Gateway: no upstream for Bearer [hidden].',
  })
})
