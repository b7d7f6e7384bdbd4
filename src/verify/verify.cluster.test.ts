import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import {
  allowKinds,
  defineController,
  defineConversion,
  defineKind,
  defineOperator,
  defineValidator,
} from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { testCluster } from '../testing/cluster.ts'
import {
  endlessCounter,
  noisyButSound,
  optionalChildKept,
  swapTolerated,
  unownedObject,
  widgets,
} from './fixtures/planted.ts'
import { verify } from './verify.ts'

vi.setConfig({ testTimeout: 600_000 })

test.concurrent('finds nothing in an operator full of random values, generated names and times', async () => {
  const { findings, cases, masked, warnings, notRun, text } = await verify({ ...noisyButSound(), sample: 2 })
  expect(findings, text).toEqual([])
  expect(new Set(cases.map((name) => name.split('/')[0])).size).toBe(9)
  expect(masked).toEqual(['ConfigMap demo data.digest', 'Secret demo data.token'])
  expect(warnings).toEqual([])
  expect(notRun).toEqual({ convert: 'the operator declares no conversion' })
  expect(text).toMatch(/--exhaustive runs the other \d+ cases/)
})

test.concurrent('explains away a harmless race that the first two clean runs did not show', async () => {
  const order = new Map()
  const options = widgets(() => ({
    async reconcile({ metadata: { uid } }, { apply }) {
      if (!order.has(uid)) order.set(uid, order.size)
      await apply(ConfigMap, 'demo', { data: { winner: order.get(uid) < 2 ? 'a' : 'b' } })
    },
  }))
  const { findings, masked } = await verify({ ...options, only: ['stale/samples/delay'] })
  expect(findings).toEqual([])
  expect(masked).toEqual(['ConfigMap demo data.winner'])
})

test.concurrent('says so when a sample never becomes ready', async () => {
  const options = widgets(() => ({
    reconcile: (_, { setStatus }) => setStatus({}, { ready: false, message: 'No source.' }),
  }))
  const { notes } = await verify({ ...options, only: ['exit'] })
  expect(notes).toEqual([expect.stringMatching(/ends unready.*Widget demo: No source\./)])
})

test.concurrent('says why a check did not run, and warns of a declared kind that was never written', async () => {
  const skip = { orphan: 'Not yet.' }
  const { notRun, warnings, text } = await verify({ ...unownedObject(true), only: ['repair', 'orphan'], skip })
  expect(notRun).toMatchObject({
    crash: 'left out by --only',
    repair: 'no scenario ends with a child made by apply',
    orphan: 'skipped in src/verify.ts',
  })
  expect(warnings).toEqual([expect.stringContaining('declares Secret, but writes none')])
  expect(text).toMatch(
    /Repair +not run: no scenario ends[^]*warning: The operator declares Secret[^]*see the 1 warning/,
  )
})

test.concurrent.for([false, true])('warns of a custom kind from applyAll unless it is owned: %s', async (isOwned) => {
  const Gadget = defineKind({ group: 'loose.verify.example.com', version: 'v1', kind: 'Gadget', spec: z.object({}) })
  const gadget = { apiVersion: Gadget.apiVersion, kind: 'Gadget', metadata: { name: 'demo' }, spec: {} }
  const options = widgets(() => ({
    owns: isOwned ? [Gadget] : [],
    runtimeKinds: allowKinds([{ apiGroups: [Gadget.group], resources: ['gadgets'] }]),
    async reconcile(_, { applyAll }) {
      await applyAll([gadget])
    },
  }))
  const prepare = (cluster) => cluster.installCrds(Gadget)
  const { findings, warnings, notRun } = await verify({ ...options, prepare, only: ['repair'] })
  expect(findings).toEqual([])
  expect(warnings).toEqual(isOwned ? [] : [expect.stringContaining('gadgets.loose.verify.example.com, which no check')])
  expect('repair' in notRun).toBe(!isOwned)
})

test.concurrent('does not pass a check that had no clean run to compare with', async () => {
  const { notRun, cases } = await verify({ ...endlessCounter(false), only: ['restore'] })
  expect(cases).toEqual([])
  expect(notRun.restore).toBe('scenario "samples" fails even with no fault')
})

test.concurrent('finds the alternatives of variables, probes, volumes, strategies and Services by itself', async () => {
  const { findings, text } = await verify({
    ...swapTolerated(false),
    only: ['repair/samples/running/all'],
    skip: {
      'repair/samples/running/Deployment.demo': 'To keep the whole story.',
      'repair/samples/running/Service.demo': 'The same.',
    },
  })
  const swapped = findings[0]?.story.flatMap((line) => /^Swap (\S+)/.exec(line)?.[1] ?? [])
  expect(swapped, text).toEqual(
    expect.arrayContaining([
      'spec.ports[http].port',
      'spec.type',
      'spec.strategy.type',
      'spec.template.spec.containers[app].env[TOKEN].valueFrom',
      'spec.template.spec.containers[app].readinessProbe.httpGet',
      'spec.template.spec.volumes[a].emptyDir',
    ]),
  )
})

test.concurrent('honours exemptions and what is declared to stay', async () => {
  const fields = { 'Widget.spec.banner': { exempt: 'Banners are kept.' } }
  const path = await verify({ ...optionalChildKept(false), only: ['path'], fields })
  expect(path).toMatchObject({ findings: [], cases: ['path/Widget.spec.size'] })
  const stays = [{ kind: ConfigMap, name: /^notes/, reason: 'They are the user’s.' }]
  expect(await verify({ ...unownedObject(false), only: ['exit'], stays })).toMatchObject({
    findings: [],
    cases: ['exit/samples'],
  })
})

test.concurrent.each(['Cluster', 'Namespaced'])(
  'follows a %s kind whose children are in another namespace',
  async (scope) => {
    const elsewhere = await (await testCluster()).namespace()
    const Team = defineKind({
      group: `${scope.toLowerCase()}.verify.example.com`,
      version: 'v1',
      kind: 'Team',
      scope,
      spec: z.object({}),
    })
    const teams = defineController(Team, {
      owns: [ConfigMap],
      async reconcile(_, { apply }) {
        await apply(ConfigMap, { name: 'team', namespace: elsewhere }, { data: { members: '3' } })
      },
    })
    const { findings, cases, text } = await verify({
      operator: () => defineOperator({ name: `teams-${elsewhere}`, controllers: [teams] }),
      samples: [{ apiVersion: Team.apiVersion, kind: 'Team', metadata: { name: 'red' }, spec: {} }],
      only: ['crash/samples/stop', 'repair/samples/down', 'exit', 'copy', 'restore', 'orphan'],
      sample: 0,
    })
    expect(findings, text).toEqual([])
    expect(cases).toEqual([
      'copy/samples',
      'crash/samples/stop/every',
      'exit/samples',
      'orphan/samples/down',
      'orphan/samples/running',
      'repair/samples/down/all',
      'restore/samples',
    ])
    expect(text).toContain('its runs took turns')
  },
)

test.concurrent.each([
  [{ samples: [] }, 'Put an object of your kind in samples/'],
  [{ only: ['crush'] }, 'There is no case "crush"'],
  [{ fields: { 'Widget.spec.colour': { exempt: 'x' } } }, '"fields" names Widget.spec.colour'],
  [{ scenarios: { install: { samples: ['gone.yaml'] } } }, 'names the sample gone.yaml'],
  [{ scenarios: { a: { steps: { look: (t) => t.get(ConfigMap, 'none') } } } }, 'Step "look" of scenario "a" failed'],
  [{ samples: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }] }, 'nothing to do'],
])('says what is wrong with %j', async (options, message) => {
  await expect(verify({ ...unownedObject(true), only: ['exit'], ...options })).rejects.toThrow(message)
})

test.concurrent('restores and orphans objects that need a conversion and a validator', async () => {
  const version = (name) =>
    defineKind({ group: 'versioned.verify.example.com', version: name, kind: 'Note', spec: z.object({}) })
  const [Stored, Served] = [version('v2'), version('v1')]
  const notes = defineController(Served, {
    owns: [ConfigMap],
    async reconcile({ metadata }, { apply }) {
      await apply(ConfigMap, metadata.name, {})
    },
  })
  const webhooks = [
    defineConversion(Served, Stored, { up: ({ spec }) => ({ spec }), down: ({ spec }) => ({ spec }) }),
    defineValidator(Served, { validate() {} }),
  ]
  const { findings, cases, text } = await verify({
    operator: () => defineOperator({ name: 'notes', controllers: [notes], webhooks }),
    samples: [{ apiVersion: Served.apiVersion, kind: 'Note', metadata: { name: 'memo' }, spec: {} }],
    only: ['restore', 'orphan/samples/down'],
  })
  expect(findings, text).toEqual([])
  expect(cases).toEqual(['orphan/samples/down', 'restore/samples'])
})
