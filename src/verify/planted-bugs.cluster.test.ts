import { describe, test } from 'vitest'
import * as planted from './fixtures/planted.ts'
import { verify } from './verify.ts'

const bugs = [
  {
    bug: 'a marker saved before the action',
    options: planted.markerBeforeAction,
    only: 'crash/samples/stop',
    case: 'crash/samples/stop/1/patch.Widget.demo.status/1',
    shows: 'ConfigMap announcement\n- exists\n+ does not exist',
  },
  {
    bug: 'a create that is repeated when its response is lost',
    options: planted.createdOnEveryTry,
    only: 'crash/samples/lose',
    case: 'crash/samples/lose/1/create.ConfigMap/1',
    shows: 'ConfigMap (generated name 2)\n- does not exist',
  },
  {
    bug: 'a call to another system that is made twice',
    options: planted.outsideCallRepeated,
    only: 'crash/samples/before',
    case: 'crash/samples/before/1/patch.Widget.demo.status/1',
    shows: 'Outside the cluster\n- state.record: "demo"\n+ state.record: "demodemo"',
  },
  {
    bug: 'a record in another system that is never removed',
    options: planted.outsideRecordKept,
    only: 'exit',
    case: 'exit/samples',
    shows: 'Outside the cluster\n+ state.record: "demo"',
  },
  {
    bug: 'a random child name',
    options: planted.randomChildName,
    only: 'crash/samples/stop',
    case: 'crash/samples/stop/1/apply.ConfigMap/1',
    shows: '- (creates): 1\n+ (creates): 2',
  },
  {
    bug: 'state kept only in memory',
    options: planted.passwordInMemory,
    only: 'quiet',
    case: 'quiet/samples',
    shows: '+ data.url: "db://admin:(masked)@db"',
  },
  {
    bug: 'a timestamp in a pod template',
    options: planted.timestampInTemplate,
    only: 'quiet',
    case: 'quiet/samples',
    shows: '+ spec.template.metadata.annotations.since',
  },
  {
    bug: 'a reconcile that triggers itself for ever',
    options: planted.endlessCounter,
    only: 'exit',
    case: 'quiet/samples',
    shows: '+ data.passes',
  },
  {
    bug: 'an optional child never removed',
    options: planted.optionalChildKept,
    only: 'path',
    case: 'path/Widget.spec.banner.colour',
    shows: 'ConfigMap banner\n- does not exist\n+ exists',
  },
  {
    bug: 'a finalizer never removed',
    options: planted.finalizerKept,
    only: 'exit',
    case: 'exit/samples',
    shows: '+ held by widgets.setpoint.dev/widget',
  },
  {
    bug: 'an object with no owner',
    options: planted.unownedObject,
    only: 'exit',
    case: 'exit/samples',
    shows: 'ConfigMap notes\n- does not exist\n+ exists',
  },
  {
    bug: 'a child applied only if it is absent',
    options: planted.appliedOnlyIfAbsent,
    only: 'repair/samples/running',
    case: 'repair/samples/running/ConfigMap.demo',
    shows: '- data.size: "1"',
  },
  {
    bug: 'a swapped alternative that is left in place',
    options: planted.swapTolerated,
    only: 'repair/samples/down/Deployment.demo',
    case: 'repair/samples/down/Deployment.demo',
    shows: '+ spec.template.spec.containers[app].env[TOKEN].value: "verify"',
  },
  {
    bug: 'a conversion that erases the spec',
    options: planted.specErased,
    only: 'convert',
    case: 'convert/Route',
    shows: '- spec.retries: 2',
  },
  {
    bug: 'drift made while the operator was down',
    options: planted.idleAfterRestart,
    only: 'repair/samples/down',
    case: 'repair/samples/down/ConfigMap.demo',
    shows: 'ConfigMap demo',
  },
  {
    bug: 'a lasting decision made from a cache',
    options: planted.decidedFromCache,
    only: 'stale/install/hold/others',
    case: 'stale/install/hold/configmaps',
    shows: '- metadata.labels.theme: "dark"\n+ metadata.labels.theme: "plain"',
  },
  {
    bug: 'a watcher that counts on seeing every edit',
    options: planted.countsOnEveryEdit,
    only: 'stale/growth/skip',
    case: 'stale/growth/skip/2',
    shows: 'ConfigMap shard-2\n- exists',
  },
  {
    bug: 'a marker that travels with a copy',
    options: planted.markerThatTravels,
    only: 'copy',
    case: 'copy/samples',
    shows: 'ConfigMap copy-demo\n- exists\n+ does not exist',
  },
  {
    bug: "a copy whose cleanup removes the original's record",
    options: planted.recordSharedWithCopy,
    only: 'copy',
    case: 'copy/samples',
    shows: 'Outside the cluster\n- state[0]: "size-1"',
  },
  {
    bug: 'a password that is made whenever status is empty',
    options: planted.passwordGuardedByStatus,
    only: 'restore',
    case: 'restore/samples',
    shows: 'Secret demo\n- data.password: "(masked',
  },
  {
    bug: 'a record in another system that is filed by UID',
    options: planted.recordFiledByUid,
    only: 'restore',
    case: 'restore/samples',
    shows: 'Outside the cluster\n+ state[1]: "<uid>"',
  },
  {
    bug: 'a cleanup that deletes an orphaned child',
    options: planted.childDeletedByName,
    only: 'orphan/samples/down',
    case: 'orphan/samples/down',
    shows: 'ConfigMap demo\n- exists\n+ was deleted',
  },
]

// Most of a run is waiting.
describe.concurrent.each(bugs)('$bug', { timeout: 600_000 }, ({ options, only, case: name, shows }) => {
  test('is found', async ({ expect }) => {
    const { findings, text } = await verify({ ...options(false), only: [only] })
    expect(findings, text).toHaveLength(1)
    expect(findings[0].case, text).toBe(name)
    expect(findings[0].diff).toContain(shows)
    expect(text).not.toMatch(/hunter2|aHVudGVyM/)
  })

  test('is not found once mended', async ({ expect }) => {
    const { findings, cases, text } = await verify({ ...options(true), only: [only] })
    expect(findings, text).toEqual([])
    expect(cases).not.toEqual([])
  })
})

// Mended, each of these is the operator whose conversion erases the spec.
test.concurrent.for([
  ['forgets a renamed field', planted.renamedFieldLost, '- spec.host'],
  ['loses a zero', planted.zeroLost, '- spec.retries: 0'],
  ["loses a field of a list's items", planted.nestedFieldLost, '- spec.backends[verify].tls: true'],
  ['keeps only the first item', planted.secondItemLost, '- spec.backends[verify.example.com].name'],
  ['loses the status', planted.statusLost, '- status.url'],
  ['throws when a field is absent', planted.conversionThrows, '+ (round trip): fails'],
])('finds a conversion that %s', { timeout: 600_000 }, async ([, options, shows], { expect }) => {
  const { findings, text } = await verify({ ...options(), only: ['convert'] })
  expect(findings, text).toMatchObject([{ case: 'convert/Route', diff: expect.stringContaining(shows) }])
})
