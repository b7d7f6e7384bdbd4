import { Registry } from 'prom-client'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { ConfigError, defineService } from '../index.ts'
import { fakeClock } from '../queue/fixtures/fake-clock.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { createServiceHost } from './host.ts'
import { servicesOf, usedBy } from './uses.ts'

function hosted(user, overrides = []) {
  const [clock, registry, warnings, fatal] = [fakeClock(), new Registry(), [], []]
  const log = { ...silentLogger, warn: (...args) => warnings.push(args.at(-1)), child: () => log }
  const options = { operator: 'app', services: servicesOf([user]), roots: usedBy(user), overrides, log, env: {} }
  const host = createServiceHost(options, clock)
  host.start(registry, (error) => fatal.push(error.message))
  return { host, clock, registry, warnings, fatal }
}

test('a start that fails is named, measured and tried again with backoff, and holds up only its users', async () => {
  const signals = []
  let isUp = false
  const pool = defineService({
    start: ({ signal }) => (signals.push(signal), isUp ? 'pool' : Promise.reject(new Error('connection\nrefused'))),
  })
  const [backend, other] = [
    defineService({ uses: { pool }, start: () => 'backend' }),
    defineService({ start: () => 1 }),
  ]
  const { host, clock, registry, warnings } = hosted({ uses: { other }, externals: [{ uses: { backend } }] })
  await clock.advance(60_000)
  await host.tried([backend])
  expect(signals.length).toBeLessThan(12)
  expect(signals.every(({ aborted }) => aborted)).toBe(true)
  expect(warnings[0]).toBe('Service "pool" cannot start: connection refused. It will be tried again.')
  expect(host.whyUnavailable([backend])).toMatch(/^Service "backend" waits for another. Service "pool" cannot start/)
  expect(host.whyUnavailable([other])).toBeUndefined()
  expect(await registry.metrics()).toContain('setpoint_service_ready{name="pool"} 0')

  isUp = true
  await clock.advance(30_000)
  expect([host.get(backend), host.problems(), signals.at(-1).aborted]).toEqual(['backend', [], false])
  await host.stop()
  expect([signals.at(-1).aborted, clock.pending]).toEqual([true, 0])
})

test('a start that hangs is given up, and its late value is stopped', async () => {
  const [answers, stopped] = [[], []]
  const slow = defineService({
    start: () => new Promise((resolve) => answers.push(resolve)),
    stop: (value) => stopped.push(value),
  })
  const { host, clock, warnings } = hosted({ uses: { slow } })
  await clock.advance(61_000)
  expect(warnings).toEqual([expect.stringContaining('not started after 10s'), expect.stringContaining('within 60s')])
  answers[0]('first')
  await clock.advance()
  expect(() => host.get(slow)).toThrow('cannot start')
  const stopping = host.stop()
  answers[1]('second')
  await stopping
  expect([stopped, clock.pending]).toEqual([['first', 'second'], 0])
})

test('a ConfigError is not tried again', async () => {
  const bad = defineService({ start: () => Promise.reject(new ConfigError('The region does not exist.')) })
  const { clock, fatal } = hosted({ uses: { bad } })
  await clock.advance()
  expect([fatal, clock.pending]).toEqual([['Service "bad" cannot start: The region does not exist.'], 0])
})

test('readiness follows a check that fails, throws or hangs, with one warning for each outage', async () => {
  let check = () => false
  const db = defineService({ start: () => 1, ready: () => check() })
  const { host, clock, warnings } = hosted({ uses: { db } })
  const after = async (next) => ((check = next), await clock.advance(10_000), host.problems().join())
  expect(await after(check)).toBe('Service "db" is not ready: its check gave false.')
  expect(await after(() => Promise.reject(new Error('gone')))).toBe('Service "db" is not ready: gone.')
  expect(await after(() => new Promise(() => {}))).toMatch(/no answer within 5s/)
  expect(host.whyUnavailable([db])).toBeUndefined()
  expect(await after(() => {})).toBe('')
  expect(warnings).toHaveLength(1)
})

test('a stop that throws or hangs does not keep the others from stopping', async () => {
  const stopped = []
  const first = defineService({ start() {}, stop: () => stopped.push('first') })
  const throwing = defineService({ start() {}, stop: () => Promise.reject(new Error('no')) })
  const hanging = defineService({ start() {}, stop: () => new Promise(() => {}) })
  const { host, clock, warnings } = hosted({ uses: { first, throwing, hanging } })
  await clock.advance()
  await Promise.all([host.stop(), clock.advance(5000)])
  expect([stopped, warnings.length]).toEqual([['first'], 2])
})

test('a replacement needs no settings, and may name a service from another copy of its module', () => {
  const declare = (name) => defineService({ name, config: z.object({ url: z.url() }) })
  const [backend, unnamed] = [declare('backend'), declare()]
  expect(hosted({ uses: { backend } }, [declare('backend').withValue('fake')]).host.get(backend)).toBe('fake')
  expect(() => hosted({ uses: { unnamed } }, [declare().withValue('fake')])).toThrow('Give its defineService a "name"')
})
