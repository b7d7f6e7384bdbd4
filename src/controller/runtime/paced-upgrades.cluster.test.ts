import { describe, expect, test } from 'vitest'
import { ConfigMap, Deployment, Secret } from '../../kinds/index.ts'
import { digest } from '../../index.ts'
import { eventually } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget } from '../fixtures/widget.ts'

const names = ['a', 'b', 'c']

/** An operator whose version a test can change between two starts. Its handler never looks at readiness. */
async function runFleet(upgrades) {
  const release = { image: 'app:1' }
  const t = await runWidgets({
    owns: [Deployment, ConfigMap],
    watches: [Secret],
    upgrades,
    async reconcile({ metadata: { name }, spec }, { apply, get, prune }) {
      const secret = await get(Secret, name)
      const metadata = { labels: { app: name }, annotations: { text: spec.text, secret: secret ? digest(secret) : '' } }
      const template = { metadata, spec: { containers: [{ name: 'main', image: release.image }] } }
      await apply(Deployment, name, { spec: { selector: { matchLabels: metadata.labels }, template } })
      if (release.image === 'app:1') await apply(ConfigMap, `${name}-old`, {})
      await prune()
    },
  })
  for (const name of names) await t.apply(Widget, name, {})
  await t.settled()
  const upgrade = async (image, meanwhile?) => {
    await t.stop()
    release.image = image
    await meanwhile?.()
    await t.start()
  }
  const on = async (image) =>
    (await t.list(Deployment)).flatMap(({ metadata, spec }) =>
      spec.template.spec.containers[0].image === image ? metadata.name : [],
    )
  const stages = async () =>
    (await t.list(Widget)).map((each) => conditionsOf(each).Upgrading?.reason).sort((a, b) => a.localeCompare(b))
  return Object.assign(t, { upgrade, on, stages })
}

describe.concurrent('a paced upgrade', () => {
  test('rolls one at a time across a restart, lets an edit go ahead, and leaves the waiting ones ready and whole', async () => {
    await using t = await runFleet({ concurrency: 1 })
    await t.node.holdUnready({ image: 'app:2' })
    await t.upgrade('app:2')
    await eventually(async () => expect(await t.stages()).toEqual(['Rolling', 'WaitingForTurn', 'WaitingForTurn']))
    await t.restart()
    await t.settled()
    const waiting = await t.on('app:1')
    expect(waiting).toHaveLength(2)
    for (const name of waiting) await Promise.all([t.ready(Widget, name), t.get(ConfigMap, `${name}-old`)])
    expect(await t.metric('setpoint_held_objects', { reason: 'upgrade_waiting' })).toBe(2)

    await t.patch(Widget, waiting[0], { spec: { text: 'edited' } })
    await eventually(async () => expect(await t.on('app:1')).toEqual([waiting[1]]))
    await t.node.releaseAll()
    await eventually(async () =>
      expect([await t.on('app:2'), await t.stages()]).toEqual([names, Array(3).fill(undefined)]),
    )
  })

  test('does not hold up an edit of what the handler reads, even one made while the operator was down', async () => {
    await using t = await runFleet({ concurrency: 1 })
    await t.node.holdUnready({ image: 'app:2' })
    await t.upgrade('app:2', async () => {
      for (const name of ['a', 'b']) await t.apply(Secret, name, { stringData: { key: 'rotated' } })
    })
    await eventually(async () => expect(await t.on('app:2')).toEqual(names))
    expect(await t.stages()).toEqual(['Rolling', undefined, undefined])
  })

  test('halts when one does not become ready, and goes on with a mended version', async () => {
    await using t = await runFleet({ concurrency: 1, timeout: '1s' })
    await t.node.holdUnready({ image: 'app:bad' })
    await t.upgrade('app:bad', async () => {
      for (const name of names) await t.patch(Widget, name, { metadata: { labels: { 'helm.sh/chart': 'v2' } } })
    })
    await eventually(async () =>
      expect(await t.stages()).toEqual(['RolloutTimedOut', 'UpgradeHalted', 'UpgradeHalted']),
    )
    const [culprit, ...others] = await t.on('app:bad')
    expect(others).toEqual([])
    await eventually(async () => (await t.events(Widget, culprit)).some(({ reason }) => reason === 'UpgradeHalted'))
    await t.upgrade('app:3')
    await eventually(async () =>
      expect([await t.on('app:3'), await t.stages()]).toEqual([names, Array(3).fill(undefined)]),
    )
  })
})
