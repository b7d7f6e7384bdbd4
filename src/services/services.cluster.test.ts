import { describe, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineOperator, defineService, defineValidator, deny } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { noteKind } from '../manifests/fixtures/operator.ts'
import { planOperator } from '../plan/plan.ts'
import { eventually, testOperator, verify } from '../testing/index.ts'

describe.concurrent('services', () => {
  test('start once, reach handlers, and stop in reverse order after the last handler', async ({
    expect,
    onTestFinished,
  }) => {
    const seen = []
    const pool = defineService({
      config: z.object({ size: z.int().default(2), endpoint: z.url() }),
      start: ({ config }) => (seen.push('start pool'), config),
      stop: () => void seen.push('stop pool'),
    })
    const backend = defineService({
      uses: { pool },
      start: ({ services }) => (seen.push('start backend'), `${services.pool.endpoint} ${services.pool.size}`),
      stop: () => void seen.push('stop backend'),
    })
    const running = {}
    running.promise = new Promise((resolve) => (running.resolve = resolve))
    const configs = defineController(ConfigMap, {
      labels: { app: 'a' },
      uses: { backend },
      async reconcile(_, { services, signal }) {
        running.resolve(services.backend)
        await new Promise((resolve) => signal.addEventListener('abort', () => setTimeout(resolve, 20)))
        seen.push('handler ended')
      },
    })
    const operator = defineOperator({ name: 'ordered', controllers: [configs] })
    const t = await testOperator(operator, { services: [pool.withSettings({ endpoint: 'http://db' })] })
    onTestFinished(() => t.close())
    await t.apply(ConfigMap, 'a', { metadata: { labels: { app: 'a' } } })
    expect(await running.promise).toBe('http://db 2')
    await t.stop()
    expect(seen.splice(0)).toEqual(['start pool', 'start backend', 'handler ended', 'stop backend', 'stop pool'])

    const replaced = new Promise((resolve) => (running.resolve = resolve))
    await t.start({ services: [backend.withValue('fake')] })
    expect(await replaced).toBe('fake')
    await t.stop()
    expect(seen).toEqual(['handler ended'])
  })

  test('that are down show in readiness and on objects, with no secret, until they are up', async ({
    expect,
    onTestFinished,
  }) => {
    const token = 'hunter2-hunter2'
    let isUp = false
    const backend = defineService({
      config: z.object({ token: z.string() }),
      secrets: ['token'],
      start: ({ config }) => (isUp ? config : Promise.reject(new Error(`${config.token} was refused`))),
    })
    const Note = noteKind('outage')
    const notes = defineController(Note, {
      uses: { backend },
      reconcile: (_, { services, event }) => event('Normal', 'Used', `Used ${services.backend.token}`),
    })
    const operator = defineOperator({ name: 'outage', controllers: [notes] })
    const t = await testOperator(operator, {
      start: false,
      services: [backend.withSettings({ token })],
      startOptions: { healthProbeBindAddress: '127.0.0.1:0' },
    })
    onTestFinished(() => t.close())
    await t.apply(Note, 'a', { spec: { text: 'a' } })
    const starting = t.start()
    const message = 'Service "backend" cannot start: (masked) was refused.'
    const { status } = await t.waitFor(Note, 'a', (note) => note.status?.conditions)
    expect(status.conditions[0]).toMatchObject({
      type: 'Ready',
      status: 'False',
      reason: 'ServiceUnavailable',
      message,
    })
    const probe = (path) => fetch(t.operator.urls.health + path)
    expect(await (await probe('/readyz')).text()).toBe(`${message}\n`)
    for (const path of ['/healthz', '/readyz/conversion']) expect((await probe(path)).status).toBe(200)
    const plan = (...services) =>
      planOperator(operator, { kubeconfig: t.cluster.kubeconfig, namespaces: [t.namespace], services })
    await expect(plan(backend.withSettings({ token }))).rejects.toThrow(`Cannot plan outage. ${message}`)
    expect(await plan(backend.withValue({ token: 'fake' }))).toMatchObject({ objects: 1, errors: [] })

    isUp = true
    await starting
    await t.ready(Note, 'a')
    await eventually(async () => (await t.events(Note)).some((event) => event.message === 'Used (masked)'))
    expect(JSON.stringify(t.logs)).not.toContain(token)
  })

  test('reach webhooks', async ({ expect, onTestFinished }) => {
    const rules = defineService({ config: z.object({ banned: z.string() }) })
    const Note = noteKind('banning')
    const check = defineValidator(Note, {
      uses: { rules },
      validate: ({ spec }, { services }) => (spec.text === services.rules.banned ? deny('It is banned.') : undefined),
    })
    const operator = defineOperator({ name: 'banning', webhooks: [check] })
    await expect(operator.start()).rejects.toThrow('give --rules-banned, or set BANNING_RULES_BANNED.')
    const t = await testOperator(operator, { services: [rules.withSettings({ banned: 'spam' })] })
    onTestFinished(() => t.close())
    await expect(t.apply(Note, 'a', { spec: { text: 'spam' } })).rejects.toThrow('It is banned.')
  })

  test('are replaced once for each run of verify, across its restarts', { timeout: 300_000 }, async ({ expect }) => {
    const declare = () => defineService({ name: 'backend', start: () => Promise.reject(new Error('unreachable')) })
    const [Note, made] = [noteKind('verified'), new Map()]
    const { findings, text } = await verify({
      operator() {
        const reconcile = ({ metadata }, { services }) => void services.backend.add(metadata.name)
        const notes = defineController(Note, { uses: { backend: declare() }, reconcile })
        return defineOperator({ name: 'verified', controllers: [notes] })
      },
      samples: [{ apiVersion: Note.apiVersion, kind: 'Note', metadata: { name: 'demo' }, spec: { text: 'a' } }],
      services: ({ namespace }) => [declare().withValue(made.set(namespace, new Set()).get(namespace))],
      only: ['quiet'],
    })
    expect(findings, text).toEqual([])
    expect([...made.values()]).toContainEqual(new Set(['demo']))
  })
})
