import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { nextRun } from 'setpoint'
import { Job } from 'setpoint/kinds'
import { testOperator, type TestOperator } from 'setpoint/testing'
import { expect, onTestFinished, test } from 'vitest'
import { CronJob, CronJobV2 } from '../src/cron-job.ts'
import operator from '../src/operator.ts'

const HOUR = 3_600_000
const pod = { restartPolicy: 'Never' as const, containers: [{ name: 'report', image: 'busybox' }] }
const jobTemplate = { metadata: { labels: { team: 'a' } }, spec: { backoffLimit: 0, template: { spec: pod } } }
const tutorial = process.env.SETPOINT_CRD_CORPUS && join(process.env.SETPOINT_CRD_CORPUS, 'kubebuilder-cronjob')

/** An operator whose clock is a minute past a full hour. `hours` lists a CronJob's Jobs by the hours since that one. */
async function arrange() {
  const t = await testOperator(operator)
  onTestFinished(() => t.close())
  await t.clock.advanceTo(nextRun('1 * * * *', new Date(t.clock.now().getTime() + 60_000)))
  const start = Math.floor(t.clock.now().getTime() / HOUR)
  const hourly = (name: string, spec: object = {}) =>
    t.apply(CronJob, name, { spec: { schedule: '@hourly', jobTemplate, ...spec } })
  const hours = async (name: string) => (await timesOf(t, name)).map((time) => time / HOUR - start)
  return { t, start, hourly, hours }
}

async function timesOf(t: TestOperator, name: string) {
  const jobs = (await t.list(Job)).filter(({ metadata }) => metadata.ownerReferences?.[0]?.name === name)
  return jobs.map(({ metadata }) => Date.parse(metadata.annotations!['batch.tutorial.kubebuilder.io/scheduled-at']!))
}

test('runs a day of schedules, each Job at its own time, and keeps the last three', async () => {
  const { t, start, hourly, hours } = await arrange()
  await hourly('report')
  await t.clock.advance('24h', { waitForWorkloads: false })

  const made = t.reconciles.filter(({ writes }) => writes.some(({ verb }) => verb === 'create'))
  expect(made.map(({ startedAt }) => startedAt / HOUR - start)).toEqual(Array.from({ length: 24 }, (_, i) => i + 1))
  expect(await hours('report')).toEqual([22, 23, 24])
  expect((await t.get(Job, `report-${(start + 24) * 3600}`)).metadata.labels).toMatchObject({ team: 'a' })
  const { status } = await t.ready(CronJob, 'report')
  expect([Date.parse(status!.lastScheduleTime!) / HOUR - start, status!.active]).toEqual([24, undefined])
})

test('starts a run beside an unfinished Job, after it, or in its place', async () => {
  const { t, hourly, hours } = await arrange()
  const held = await t.node.holdJob()
  for (const concurrencyPolicy of ['Allow', 'Forbid', 'Replace'])
    await hourly(concurrencyPolicy.toLowerCase(), { concurrencyPolicy })
  await t.clock.advance('3h', { waitForWorkloads: false })
  expect([await hours('allow'), await hours('forbid'), await hours('replace')]).toEqual([[1, 2, 3], [1], [3]])
  expect((await t.get(CronJob, 'allow')).status?.active).toHaveLength(3)
  await held.release()
  await t.settled()
  expect(await hours('forbid')).toEqual([1, 3])
})

test('after a long outage makes up for one run, unless it is too late or suspended, and repeats none', async () => {
  const { t, hourly, hours } = await arrange()
  await hourly('patient')
  await hourly('punctual', { startingDeadlineSeconds: 30 })
  await hourly('suspended', { suspend: true })
  await hourly('forgetful', { successfulJobsHistoryLimit: 0 })
  await t.stop()
  await t.clock.advance('1000h')
  await t.start()
  await t.clock.advance('1h')
  const all = await Promise.all(['patient', 'punctual', 'suspended', 'forgetful'].map(hours))
  expect(all).toEqual([[1000, 1001], [1001], [], []])
  expect(t.writes.filter(({ verb, resource }) => verb === 'create' && resource === 'jobs')).toHaveLength(5)
})

test('follows its time zone, and keeps the last failed Job', async () => {
  const { t, hourly } = await arrange()
  await t.node.failJob()
  await hourly('report', { schedule: '0 9 * * *', timeZone: 'Asia/Kolkata' })
  await t.clock.advance('48h', { waitForWorkloads: false })
  const times = await timesOf(t, 'report')
  expect(times.map((time) => new Date(time).toISOString().slice(11, 16))).toEqual(['03:30'])
  expect(t.clock.now().getTime() - times[0]!).toBeLessThan(24 * HOUR)
})

test('fills in defaults, converts both ways, and refuses mistakes by name', async () => {
  const { t, hourly } = await arrange()
  await t.apply(CronJobV2, 'new', { spec: { schedule: { minute: '0', dayOfWeek: 'mon' }, jobTemplate } })
  const defaults = {
    concurrencyPolicy: 'Allow',
    suspend: false,
    successfulJobsHistoryLimit: 3,
    failedJobsHistoryLimit: 1,
  }
  expect((await t.get(CronJob, 'new')).spec).toMatchObject({ schedule: '0 * * * mon', ...defaults })
  await hourly('old')
  await t.patch(CronJobV2, 'old', { spec: { suspend: true } })
  expect((await t.get(CronJob, 'old')).spec).toMatchObject({ schedule: '@hourly', suspend: true })

  await expect(t.patch(CronJobV2, 'new', { spec: { schedule: { hour: '24' } } })).rejects.toThrow('from 0 to 23')
  const text = { spec: { schedule: '0 3 * * *' as never, jobTemplate } }
  await expect(t.client.create(CronJobV2, { ...text, metadata: { name: 'text' } })).rejects.toThrow('spec.schedule')
  await expect(hourly('a', { timeZone: 'Paris' })).rejects.toThrow('no time zone "Paris"')
  await expect(hourly('a'.repeat(53))).rejects.toThrow('at most 52')
  const misspelt = { spec: { template: { spec: { ...pod, securityContxt: {} } } } }
  await expect(hourly('a', { jobTemplate: misspelt })).rejects.toThrow('template.spec.securityContxt')
})

test.skipIf(!tutorial)("runs the tutorial's samples of both versions", async () => {
  const { t } = await arrange()
  for (const file of ['v1.yaml', 'v2.yaml']) {
    await t.applyFiles(join(tutorial!, file))
    await t.clock.advance('2m', { waitForWorkloads: false })
    await t.ready(CronJob, 'cronjob-sample')
    expect((await t.list(Job)).slice(0, 2).map(({ status }) => status?.succeeded)).toEqual([1, 1])
    await t.delete(CronJob, 'cronjob-sample')
    await t.settled()
  }
})

test.skipIf(!tutorial)("breaks nothing that the tutorial's CRD accepts", async () => {
  const args = ['--no', 'setpoint', 'compat', join(tutorial!, 'crd.yaml'), 'install/crds.yml']
  const { stdout } = await promisify(execFile)('npx', args, { cwd: new URL('..', import.meta.url) })
  expect(stdout).toContain('No breaking changes.')
})
