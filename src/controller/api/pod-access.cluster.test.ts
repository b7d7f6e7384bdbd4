import { once } from 'node:events'
import { connect as connectTcp } from 'node:net'
import { inspect } from 'node:util'
import { describe, expect, test } from 'vitest'
import { failure } from '../../client/fixtures/setup.ts'
import { connect, createPods } from '../../client/index.ts'
import { defineController, defineOperator, podAccess } from '../../index.ts'
import { Pod, Secret } from '../../kinds/index.ts'
import { formatChange, formatSummary } from '../../plan/format.ts'
import { planOperator } from '../../plan/plan.ts'
import { eventually } from '../../testing/index.ts'
import { gate, podTemplate, runWidgets, Widget } from '../fixtures/widget.ts'
import { WriteGuard } from '../reconcile/interceptors.ts'
import { accessOf } from './access.ts'

async function withPods({ onTestFinished }, declaration, options) {
  const t = await runWidgets(declaration, options)
  onTestFinished(() => t.close())
  for (const name of ['db', 'other']) await t.apply(Pod, name, podTemplate())
  for (const name of ['db', 'other']) await t.ready(Pod, name)
  return t
}

test('grants only what is declared', () => {
  const granted = (rights) =>
    accessOf(defineController(Widget, { pods: podAccess(rights), reconcile() {} }))
      .filter(({ kind }) => kind === Pod)
      .map(({ kind, ...rest }) => rest)
  expect(granted({ logs: true })).toEqual([{ subresource: 'log', verbs: ['get'] }])
  expect(granted({ exec: { names: ['db'] }, portForward: { namespaces: ['shop'] } })).toEqual([
    { subresource: 'exec', verbs: ['get', 'create'], names: ['db'] },
    { subresource: 'portforward', verbs: ['get', 'create'], namespaces: ['shop'] },
  ])
  for (const rights of [{ attach: true }, { exec: false }, { exec: { name: 'db' } }, { exec: { names: [] } }, ['exec']])
    expect(() => podAccess(rights)).toThrow('Cannot declare access to pods')
  expect(() => defineController(Widget, { pods: { exec: true }, reconcile() {} })).toThrow('podAccess()')
})

describe.concurrent('in a handler', () => {
  test('works within its rights and through interceptors, and is refused outside them', async (context) => {
    const [seen, intercepted] = [gate(), []]
    const stream = (call, next) => (intercepted.push(`${call.subresource} ${call.name}`), next(call))
    const t = await withPods(context, {
      pods: podAccess({ exec: { names: ['db'] }, logs: true }),
      middleware: [({ intercept }, next) => (intercept({ stream }), next())],
      async reconcile(_, { pods }) {
        const { stdout } = await pods.exec('db', ['whoami'])
        const refusals = [await failure(pods.exec('other', ['whoami'])), await failure(pods.portForward('db', 80))]
        seen.open([stdout, await pods.logs('other'), ...refusals.map(({ message }) => message)])
      },
    })
    const script = t.node.onExec({}, { stdout: 'root' })
    t.node.onLogs('other', 'up\n')
    await t.apply(Widget, 'a', {})
    expect(await seen.opened).toEqual([
      'root',
      'up\n',
      expect.stringContaining('cannot get resource "pods/exec"'),
      expect.stringContaining('add "portForward: true"'),
    ])
    await t.ready(Widget, 'a')
    await t.settled()
    expect(script.calls.map(({ pod }) => pod.metadata.name)).not.toContain('other')
    expect(intercepted.slice(0, 3)).toEqual(['exec db', 'exec other', 'log other'])
    expect(t.reconciles[0].streams).toMatchObject([
      { program: 'whoami', exitCode: 0 },
      { error: expect.any(String) },
      {},
    ])
  })

  test('cuts what is open when the reconcile ends, and opens nothing later', async (context) => {
    const left = gate()
    const t = await withPods(context, {
      pods: podAccess({ exec: true, portForward: true }),
      async reconcile(_, { pods }) {
        const running = failure(pods.exec('db', ['sleep'], { signal: new AbortController().signal }))
        left.open({ pods, running, socket: await pods.portForward('db', 80), listener: await pods.listen('db', 80) })
      },
    })
    t.node.onExec('db', () => gate().opened)
    t.node.onPortForward('db', 80, () => {})
    await t.apply(Widget, 'a', {})
    const { pods, running, socket, listener } = await left.opened
    expect((await running).message).toContain('after the handler has returned')
    await eventually(() => expect(socket.destroyed).toBe(true))
    await expect(once(connectTcp(listener.port, listener.host), 'connect')).rejects.toThrow('ECONNREFUSED')
    await expect(pods.exec('db', ['ls'])).rejects.toThrow('after the handler has returned')
  })

  test("obeys the context's signal beside its own, and the Lease", async (context) => {
    const ended = gate()
    const t = await withPods(context, {
      pods: podAccess({ exec: true }),
      reconcile: async (_, { pods, signal }) =>
        ended.open([
          await failure(pods.exec('db', ['sleep'], { signal: new AbortController().signal })),
          signal.reason,
        ]),
    })
    const script = t.node.onExec('db', () => gate().opened)
    await t.apply(Widget, 'a', {})
    await eventually(() => expect(script.calls).toHaveLength(1))
    await t.stop()
    const [error, reason] = await ended.opened
    expect(error).toBe(reason)

    // The Lease lapses while the connection is being made.
    let checks = 0
    const guard = new WriteGuard(() => {
      if (checks++ > 0) throw new Error('The Lease has lapsed.')
    })
    await expect(createPods(t.client.intercept(guard)).exec('db', ['ls'])).rejects.toThrow('The Lease has lapsed.')
    expect(script.calls).toHaveLength(1)
  })

  test("keeps a Secret's value out of logs, Events, status and reports", async (context) => {
    const password = 'correct-horse-9'
    const t = await withPods(context, {
      reads: [Secret],
      pods: podAccess({ exec: true }),
      retry: { attempts: 1 },
      async reconcile(_, { pods, get, log }) {
        const known = atob((await get(Secret, 'login')).data.password)
        const error = await failure(pods.exec('db', ['login', known, 'unseen-arg-7'], { stdin: known }))
        log.error({ err: error }, `It said ${error.stdout}`)
        throw error
      },
    })
    t.node.onExec('db', ({ stdin }) => ({ stdout: stdin, stderr: 'unseen-output-7', exitCode: 1 }))
    await t.apply(Secret, 'login', { stringData: { password } })
    await t.apply(Widget, 'a', {})
    await t.settled()
    const all = inspect([t.logs, t.reconciles, await t.events(), await t.get(Widget, 'a')], { depth: 12 })
    expect(all).toContain('failed with exit code 1')
    expect(all).toContain('It said (masked)')
    expect(all).not.toMatch(/correct-horse|unseen-/)
  })

  test('is shown by a plan and not run, and gives it no invented result', async (context) => {
    const refusals = []
    const declaration = {
      reads: [Secret],
      pods: podAccess({ exec: true, portForward: true }),
      async reconcile(_, { pods, get }) {
        const password = atob((await get(Secret, 'login')).data.password)
        await pods.exec('db', ['passwd', `--new=${password}`], { stdin: 'input' })
        refusals.push(await failure(pods.listen('db', 80)))
        refusals.push(await failure(createPods(await connect()).exec({ name: 'db', namespace: t.namespace }, ['ls'])))
        JSON.parse((await pods.exec('db', ['status'])).stdout)
      },
    }
    const t = await withPods(context, declaration, { start: false })
    await t.apply(Secret, 'login', { stringData: { password: 'correct-horse-9' } })
    await t.apply(Widget, 'a', {})
    const operator = defineOperator({ name: 'widgets', controllers: [t.controller] })
    const plan = await planOperator(operator, { kubeconfig: t.proxy.kubeconfig, namespaces: [t.namespace] })
    const streams = plan.changes.filter(({ kind }) => kind === 'Pod')
    expect(streams).toMatchObject([
      { action: 'exec', name: 'db', after: { command: ['passwd', '--new=(masked)'], stdin: '(not shown)' } },
      { action: 'port-forward', after: { port: 80 } },
      { action: 'exec', after: { command: ['status'] } },
    ])
    expect(await formatChange(streams[0])).toContain(`exec Pod ${t.namespace}/db`)
    expect(formatSummary(plan)).toContain('2 to exec')
    expect(plan).toMatchObject({
      errors: [],
      warnings: expect.arrayContaining([expect.stringContaining('does not run status')]),
    })
    expect(refusals.map(({ message }) => message).join()).toMatch(/does not connect.*a plan must not write/)
    expect(t.proxy.requests.filter(({ resource }) => resource === 'pods')).toEqual([])
  })
})
