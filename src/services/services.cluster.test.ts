import { describe, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineOperator, defineService } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { testOperator } from '../testing/index.ts'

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
})
