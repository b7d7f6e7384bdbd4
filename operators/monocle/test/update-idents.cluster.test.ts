import { ConfigMap, Job } from 'setpoint/kinds'
import { eventually, type TestOperator } from 'setpoint/testing'
import { describe, test } from 'vitest'
import { Monocle } from '../src/monocle.ts'
import { dieAfter, editConfig, eventsOf, installed, jobsRun, podsOf, reaches } from './fixtures/scene.ts'
import { identity, uidsOf, workspace } from './fixtures/scene.ts'

const JOB = 'm-update-idents'

/** Waits until no run is due or under way. */
async function rested(t: TestOperator) {
  await t.settled()
  await t.waitFor(
    Monocle,
    'm',
    ({ status }) => !status?.updateIdents?.due && status?.updateIdents?.result !== 'Running',
  )
}

/** Has the cluster's own controller remove the Job, if it ever ends, as it would an hour later. */
async function expire(t: TestOperator) {
  const job = await t.find(Job, JOB)
  if (!job || job.spec?.suspend || job.metadata.deletionTimestamp) return
  await t.patch(Job, JOB, { spec: { ttlSecondsAfterFinished: 0 } })
  await t.gone(Job, JOB)
}

describe.concurrent('update-idents', { timeout: 300_000 }, () => {
  test('runs once for each edit of config.yaml, also back to an earlier one, and restarts nothing', async ({
    expect,
  }) => {
    await using t = await installed({ imagePullSecrets: [{ name: 'registry' }] })
    const pods = await uidsOf(t, 'api', 'crawler', 'elastic')
    await t.patch(ConfigMap, 'm-api', { metadata: { labels: { team: 'a' } }, data: { 'notes.txt': 'hello' } })
    await t.settled()
    expect(await t.list(Job)).toEqual([])

    for (const [i, name] of ['other', 'demo', 'other'].entries()) {
      await editConfig(t, identity(name))
      await rested(t)
      expect(jobsRun(t)).toHaveLength(i + 1)
    }
    const command = 'monocle janitor update-idents --elastic http://m-elastic:9200 --config /etc/monocle/config.yaml'
    expect((await t.get(Job, JOB)).spec).toMatchObject({
      backoffLimit: 0,
      ttlSecondsAfterFinished: 3600,
      template: {
        spec: {
          restartPolicy: 'Never',
          imagePullSecrets: [{ name: 'registry' }],
          containers: [{ command: command.split(' ') }],
        },
      },
    })
    expect(await uidsOf(t, 'api', 'crawler', 'elastic')).toEqual(pods)
    expect(await eventsOf(t)).toEqual(
      expect.arrayContaining([
        `Normal JobStarted: Run 3 of Job "${JOB}" has started.`,
        `Normal JobSucceeded: Run 3 of Job "${JOB}" succeeded.`,
      ]),
    )
    await expire(t)
    await t.restart()
    await t.settled()
    expect(await t.list(Job)).toEqual([])
  })

  test('follows a run with one more when the config was edited meanwhile, even back again', async ({ expect }) => {
    await using t = await installed()
    const running = await t.node.holdJob()
    for (const name of ['b', 'c', 'b']) {
      await editConfig(t, identity(name))
      await t.settled()
    }
    expect(jobsRun(t)).toHaveLength(1)
    expect(await podsOf(t, 'update-idents')).toMatchObject([{ status: { phase: 'Running' } }])
    await running.release()
    await rested(t)
    expect(jobsRun(t)).toHaveLength(2)
  })

  test('reports a stuck run, and waits for its pod when it is deleted', async ({ expect }) => {
    await using t = await installed()
    await t.node.holdWaiting(JOB)
    await t.node.holdTerminating()
    await editConfig(t, identity('b'))
    expect((await reaches(t, 'IdentitiesUpdated', 'JobStuck')).message).toContain('ImagePullBackOff')
    await t.settled()
    await t.client.delete(Job, { name: JOB }, { propagation: 'Background' })
    await reaches(t, 'IdentitiesUpdated', 'JobResultUnknown')
    await editConfig(t, identity('c'))
    await t.settled()
    expect(jobsRun(t)).toHaveLength(1)
    await t.node.releaseAll()
    await rested(t)
    expect(jobsRun(t)).toHaveLength(2)
  })

  test('runs once wherever the operator dies, though it stays down until the Job has expired', async ({ expect }) => {
    await using t = await installed()
    let edits = 0
    for (let died = true; died;) {
      const death = dieAfter(t, edits++)
      await editConfig(t, identity(`edit-${edits}`))
      const succeeded = { runs: edits, result: 'Succeeded' }
      await eventually(
        async () => {
          if (!death.happened) expect((await t.get(Monocle, 'm')).status?.updateIdents).toMatchObject(succeeded)
        },
        { timeout: '60s' },
      )
      died = death.happened
      await t.stop()
      death.fault.end()
      await expire(t)
      await t.start()
      await rested(t)
      expect(jobsRun(t), `after a death at write ${edits}`).toHaveLength(edits)
      await expire(t)
    }
    expect(edits).toBeGreaterThan(5)
  })

  test('shows a failure until the config changes again, even after the Job has expired', async ({ expect }) => {
    await using t = await installed()
    const failing = await t.node.failJob({}, { exitCode: 3 })
    await editConfig(t, identity('b'))
    const failure = await reaches(t, 'IdentitiesUpdated', 'JobFailed')
    expect(failure).toMatchObject({ status: 'False', message: expect.stringContaining('exit code 3') })
    expect(await podsOf(t, 'update-idents')).toHaveLength(1)
    await failing.release()
    await expire(t)
    await t.restart()
    await t.settled()
    expect((await t.get(Monocle, 'm')).status?.conditions).toContainEqual(failure)
    expect(await eventsOf(t)).toContainEqual(expect.stringMatching(/^Warning JobFailed/))
    expect(jobsRun(t)).toHaveLength(1)

    await editConfig(t, `${identity('b')}# again\n`)
    expect((await reaches(t, 'IdentitiesUpdated', 'JobSucceeded')).status).toBe('True')
  })

  test('does not run for a broken config, which is reported with its line', async ({ expect }) => {
    await using t = await installed()
    for (const [text, message] of [
      ['workspaces:\n  - name: a\n   crawlers: []\n', /^config\.yaml, line 3: not valid YAML/],
      [`${workspace('a')}  - name: My Team\n    crawlers: []\n`, /^config\.yaml, line 4: the workspace name "My Team"/],
    ] as const) {
      await editConfig(t, text)
      await t.settled()
      expect((await reaches(t, 'ConfigValid', 'InvalidConfig')).message).toMatch(message)
      await reaches(t, 'Stalled', 'InvalidConfig')
    }
    await editConfig(t, workspace('demo'))
    await t.settled()
    await t.ready(Monocle, 'm')
    expect(await t.list(Job)).toEqual([])
    await editConfig(t, workspace('my-team'))
    await rested(t)
    expect(jobsRun(t)).toHaveLength(1)
  })
})
