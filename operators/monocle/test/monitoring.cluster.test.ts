import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { eventually } from 'setpoint/testing'
import { expect, onTestFinished, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { freePort, launch, PROJECT } from './fixtures/processes.ts'
import { editConfig, installed, reaches, workspace } from './fixtures/scene.ts'

test('each instance has a readiness metric, and a real Prometheus raises every alert', async () => {
  await using t = await installed(
    { route: { host: 'a.example.com' } },
    { startOptions: { metricsBindAddress: '127.0.0.1:0' } },
  )
  const folder = await mkdtemp(join(tmpdir(), 'monocle-prometheus-'))
  onTestFinished(() => rm(folder, { recursive: true, force: true }))
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [join(PROJECT, 'monitoring', 'alerts.yml')],
    scrape_configs: [{ job_name: 'operator', static_configs: [{ targets: [new URL(t.operator.urls.metrics!).host] }] }],
  }
  await writeFile(join(folder, 'prometheus.yml'), JSON.stringify(config))
  const address = `127.0.0.1:${await freePort()}`
  await using prometheus = launch('prometheus', [`--web.listen-address=${address}`], folder)
  await prometheus.prints(/(Server is ready)/)

  await t.node.failJob()
  await editConfig(t, workspace('b'))
  await t.node.holdWaiting('stuck-api')
  await t.apply(Monocle, 'stuck', {})
  await t.apply(Monocle, 'asleep', { spec: { suspend: true } })
  await t.apply(Monocle, 'unsaved', { spec: { backup: { claim: 'absent' } } })
  await reaches(t, 'BackedUp', 'ClaimMissing', 'unsaved')
  await t.ready(Monocle, 'unsaved')
  const longAgo = JSON.stringify({ status: { backup: { dueTime: '2020-01-01T00:00:00.000Z' } } })
  await t.cluster.kubectl([
    '-n',
    t.namespace,
    'patch',
    'monocle/unsaved',
    '--subresource=status',
    '--type=merge',
    '-p',
    longAgo,
  ])
  await reaches(t, 'IdentitiesUpdated', 'JobFailed')
  await eventually(async () => (await t.metric('monocle_ready', { namespace: t.namespace, name: 'm' })) === 1)
  expect(await t.metric('monocle_ready', { name: 'stuck' })).toBe(0)
  await t.apply(Monocle, 'm', { spec: { route: { host: 'a.example.com' }, image: 'monocle:1.8.0' } })

  await eventually(
    async () => {
      const { data } = (await (await fetch(`http://${address}/api/v1/alerts`)).json()) as {
        data: { alerts: { labels: Record<string, string> }[] }
      }
      expect(data.alerts.map(({ labels }) => `${labels.alertname} ${labels.name}`).sort()).toEqual([
        'MonocleBackupFailing unsaved',
        'MonocleBackupTooOld unsaved',
        'MonocleNotExposed m',
        'MonocleNotReady stuck',
        'MonocleStalled m',
        'MonocleUpdateIdentsFailed m',
      ])
    },
    { timeout: '60s' },
  )
}, 300_000)
