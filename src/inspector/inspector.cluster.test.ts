import { once } from 'node:events'
import { get } from 'node:http'
import { describe, expect, test } from 'vitest'
import { ConfigMap, Deployment, Secret } from '../kinds/index.ts'
import { eventually } from '../testing/index.ts'
import { runSites, Site, TOKEN } from './fixtures/sites.ts'

describe.concurrent('the inspector', () => {
  test('is read-only, on loopback, refuses a foreign Host, and is off by default', async () => {
    await using t = await runSites()
    const url = t.operator.urls.inspector
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/)
    const statusFor = async (host) =>
      (await once(get(`${url}/api/objects`, { headers: { host } }), 'response'))[0].resume().statusCode
    expect([await statusFor('example.test'), await statusFor('localhost:9000')]).toEqual([403, 200])
    expect((await fetch(url, { method: 'POST' })).status).toBe(405)
    expect((await fetch(`${url}/api/object?controller=site&key=no/such`)).status).toBe(404)
    expect((await fetch(url)).headers.get('content-security-policy')).toContain("default-src 'none'")
    expect(await t.overview({ page: '-x', state: 'constructor' })).toMatchObject({ rows: [], offset: 0 })

    await t.restart({ inspectorBindAddress: undefined })
    expect(t.operator.urls.inspector).toBeUndefined()
    await expect(fetch(url)).rejects.toThrow('fetch failed')
  })

  test('shows no Secret value, even one copied into another object and then rotated', async () => {
    await using t = await runSites()
    await t.apply(Site, 'a', { spec: { mode: 'full' } })
    await t.ready(Site, 'a')
    await t.patch(Secret, 'shared', { stringData: { token: 'rotated-value' } })
    await t.settled()
    const detail = await t.detail('a')
    const changes = detail.timeline.flatMap(({ writes }) => writes.flatMap(({ changes }) => changes))
    expect(changes).toContainEqual({
      path: expect.stringContaining('env[TOKEN].value'),
      before: '(masked)',
      after: '(masked)',
    })
    expect(changes).toContainEqual({
      path: 'data.token',
      before: expect.stringContaining('(masked'),
      after: expect.stringContaining('(masked'),
    })
    for (const value of [TOKEN, 'rotated-value', btoa(TOKEN), btoa('rotated-value')])
      expect(JSON.stringify(detail)).not.toContain(value)
    expect(detail.row.flags).toEqual([])
    // The kit listens too.
    expect(t.reconciles.filter(({ controller }) => controller === 'site')).toHaveLength(detail.row.runs)

    // Others write status too, and the engine masks only its own. A paused object keeps what they wrote.
    await t.apply(Site, 'labelled', { spec: { mode: 'rotated-value' } })
    await t.patch(Site, 'a', { metadata: { annotations: { 'setpoint.dev/paused': 'true' } } })
    await t.settled()
    // A long message is cut after 500 characters, which is within the value.
    const message = `${'x'.repeat(490)} rotated-value ${'y'.repeat(2000)}`
    const condition = { type: 'Failed', status: 'True', reason: 'Refused', message }
    const value = { ...condition, lastTransitionTime: '2030-01-01T00:00:00Z' }
    const patch = JSON.stringify([{ op: 'add', path: '/status/conditions/0', value }])
    for (const target of ['sites.inspector.setpoint.test/a', 'pages.inspector.setpoint.test/a-home'])
      await t.cluster.kubectl(['-n', t.namespace, 'patch', target, '--subresource=status', '--type=json', '-p', patch])
    const metrics = async () => (await fetch(`${t.operator.urls.inspector}/api/metrics`)).text()
    await eventually(async () => {
      const [shown, list, charts] = [await t.detail('a'), await t.overview(), await metrics()]
      expect(shown.conditions[0].message).toContain('x (masked)')
      expect(shown.children.find(({ kind }) => kind === 'Page').detail).toContain('x (masked)')
      expect(list.rows.find(({ kind }) => kind === 'Page').message).toContain('x (masked)')
      expect(charts).toContain('mode=(masked)')
      expect(JSON.stringify([shown, list, charts])).not.toContain('rotated')
    })
    expect((await t.overview({ q: 'rotated' })).matches).toBe(0)
  })

  test('shows no old value of a Secret that changed while the operator was down', async () => {
    await using t = await runSites()
    for (const name of ['replaced', 'removed']) await t.apply(Site, name, { spec: { mode: 'copy' } })
    await t.settled()
    expect((await t.get(ConfigMap, 'removed')).data.copy).toBe(TOKEN)
    await t.stop()
    await t.patch(Secret, 'shared', { stringData: { token: 'rotated-value' } })
    await t.apply(Site, 'removed', { spec: { text: 'A first text' } })
    t.clear()
    await t.start()
    await t.settled()
    const changesOf = async (name) =>
      (await t.detail(name)).timeline.flatMap(({ writes }) => writes.flatMap(({ changes }) => changes))
    expect(await changesOf('replaced')).toContainEqual({ path: 'data.copy', before: '(masked)', after: '(masked)' })
    expect(await changesOf('removed')).toContainEqual({ path: 'data.copy', before: '(masked)' })
    expect(t.reconciles.flatMap(({ writes }) => writes)).toContainEqual(expect.objectContaining({ verb: 'delete' }))
    expect(JSON.stringify([await t.detail('replaced'), await t.detail('removed'), t.reconciles])).not.toContain(TOKEN)

    // This process has now written the child, so it knows that the text is no Secret.
    await t.apply(Site, 'removed', { spec: { text: 'Another' } })
    await t.settled()
    expect(await changesOf('removed')).toContainEqual({ path: 'data.text', before: 'A first text', after: 'Another' })
  })

  test('shows no plain word that was copied from a Secret which the handler no longer reads', async () => {
    await using t = await runSites()
    await t.patch(Secret, 'shared', { data: { token: null, pw: btoa('bluebird') } })
    await t.apply(Site, 'site', { spec: { mode: 'copy' } })
    await t.settled()
    expect((await t.get(ConfigMap, 'site')).data.copy).toBe('bluebird')
    await t.apply(Site, 'site', { spec: { text: 'A first text' } })
    await t.settled()
    const { timeline } = await t.detail('site')
    const changes = timeline.flatMap(({ writes }) => writes.flatMap(({ changes }) => changes))
    expect(changes).toContainEqual({ path: 'data.copy', before: '(masked)' })
    expect(JSON.stringify([timeline, t.reconciles])).not.toContain('bluebird')
  })

  test('flags a real unstable body, and a real fight by the name of the other manager', async () => {
    await using t = await runSites()
    await t.apply(Site, 'hot', { spec: { mode: 'hot' } })
    await t.waitFor(Site, 'hot', ({ status }) => JSON.stringify(status ?? {}).includes('differs in each reconcile'))
    expect((await t.detail('hot')).row.flags).toContainEqual(
      expect.objectContaining({ text: expect.stringContaining(`ConfigMap "${t.namespace}/hot" (data.text)`) }),
    )
    await t.delete(Site, 'hot')
    await t.apply(Site, 'a', { spec: { mode: 'full' } })
    await t.settled()
    // A writer of other fields is not to blame.
    await t.patch(Deployment, 'a', { metadata: { annotations: { bystander: 'yes' } } })
    const scale = ['--subresource=scale', '--field-manager=autoscaler', '--type=merge', '-p', '{"spec":{"replicas":1}}']
    for (let round = 0; round < 3; round++) {
      expect((await t.detail('a')).row.flags).toEqual([])
      await t.cluster.kubectl(['-n', t.namespace, 'patch', 'deployment', 'a', ...scale])
      await t.settled()
    }
    expect((await t.overview({ state: 'flagged' })).rows).toMatchObject([
      {
        flags: [
          { name: 'fight', text: expect.stringMatching(/"autoscaler" keeps changing Deployment .*spec\.replicas/) },
        ],
      },
    ])
  })

  test('shows a handler that hangs, who holds the Lease, and a deleted object', async () => {
    await using t = await runSites({ leaderElect: true })
    await t.settled()
    await t.apply(Site, 'hung', { spec: { mode: 'hang' } })
    await t.apply(Site, 'brief', {})
    await t.ready(Site, 'brief')
    await t.delete(Site, 'brief')
    await eventually(async () =>
      expect(await t.overview()).toMatchObject({
        rows: [{ key: `${t.namespace}/hung`, state: 'running' }],
        queues: [{ name: 'site', running: 1 }, { name: 'page' }, { name: 'store' }, { name: 'store-audit' }],
        leases: [{ name: 'inspected.setpoint.dev', mine: true, holder: expect.any(String) }],
      }),
    )
    const { row, timeline } = await t.detail('brief')
    expect([row.state, timeline.at(-1).triggers]).toEqual(['gone', [{ cause: 'created' }]])
  })

  test('pages and searches on the server', async () => {
    await using t = await runSites()
    const names = Array.from({ length: 101 }, (_, i) => `s${100 + i}`)
    await Promise.all(names.map((name) => t.apply(Site, name, { spec: { mode: 'stall', text: `No ${name}!` } })))
    await eventually(async () => expect((await t.overview()).counts).toEqual({ stalled: 101 }))
    expect((await t.overview()).rows).toHaveLength(100)
    expect(await t.overview({ page: '99' })).toMatchObject({ offset: 100, rows: [{ key: `${t.namespace}/s200` }] })
    expect(await t.overview({ q: 'SITE s150!' })).toMatchObject({ matches: 1, total: 101 })
  })
})
