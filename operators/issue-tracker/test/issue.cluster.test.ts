import { eventually, testOperator } from 'setpoint/testing'
import { expect, onTestFinished, test } from 'vitest'
import operator, { Issue } from '../src/operator.ts'

const GAUGE = 'issue_tracker_project_issue_watcher_issues'
const issue = (status = 'open', title = 'A title') => ({ spec: { title, description: '', status } })

async function start(options = {}) {
  const t = await testOperator(operator, options)
  onTestFinished(() => t.close())
  return t
}

test('add, update and sync each set processedTimestamp, with one write that triggers nothing', async () => {
  const t = await start()
  const stamps: unknown[] = []
  const expectOneRun = async (handler: string, generation: number) => {
    await t.settled()
    const { metadata, status } = await t.get(Issue, 'a')
    expect(t.reconciles.map((run) => run.handler)).toEqual([handler])
    expect(metadata).toMatchObject({ generation, finalizers: ['issue-tracker-project-issues-finalizer'] })
    expect(status?.processedTimestamp).toMatch(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/)
    expect(stamps).not.toContain(status?.processedTimestamp)
    stamps.push(status?.processedTimestamp)
    t.clear()
  }
  await t.apply(Issue, 'a', issue())
  await expectOneRun('add', 1)
  await t.apply(Issue, 'a', issue('closed'))
  await expectOneRun('update', 2)
  await t.restart()
  await expectOneRun('sync', 2)
})

test('refuses a blank title, and a missing field', async () => {
  const t = await start()
  await t.apply(Issue, 'a', issue())
  for (const title of ['', ' ', '\t\n', '\u00a0\u3000\u0085'])
    for (const name of ['a', 'new'])
      await expect(t.apply(Issue, name, issue('open', title))).rejects.toThrow('spec.title must not be empty')
  await expect(t.patch(Issue, 'a', { spec: { status: null } })).rejects.toThrow('spec.status: Required value')
})

test('the label follows the status, and a status that cannot be a label is still accepted', async () => {
  const t = await start()
  await t.applyFiles(new URL('../samples', import.meta.url))
  const open = () =>
    t.cluster.kubectl([
      'get',
      'issues',
      '-n',
      t.namespace,
      '-l',
      'status=open',
      '-o',
      'jsonpath={.items[*].metadata.name}',
    ])
  expect(await open()).toBe('login-loop')

  const labelsAfter = async (patch: object) => (await t.patch(Issue, 'login-loop', patch)).metadata.labels
  expect(await labelsAfter({ metadata: { labels: { status: 'forged', team: 'web' } } })).toEqual({
    status: 'open',
    team: 'web',
  })
  for (const status of ['in progress', 'x'.repeat(64), 'fermé', '-', 'open\n']) {
    expect(await labelsAfter({ spec: { status: 'closed' } })).toEqual({ status: 'closed', team: 'web' })
    expect(await labelsAfter({ spec: { status } })).toEqual({ team: 'web' })
  }
  expect(await open()).toBe('')
})

test('an issue from before the operator gets its label, and can be closed and deleted despite a blank title', async () => {
  const earlier = await start({ start: false })
  const namespace = await earlier.cluster.namespace()
  await earlier.apply(Issue, { name: 'old', namespace }, issue('open', ''))
  const t = await start({ namespace })
  await t.waitFor(Issue, 'old', ({ metadata }) => metadata.labels?.status === 'open')
  await t.patch(Issue, 'old', { spec: { status: 'closed' } })
  await t.delete(Issue, 'old')
  await t.gone(Issue, 'old')
})

test('the gauge is exact after retries, a restart and a delete during downtime', async () => {
  const t = await start()
  const counts = async () => ({ open: await t.metric(GAUGE, { status: 'open' }), all: await t.metric(GAUGE) })
  expect(await counts()).toEqual({ open: 0, all: 0 })

  let failures = 0
  t.proxy.intercept(({ subresource }) => (subresource === 'status' && failures++ < 4 ? { code: 500 } : undefined))
  for (const [name, status] of Object.entries({ a: 'open', b: 'open', c: 'in "progress"\n' }))
    await t.apply(Issue, name, issue(status))
  await eventually(async () => (await t.list(Issue)).every(({ status }) => status?.processedTimestamp))
  expect(failures).toBeGreaterThan(4)
  expect(await counts()).toEqual({ open: 2, all: 3 })

  await t.apply(Issue, 'c', issue('open'))
  await t.settled()
  expect(await counts()).toEqual({ open: 3, all: 3 })

  await t.stop()
  await t.delete(Issue, 'a')
  await t.start()
  await t.gone(Issue, 'a')
  await t.settled()
  expect(await counts()).toEqual({ open: 2, all: 2 })
})
