import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import issueTracker, { Issue } from 'issue-tracker'
import { defineController, defineKind, defineOperator } from 'setpoint'
import { eventually, testOperator } from 'setpoint/testing'
import { expect, onTestFinished, test } from 'vitest'
import { parse } from 'yaml'
import { z } from 'zod'
import { launch, tempFolder } from '../cli/fixtures/command.ts'
import { reservePort } from '../cluster/port.ts'

const root = fileURLToPath(new URL('../..', import.meta.url))
const filesIn = (folder, pattern) =>
  (existsSync(join(root, folder)) ? readdirSync(join(root, folder)) : [])
    .filter((name) => pattern.test(name))
    .map((name) => join(root, folder, name))

/** The folders whose metrics the operators below produce. */
const SCRAPED = ['monitoring', 'operators/issue-tracker/monitoring']
const ALL = ['monitoring', ...readdirSync(join(root, 'operators')).map((name) => `operators/${name}/monitoring`)]
const read = (file) => parse(readFileSync(file, 'utf8'))

function queriesOf(folder) {
  const panels = filesIn(folder, /\.json$/).flatMap((file) => read(file).panels)
  const rules = filesIn(folder, /\.ya?ml$/).flatMap((file) =>
    (read(file).groups ?? read(file).spec?.groups ?? []).flatMap((group) => group.rules),
  )
  return [
    ...panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr)),
    // A healthy operator raises no alert, so what must have data is the side that is compared.
    ...rules.map(({ expr }) => expr.replace(/\s(==|<|>) [\d.]+\s*$/, '')),
  ].map((expr) => expr.replaceAll('$__rate_interval', '1m').replace(/\$[a-z]+/g, '.+'))
}

async function startPrometheus(jobs) {
  const { port, release } = await reservePort()
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: filesIn('monitoring', /\.ya?ml$/),
    scrape_configs: Object.entries(jobs).map(([job_name, t]) => ({
      job_name,
      static_configs: [{ targets: [new URL(t.operator.urls.metrics).host] }],
    })),
  }
  const cwd = tempFolder({ 'prometheus.yml': config })
  const prometheus = launch('prometheus', [`--web.listen-address=127.0.0.1:${port}`], { cwd })
  onTestFinished(async () => {
    await prometheus.stop('SIGKILL')
    release()
  })
  return async (path, parameters = {}) => {
    const reply = await (
      await fetch(`http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json()
    if (reply.status !== 'success') throw new Error(`${JSON.stringify(parameters)}: ${reply.error}`)
    return reply.data
  }
}

test('a real Prometheus answers every query of the dashboards and the alerts with data', async () => {
  const Chore = defineKind({ group: 'monitoring.test', version: 'v1', kind: 'Chore', spec: z.object({}) })
  const failing = defineController(Chore, {
    retry: { maxDelay: '1s' },
    reconcile: () => Promise.reject(new Error('always')),
  })
  const metricsBindAddress = '127.0.0.1:0'
  const [issues, chores] = await Promise.all([
    testOperator(issueTracker, { startOptions: { metricsBindAddress, leaderElect: true } }),
    testOperator(defineOperator({ name: 'chores', controllers: [failing] }), {
      startOptions: { metricsBindAddress, shards: 2 },
    }),
  ])
  for (const t of [issues, chores]) onTestFinished(() => t.close())
  const api = await startPrometheus({ issues, chores })
  const values = async (query) => (await api('query', { query })).result.map(({ value }) => Number(value[1]))
  await chores.apply(Chore, 'a', { spec: {} })

  const queries = SCRAPED.flatMap(queriesOf)
  expect(queries.length).toBeGreaterThan(30)
  let edits = 0
  await eventually(
    async () => {
      await issues.apply(Issue, 'a', { spec: { title: `Edit ${edits++}`, description: '', status: 'open' } })
      for (const query of queries) expect((await values(query)).some(Number.isFinite), query).toBe(true)
    },
    { timeout: '90s' },
  )
  expect(await values('sum(issue_tracker_project_issue_watcher_issues)')).toEqual([1])
  // Other operators test their own data. Here their queries must at least be valid.
  for (const query of ALL.flatMap(queriesOf)) await values(query)

  const variables = SCRAPED.flatMap((folder) => filesIn(folder, /\.json$/)).flatMap(
    (file) => read(file).templating.list,
  )
  for (const { query } of variables.filter(({ type }) => type === 'query')) {
    const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query.replace('$job', '.+'))
    expect(await api(`label/${label}/values`, { 'match[]': selector }), query).not.toEqual([])
  }

  const alerts = async () =>
    (await api('alerts')).alerts.map(({ labels, annotations }) => `${labels.alertname}: ${annotations.summary}`)
  await expect.poll(alerts).toEqual(['SetpointReconcilesFailing: chore in chores keeps failing.'])
  await issues.stop()
  await expect.poll(alerts).toContain('SetpointOperatorDown: No replica of issues answers scrapes.')
})
