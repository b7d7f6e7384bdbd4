import { once } from 'node:events'
import { describe, test } from 'vitest'
import { defineOperator, defineService, defineTask } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { eventually, testOperator } from '../testing/index.ts'

const TIMINGS = { leaseDuration: '6s', renewDeadline: '4s', retryPeriod: '500ms' }
const permissions = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['create'] }]

describe.concurrent('a task', () => {
  test('runs without an election, again after a failure, and on the clock', async ({ expect, onTestFinished }) => {
    const signals = []
    const run = ({ signal }) => {
      if (signals.push(signal) < 3) throw new Error('not yet')
    }
    const t = await testOperator(
      defineOperator({ name: 'alone', tasks: [defineTask({ name: 'sweep', every: '1h', run })] }),
    )
    onTestFinished(() => t.close())
    await eventually(() => signals.length === 3)
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, false])
    expect(await t.metric('setpoint_task_errors_total', { name: 'sweep' })).toBe(2)
    expect(t.logs).toContainEqual(expect.objectContaining({ level: 'error', task: 'sweep', failures: 2 }))
    await t.clock.advance('61m')
    await eventually(() => signals.length === 4)
    await t.stop()
    expect(signals[3].aborted).toBe(true)
  })

  test.for([{ leaderElect: true }, { shards: 4 }])(
    'runs on one replica at a time with %j',
    async (mode, { expect, onTestFinished }) => {
      const replica = defineService({ start: () => 'first' })
      const names = ['a', 'b', 'c', 'd']
      const running = new Map(names.map((name) => [name, []]))
      let most = 0
      const tasks = names.map((name) =>
        defineTask({
          name,
          uses: { replica },
          async run({ services, signal }) {
            most = Math.max(most, running.get(name).push(services.replica))
            await once(signal, 'abort')
            await new Promise((resolve) => setTimeout(resolve, 300))
            running.get(name).shift()
          },
        }),
      )
      const holders = () => [...running.values()].map(String)
      const operator = defineOperator({ name: `single-${Object.keys(mode)[0].toLowerCase()}`, tasks })
      const t = await testOperator(operator, { startOptions: mode })
      onTestFinished(() => t.close())
      await eventually(() => holders().every((each) => each === 'first'))
      const second = await operator.start({
        ...mode,
        kubeconfig: t.proxy.kubeconfig,
        operatorNamespace: t.operatorNamespace,
        log: silentLogger,
        services: [replica.withValue('second')],
      })
      onTestFinished(() => second.stop())
      await second.ready()
      if (mode.shards) await eventually(() => holders().includes('second') && holders().includes('first'))
      await t.stop()
      await eventually(() => holders().every((each) => each === 'second'))
      expect(most).toBe(1)
    },
  )

  test('is signalled and cannot write once the Lease is lost, and starts again with it', async ({
    expect,
    onTestFinished,
  }) => {
    const contexts = []
    const tasks = [defineTask({ name: 'sweep', run: (context) => contexts.push(context) })]
    const t = await testOperator(defineOperator({ name: 'losing', tasks, permissions }), {
      startOptions: { leaderElect: true, ...TIMINGS },
    })
    onTestFinished(() => t.close())
    const write = ({ client }, name) =>
      client.create(ConfigMap, { metadata: { namespace: t.namespace, name } }, { signal: new AbortController().signal })
    await eventually(() => contexts.length === 1)
    let isCutOff = true
    t.proxy.intercept(({ resource }) => (isCutOff && resource === 'leases' ? 'drop' : undefined))
    await eventually(() => contexts[0].signal.aborted)
    isCutOff = false
    await eventually(() => contexts.length === 2)
    await expect(write(contexts[0], 'stale')).rejects.toThrow('Cannot write')
    await write(contexts[1], 'fresh')
  })
})
