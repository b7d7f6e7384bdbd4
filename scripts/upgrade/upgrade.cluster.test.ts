/** Stored data keeps opening: an earlier version really runs, and today's takes over the cluster that it left. */
import { expect, test } from 'vitest'
import { ClusterRole, ConfigMap, Lease, Secret, ValidatingWebhookConfiguration } from '../../src/kinds/index.ts'
import type { KubeObject } from '../../src/resource/object.ts'
import { isReady } from '../../src/resource/readiness.ts'
import { newInstallation, soon } from './fixtures/installation.ts'
import { loadCommit, loadWorkingTree } from './fixtures/release.ts'

/**
 * One row for each stored format: a commit that writes it, and the marks that the test must find afterwards, without
 * the operator's prefix. When a release changes the format, add its row, and make fixtures/program.ts leave its marks.
 */
const FORMATS = [
  {
    commit: 'aa5957b',
    marks: [
      ...['applied', 'ensured', 'used', 'replaced', 'created'].map((sort) => `label child=${sort}`),
      ...['parent', 'place', 'hash', 'site.ensured', 'link.ensured', 'region.ensured'].map(
        (key) => `annotation ${key}`,
      ),
      ...['site', 'link', 'region', 'ticket', 'ticket-pending'].map((key) => `finalizer ${key}`),
    ],
  },
]

function marksOn(objects: KubeObject[], operator: string) {
  const prefix = `${operator}.setpoint.dev/`
  const all = objects.flatMap(({ metadata: { labels = {}, annotations = {}, finalizers = [] } }) => [
    ...Object.entries(labels).map(([key, value]) => `label ${key}=${value}`),
    ...Object.keys(annotations).map((key) => `annotation ${key}`),
    ...finalizers.map((key) => `finalizer ${key}`),
  ])
  return new Set(all.filter((mark) => mark.includes(prefix)).map((mark) => mark.replace(prefix, '')))
}

const idOf = ({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`
const isUsers = ({ metadata }) => metadata.name.endsWith('-used')
/** Each child's name holds its parent's. */
const childOf = (parent) => (object) => object.metadata.name.includes(parent) && !isUsers(object)

/** Each object's identity and content. A version may add marks, and a PodTemplate for its own bookkeeping. */
function contentOf(objects) {
  return Object.fromEntries(
    objects
      .filter(({ kind }) => kind !== 'PodTemplate')
      .map((object) => {
        const { metadata, status: _, ...content } = object
        return [idOf(object), { uid: metadata.uid, deleted: metadata.deletionTimestamp, ...content }]
      }),
  )
}

test.for(FORMATS)('upgrades a cluster left by $commit in place', { timeout: 600_000 }, async ({ commit, marks }) => {
  const [earlier, today] = await Promise.all([loadCommit(commit), loadWorkingTree()])
  await using site = await newInstallation()
  const { client, world, home, operatorNamespace } = site
  const { Site, Link, Region, Ticket } = await site.apply(earlier)
  const key = (kind, name) => ({ name, namespace: kind === Region ? undefined : home })
  const make = (kind, name, spec = {}, options = {}) =>
    client.create(kind, { metadata: key(kind, name), spec }, options)
  const parents = async () => (await Promise.all([Site, Link, Region, Ticket].map((kind) => client.list(kind)))).flat()
  const parentNames = async () => (await parents()).map(({ metadata }): string => metadata.name).sort()
  // A handler runs at least once: again, for example, if a right that was just granted is not yet in force.
  const newCalls = () => [...new Set(world.calls.splice(0))].sort()
  const leases = () => client.list(Lease, { namespace: operatorNamespace })
  const certificate = async () => ({
    secrets: contentOf(await client.list(Secret, { namespace: operatorNamespace })),
    trusted: (await client.get(ValidatingWebhookConfiguration, site.configuration)).webhooks[0].clientConfig.caBundle,
  })

  // The earlier version runs. What is called `doomed` will be deleted while no operator is up.
  await site.start()
  world.hasOutage = true
  for (const [kind, name, spec] of [
    [Site, 'blog', { workloads: true }],
    [Site, 'doomed-site'],
    [Link, 'shortcut'],
    [Link, 'doomed-link'],
    [Link, 'orphaning-link'],
    [Region, 'europe'],
    [Region, 'doomed-region'],
  ]) {
    for (const namespace of [home, world.elsewhere])
      await client.create(ConfigMap, { metadata: { name: `${name}-used`, namespace }, data: { owner: 'the user' } })
    await client.create(ClusterRole, { metadata: { name: `${world.name}-${name}-used` } })
    await make(kind, name, spec)
  }
  for (const name of ['added', 'doomed-added']) await soon(() => make(Ticket, name))
  for (const name of ['pending', 'doomed-pending']) await make(Ticket, name, { slow: true })
  await soon(async () => expect((await parents()).filter((each) => !each.spec.slow && !isReady(each))).toEqual([]))
  await site.settled()
  const [earlierLease] = await leases()
  await site.stop()
  const left = await site.objects()
  expect(marksOn([...left, ...(await parents())], world.name)).toEqual(new Set(marks))
  expect(left.filter(({ kind }) => kind === 'Job').map(({ status }) => status.succeeded)).toEqual([1, 1])
  expect(newCalls()).toEqual(['add added', 'add doomed-added'])
  const earlierCertificate = await certificate()

  // Between the versions. `kubectl replace` drops all marks, so only the parent's record says whose the Secret is.
  for (const parent of await parents())
    if (parent.metadata.name.startsWith('doomed'))
      await client.delete({ Site, Link, Region, Ticket }[parent.kind], parent.metadata)
  const { data } = await client.get(Secret, { name: 'blog', namespace: home })
  await site.kubectl(
    ['replace', '-f', '-'],
    JSON.stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'blog', namespace: home }, data }),
  )
  world.hasOutage = false

  // Today's version does the work that is owed, and no other.
  await site.apply(today)
  await site.start()
  await soon(async () => {
    expect(await parentNames()).toEqual(['added', 'blog', 'europe', 'orphaning-link', 'pending', 'shortcut'])
    expect((await parents()).filter((each) => !isReady(each))).toEqual([])
    expect((await site.objects()).filter(childOf('doomed')).map(idOf)).toEqual([])
  })
  await site.settled()
  const kept = left.filter((object) => !childOf('doomed')(object))
  expect(contentOf(await site.objects())).toEqual(contentOf(kept))
  expect(newCalls()).toEqual([
    'add pending',
    'delete doomed-added',
    'delete doomed-pending',
    'finalize doomed-region',
    'finalize doomed-site',
  ])
  expect(await certificate()).toEqual(earlierCertificate)
  await expect(make(Ticket, 'bad', { bad: true }, { dryRun: true })).rejects.toThrow('A bad ticket.')
  // With a Lease of another name, both versions would lead during a rolling update.
  expect(await leases()).toMatchObject([
    { metadata: { uid: earlierLease.metadata.uid }, spec: { holderIdentity: expect.stringMatching(/./) } },
  ])

  await site.stop()
  await site.start()
  expect(site.writes()).toEqual([])
  expect(newCalls()).toEqual([])

  // A parent that the earlier version made can be deleted in either way, also while the operator is down.
  await site.stop()
  await client.delete(Link, key(Link, 'orphaning-link'), { propagation: 'Orphan' })
  await client.delete(Link, key(Link, 'shortcut'))
  await site.settled()
  await site.start()
  await client.delete(Site, key(Site, 'blog'))
  await client.delete(Region, key(Region, 'europe'))
  for (const name of ['added', 'pending']) await client.delete(Ticket, key(Ticket, name))
  await soon(async () => expect(await parentNames()).toEqual([]))
  await site.settled()
  const staying = kept.filter((object) => isUsers(object) || childOf('orphaning-link')(object))
  await soon(async () => expect((await site.objects()).map(idOf).sort()).toEqual(staying.map(idOf).sort()))
  expect(contentOf(await site.objects())).toEqual(contentOf(staying))
  expect(newCalls()).toEqual(['delete added', 'delete pending', 'finalize blog', 'finalize europe'])
})
