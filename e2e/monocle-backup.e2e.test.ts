/**
 * Backup and restore with a real Elasticsearch in the instance's own pod, on claims. Monocle's processes are stand-ins,
 * so the test writes the documents. The tests tell one story, in order.
 */
import { randomBytes } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { ConfigMap, Deployment, PersistentVolume, PersistentVolumeClaim, Pod, Secret } from 'setpoint/kinds'
import { eventually, testCluster, testOperator, type TestOperator } from 'setpoint/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { MonocleBackup } from '../operators/monocle/src/backup/kind.ts'
import { Monocle } from '../operators/monocle/src/monocle.ts'
import operator from '../operators/monocle/src/operator.ts'
import { onNode, ROOT, run } from './fixtures/commands.ts'
import { dyingAtEachStep } from './fixtures/deaths.ts'
import { ELASTICSEARCH, MONOCLE, pushMonocleImages } from './fixtures/monocle-images.ts'
import { patiently } from './fixtures/pods.ts'

const VOLUMES = '/var/lib/monocle-test'
const REPOSITORY = `${VOLUMES}/repository`
const INDEX = 'monocle.changes.1.team'
const CONFIG = '# Édité par une personne\nworkspaces:\n  - name: team\n    crawlers: []\n'
const TOKEN = `ghp_${randomBytes(12).toString('hex')}`
const IMAGES = { image: MONOCLE, elasticsearch: { image: ELASTICSEARCH, heap: '256m' } }

const cluster = await testCluster()
const { client } = cluster
let t: TestOperator, here: string, elsewhere: string

/** This node has no provisioner, so each claim gets a folder on it. */
async function provide(namespace: string, claim: string, path = `${VOLUMES}/${namespace}-${claim}`) {
  await onNode(['mkdir', '-p', '-m', '777', path])
  const spec = { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path } }
  await client.create(PersistentVolume, {
    metadata: { name: `${namespace}-${claim}` },
    spec: { ...spec, claimRef: { namespace, name: claim } },
  })
}
const dataClaim = (name: string) => `${name}-elastic-data-volume-${name}-elastic-0`

async function claimRepository(namespace: string) {
  await provide(namespace, 'backups', REPOSITORY)
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
  await client.create(PersistentVolumeClaim, { metadata: { name: 'backups', namespace }, spec })
}

async function search(instance: string, method: string, path: string, body?: string, namespace = here) {
  const { status } = await client.get(Pod, { name: `${instance}-elastic-0`, namespace })
  const headers = { 'content-type': 'application/json' }
  const response = await fetch(`http://${status.podIP}:9200${path}`, { method, headers, body })
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`)
  return response.json()
}

/** Random text, since Elasticsearch would compress any other to nothing. */
async function crawl(count: number) {
  const change = () => ({ type: 'Change', title: 'Mend the build', text: randomBytes(600).toString('base64') })
  const lines = Array.from({ length: count }, () => `{"index":{}}\n${JSON.stringify(change())}\n`)
  expect(await search('reviews', 'POST', `/${INDEX}/_bulk?refresh`, lines.join(''))).toMatchObject({ errors: false })
  return contentOf('reviews')
}

async function contentOf(instance: string, namespace = here) {
  const get = (path: string) => search(instance, 'GET', path, undefined, namespace)
  const { hits } = (await get(`/${INDEX},monocle.config/_search?size=10000`)).hits
  const { mappings, settings } = (await get(`/${INDEX}`))[INDEX]
  const documents = Object.fromEntries(hits.map(({ _index, _id, _source }) => [`${_index}/${_id}`, _source]))
  return { documents, mappings, maxRegexLength: settings.index.max_regex_length }
}

async function snapshots() {
  const { snapshots } = await search('reviews', 'GET', '/_snapshot/monocle-backup/_all')
  return snapshots.map(({ snapshot, state }) => `${snapshot} ${state}`)
}

function reaches(kind, name: string, type: string, reason: string | RegExp, namespace = here) {
  return eventually(async () => {
    const { metadata, status } = await client.get(kind, { name, namespace })
    const found = status?.conditions?.find((each) => each.type === type)
    const wanted = { reason: expect.stringMatching(reason), observedGeneration: metadata.generation }
    expect(found, JSON.stringify(status?.conditions)).toMatchObject(wanted)
    return found
  }, patiently)
}

async function backUp(name: string) {
  await t.apply(MonocleBackup, name, { spec: { instance: 'reviews' } })
  const isOver = ({ status }) => ['Succeeded', 'Failed'].includes(status?.phase)
  return (await t.waitFor(MonocleBackup, name, isOver)).status
}

const filesInRepository = async () => (await onNode(['find', REPOSITORY, '-type', 'f'])).trim().split('\n')

/** Every file of the repository with its checksum, as those in `folder` and the rest. */
async function checksums(folder: string) {
  const lines = (await onNode(['md5sum', ...(await filesInRepository()).sort()])).trim().split('\n')
  const isInside = (line: string) => line.includes(`${REPOSITORY}/${folder}/`)
  return { inside: lines.filter(isInside), outside: lines.filter((line) => !isInside(line)) }
}

const removeCrds = () =>
  cluster.kubectl(['delete', '--ignore-not-found', `--filename=${join(ROOT, 'operators/monocle/install/crds.yml')}`])

beforeAll(async () => {
  // Another file's may still be going.
  await removeCrds()
  const restricted = { 'pod-security.kubernetes.io/enforce': 'restricted' }
  elsewhere = await cluster.namespace(restricted)
  const options = { namespaceLabels: restricted, watchNamespaces: [elsewhere], ...patiently }
  ;[t] = await Promise.all([testOperator(operator, options), pushMonocleImages()])
  here = t.namespace
  await onNode(['mkdir', '-p', REPOSITORY])
  await onNode(['mount', '-t', 'tmpfs', '-o', 'size=16m,mode=777', 'tmpfs', REPOSITORY])
  await Promise.all([here, elsewhere].map(claimRepository))
  await Promise.all([
    provide(here, dataClaim('reviews')),
    provide(here, dataClaim('drill')),
    provide(elsewhere, dataClaim('copy')),
  ])
})

afterAll(async () => {
  for (const namespace of [here, elsewhere])
    await cluster.kubectl(['delete', '-n', namespace, 'monocles,monoclebackups', '--all', '--cascade=foreground'])
  await t.close()
  await removeCrds()
})

let first: string, copyFolder: string, saved: Awaited<ReturnType<typeof contentOf>>

test('takes the first scheduled backup, though the operator dies after each step', async () => {
  await t.apply(ConfigMap, 'reviews-api', { data: { 'config.yaml': CONFIG } })
  const backup = { claim: 'backups', schedule: '@yearly', keep: 1 }
  await t.apply(Monocle, 'reviews', { spec: { ...IMAGES, backup, secretName: 'tokens' } })
  // The API waits for its Secret, while the test makes the indexes as the real one would.
  await eventually(() => search('reviews', 'GET', '/_cluster/health?wait_for_status=green'), patiently)
  const properties = { type: { type: 'keyword' }, title: { type: 'text' }, text: { type: 'text', index: false } }
  const settings = { number_of_replicas: 0, max_regex_length: 50_000 }
  await search('reviews', 'PUT', `/${INDEX}`, JSON.stringify({ settings, mappings: { properties } }))
  await search('reviews', 'PUT', '/monocle.config', JSON.stringify({ settings }))
  await search('reviews', 'PUT', '/monocle.config/_doc/config?refresh', '{"version":7}')
  saved = await crawl(500)
  expect(Object.keys(saved.documents)).toHaveLength(501)
  // The record of an earlier build, which wrote to the path itself. The instance must go on in that folder.
  const earlier = { backup: { repository: { path: `${here}/reviews` }, uid: null } }
  await client.patch(Monocle, { name: 'reviews', namespace: here }, { status: earlier }, { subresource: 'status' })

  const steps = await dyingAtEachStep(t, async () => {
    await t.apply(Secret, 'tokens', { stringData: { CRAWLERS_API_KEY: TOKEN, GITHUB_TOKEN: TOKEN } })
    await reaches(Monocle, 'reviews', 'BackedUp', 'Succeeded')
  })
  first = (await t.ready(Monocle, 'reviews')).status.backup.lastSuccess
  expect(steps).toEqual(
    expect.arrayContaining([
      'PUT /_snapshot/monocle-backup',
      'PUT /monocle.backup',
      'PUT /monocle.backup/_doc/config',
      `PUT /_snapshot/monocle-backup/${first}`,
      `patch monoclebackups ${first} status Succeeded`,
    ]),
  )
  expect(await snapshots()).toEqual([`${first} SUCCESS`])
  const { status } = await t.get(MonocleBackup, first)
  expect(status).toMatchObject({ version: '1.11.2', indices: ['monocle.backup', INDEX, 'monocle.config'] })
  // The operator has only just started again, and may not have seen the instance yet.
  await eventually(async () => {
    expect(await t.metric('monocle_backup_last_success_timestamp_seconds')).toBe(Date.parse(status.time) / 1000)
  }, patiently)
})

test('a full repository fails the backup and keeps the last success, and works again once it has room', async () => {
  await crawl(1000)
  // There is room to begin, and not for the documents.
  await onNode(['sh', '-c', `cat /dev/zero > ${REPOSITORY}/filler; truncate -s -200K ${REPOSITORY}/filler`])
  expect(await backUp('cramped')).toMatchObject({ phase: 'Failed' })
  // Which of the two depends on whether Elasticsearch still finds room to record its failure.
  expect((await reaches(Monocle, 'reviews', 'BackedUp', /SnapshotFailed|SnapshotLost/)).message).toContain('has room')

  await onNode(['sh', '-c', `cat /dev/zero >> ${REPOSITORY}/filler || true`])
  expect(await backUp('full')).toMatchObject({ phase: 'Failed' })
  expect((await reaches(Monocle, 'reviews', 'BackedUp', 'SnapshotRefused')).message).toContain('No space left')
  expect((await t.ready(Monocle, 'reviews')).status.backup.lastSuccess).toBe(first)
  await eventually(async () => (await t.metric('monocle_backup_failing')) === 1)

  await onNode(['rm', `${REPOSITORY}/filler`])
  await t.patch(MonocleBackup, first, { spec: { discard: true } })
  await reaches(MonocleBackup, first, 'Stalled', 'LastSuccess')
  await t.patch(MonocleBackup, first, { spec: { discard: false } })
  const steps = await dyingAtEachStep(t, async () => {
    for (const name of ['cramped', 'full']) await t.patch(MonocleBackup, name, { spec: { discard: true } })
    for (const name of ['cramped', 'full']) await t.gone(MonocleBackup, name)
  })
  expect(steps).toContain('delete monoclebackups cramped')
  expect(await snapshots()).toEqual([`${first} SUCCESS`])
})

test('a damaged snapshot starts no API, and a good one fills an instance that then backs up beside the original', async () => {
  const before = await filesInRepository()
  expect(await backUp('damaged')).toMatchObject({ phase: 'Succeeded' })
  const data = (await filesInRepository()).filter((file) => /\/__/.test(file) && !before.includes(file))
  expect(data).not.toEqual([])
  for (const file of data)
    await onNode(['dd', 'if=/dev/zero', `of=${file}`, 'bs=64', 'seek=2', 'count=1', 'conv=notrunc'])
  const live = await contentOf('reviews')

  const copy = { name: 'copy', namespace: elsewhere }
  // As in another cluster, the operator cannot tell that the two namespaces' claims are one volume.
  const restoreFrom = { claim: 'backups', path: `${here}/reviews` }
  const backup = { ...restoreFrom, schedule: '@yearly', keep: 1 }
  const original = (await checksums('none')).outside
  const steps = await dyingAtEachStep(t, async () => {
    await client.create(Monocle, { metadata: copy, spec: { ...IMAGES, restoreFrom, backup } })
    const { message } = await reaches(Monocle, 'copy', 'Stalled', 'RestoreFailed', elsewhere)
    expect(message).toMatch(/snapshot "damaged".*(checksum|verification) failed/)
    expect(await search('copy', 'GET', '/_cat/indices?format=json', undefined, elsewhere)).toEqual([])
    expect(await client.list(Deployment, { namespace: elsewhere })).toEqual([])
    expect(await client.find(ConfigMap, { ...copy, name: 'copy-api' })).toBeUndefined()

    await client.patch(Monocle, copy, { spec: { restoreFrom: { snapshot: first } } })
    await reaches(Monocle, 'copy', 'Ready', 'Running', elsewhere)
  })
  expect(steps).toEqual(
    expect.arrayContaining([
      'patch monocles copy status Restoring',
      'POST /_snapshot/monocle-restore/damaged/_restore',
      `DELETE /monocle.backup,${INDEX},monocle.config`,
      'patch monocles copy status Failed',
      `POST /_snapshot/monocle-restore/${first}/_restore`,
      expect.stringMatching(/^\w+ configmaps/),
      'patch monocles copy status Completed',
    ]),
  )
  expect(await contentOf('copy', elsewhere)).toEqual(saved)
  expect((await client.get(ConfigMap, { ...copy, name: 'copy-api' })).data).toEqual({ 'config.yaml': CONFIG })
  await reaches(Monocle, 'copy', 'BackedUp', 'Succeeded', elsewhere)
  copyFolder = (await client.get(Monocle, copy)).status.backup.repository.path
  const { inside, outside } = await checksums(copyFolder)
  expect(inside.join()).toContain(`${copyFolder}/index.latest`)
  expect(outside).toEqual(original)
  expect(await contentOf('reviews')).toEqual(live)
  await client.delete(Monocle, copy)
  // Later snapshots would share its files.
  const discarding = await dyingAtEachStep(t, async () => {
    await t.patch(MonocleBackup, 'damaged', { spec: { discard: true } })
    await t.gone(MonocleBackup, 'damaged')
  })
  expect(discarding).toContain('DELETE /_snapshot/monocle-backup/damaged')
  expect(await snapshots()).toEqual([`${first} SUCCESS`])
})

test("the guide's recovery drill works as written", async () => {
  const guide = await readFile(join(ROOT, 'operators/monocle/README.md'), 'utf8')
  const section = /^### Recovery drill\n([^]*?)^##/m.exec(guide)[1]
  const [drill, cleanUp] = [...section.matchAll(/^```sh\n([^]*?)^```/gm)].map((match) => match[1])
  const shell = (script: string) => {
    const kubectl = `kubectl() { command kubectl --kubeconfig='${cluster.kubeconfig}' --namespace=${here} "$@"; }`
    return run('bash', ['--norc', '-euo', 'pipefail', '-c', `${kubectl}\n${script}`])
  }
  const output = await shell(drill)
  expect(output.match(new RegExp(`^${INDEX} +1500$`, 'gm'))).toHaveLength(2)
  expect(output).toContain(CONFIG)
  expect(await contentOf('drill')).toEqual(await contentOf('reviews'))
  expect(JSON.stringify((await t.get(Pod, 'drill-elastic-0')).spec)).not.toContain('"backups"')
  await shell(cleanUp)
  expect(
    await cluster.kubectl(['get', '-n', here, 'monocles,monoclebackups,pvc,cm,secrets', '-o', 'name']),
  ).not.toMatch(/drill/)
})

test('prunes the older backup once the next has succeeded, and nothing of the other instance', async () => {
  const { inside } = await checksums(copyFolder)
  await t.patch(Monocle, 'reviews', { spec: { backup: { schedule: '@every 1s', keep: 1 } } })
  await t.gone(MonocleBackup, first)
  await t.patch(Monocle, 'reviews', { spec: { backup: { schedule: '@yearly' } } })
  await eventually(async () => {
    const backups = await t.list(MonocleBackup)
    expect(backups).toMatchObject([{ status: { phase: 'Succeeded' } }])
    expect(await snapshots()).toEqual([`${backups[0].metadata.name} SUCCESS`])
  }, patiently)
  expect(inside).not.toEqual([])
  expect((await checksums(copyFolder)).inside).toEqual(inside)
})

test('the backup outlives its instance, and is not restored over the data on its claim', async () => {
  const live = await crawl(1)
  await cluster.kubectl(['delete', '-n', here, 'monocle/reviews', '--cascade=foreground'])
  const [{ metadata }] = await t.list(MonocleBackup)
  await t.apply(Secret, 's3', { stringData: { AWS_ACCESS_KEY_ID: 'an-id', AWS_SECRET_ACCESS_KEY: TOKEN } })
  // For the next test. Nothing calls it, because this Elasticsearch has no plugin for it.
  const s3 = { bucket: 'backups', secretName: 's3', endpoint: 'http://127.0.0.1:9000' }
  const spec = { ...IMAGES, secretName: 'tokens', backup: { s3 }, restoreFrom: { backup: metadata.name } }
  await t.apply(Monocle, 'reviews', { spec })
  await reaches(Monocle, 'reviews', 'Stalled', 'IndexExists')
  await eventually(async () => expect(await contentOf('reviews')).toEqual(live), patiently)
  expect(await t.list(Deployment)).toEqual([])
})

test("a bucket's credentials go into the keystore, but only where the plugin is", async () => {
  const { spec } = await t.get(Pod, 'reviews-elastic-0')
  const [init] = spec.initContainers
  const asIfInstalled = `mkdir plugins/repository-s3\n${init.command[2]}`
  const check = `[ "$(bin/elasticsearch-keystore show s3.client.backup.secret_key)" = "$backup_secret_key" ]`
  const container = { ...init, command: ['sh', '-ec', `${asIfInstalled}\n${check}`] }
  const { securityContext, volumes } = spec
  const keystore = volumes.filter(({ emptyDir }) => emptyDir)
  await t.apply(Pod, 'keystore', {
    spec: { securityContext, volumes: keystore, restartPolicy: 'Never', containers: [container] },
  })
  const { status } = await t.waitFor(Pod, 'keystore', ({ status }) => ['Succeeded', 'Failed'].includes(status?.phase))
  const log = await cluster.kubectl(['logs', '-n', here, 'keystore'])
  expect(status.phase, log).toBe('Succeeded')
  expect(log).not.toContain(TOKEN)
})

test('no token is in the repository, a status, an Event or a log', async () => {
  expect(await onNode(['sh', '-c', `grep -rl ${TOKEN} ${REPOSITORY} || true`])).toBe('')
  const said = [t.logs, await t.events(), await t.list(Monocle), await t.list(MonocleBackup)]
  expect(JSON.stringify(said)).not.toContain(TOKEN)
})
