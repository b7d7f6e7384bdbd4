import { get } from 'node:http'
import { expect, test } from 'vitest'
import { runWidgets, Widget } from '../controller/fixtures/widget.ts'
import { Secret } from '../kinds/index.ts'
import { eventually } from '../testing/index.ts'

const startOptions = { profilingBindAddress: ':0' }

test('profiles name the functions that use CPU and hold memory, and hold no value of a Secret', async () => {
  const kept = []
  function hoardSecret({ data }) {
    kept.push(Array.from({ length: 200_000 }, () => ({ password: data.password })))
  }
  await using t = await runWidgets(
    { watches: [Secret], reconcile: async (_, { get }) => hoardSecret(await get(Secret, 's')) },
    { startOptions },
  )
  const { data } = await t.apply(Secret, 's', { stringData: { password: 'correct-horse-battery' } })
  const { metadata } = await t.apply(Widget, 'w', {})
  await t.settled()
  const { profiling } = t.operator.urls
  expect(profiling).toMatch(/^http:\/\/127\.0\.0\.1:/)
  const profile = async (path) => (await fetch(profiling + path)).text()

  const heap = await profile('/heap')
  const cpu = await eventually(async () => {
    const busy = setInterval(() => t.operator.trigger(t.controller, metadata), 100)
    const text = await profile('/cpu?seconds=0.5').finally(() => clearInterval(busy))
    expect(text).toContain('hoardSecret')
    return text
  })
  expect(heap).toContain('hoardSecret')
  expect(JSON.parse(heap).head.children).not.toEqual([])
  expect(JSON.parse(cpu).samples).not.toEqual([])
  for (const value of ['correct-horse-battery', data.password]) expect(heap + cpu).not.toContain(value)
})

test('is off by default, stays on loopback, and takes one CPU profile at a time', async () => {
  await using t = await runWidgets({ reconcile() {} })
  expect(t.operator.urls.profiling).toBeUndefined()
  await t.stop()
  await expect(t.start({ profilingBindAddress: '0.0.0.0:0' })).rejects.toThrow('no authentication')
  await t.start(startOptions)
  const code = (path, options = {}) =>
    new Promise((resolve) =>
      get(t.operator.urls.profiling + path, options, (reply) => resolve(reply.resume().statusCode)).on(
        'error',
        resolve,
      ),
    )
  expect(await code('/heap', { headers: { host: 'site.example' } })).toBe(403)
  expect(await code('/heap', { method: 'POST' })).toBe(405)
  for (const seconds of ['0', 'x', '301']) expect(await code(`/cpu?seconds=${seconds}`)).toBe(400)

  const leaving = new AbortController()
  const long = [0, 1].map(() => code('/cpu?seconds=300', { signal: leaving.signal }))
  expect(await Promise.race(long)).toBe(409)
  leaving.abort()
  await eventually(async () => (await code('/cpu?seconds=0.01')) === 200)
})
