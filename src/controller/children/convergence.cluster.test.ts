/**
 * Body A, then edits by hand, then body B ends as a fresh B does, apart from others' additions, and is then quiet.
 *
 * For a long run: `SEED=7 RUNS=1100 npm test -- convergence`. `CASE=<index>` replays one case of a seed.
 */
import pLimit from 'p-limit'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator } from '../../index.ts'
import { ClusterRole, ClusterRoleBinding } from '../../kinds/index.ts'
import { equalJson } from '../../resource/json.ts'
import { resourceName } from '../../resource/kind.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { GADGET_CRD, SUBJECTS } from './fixtures/bodies.ts'
import { caseOf } from './fixtures/cases.ts'
import { commandFor, describeEdit } from './fixtures/hand-edits.ts'
import { additionsIn, judge } from './fixtures/oracle.ts'
import { formatPath } from './fixtures/paths.ts'

const SEED = Number(process.env.SEED ?? 1)
const RUNS = Number(process.env.RUNS ?? 3 * SUBJECTS.length)
/** Cases share an operator, its stops and its starts. */
const BATCH = 5 * SUBJECTS.length

const Wish = defineKind({
  group: 'convergence.setpoint.test',
  version: 'v1',
  kind: 'Wish',
  spec: z.object({ kind: z.string(), body: z.string() }),
})
const owns = SUBJECTS.map(({ kind }) => kind)
const wishes = defineController(Wish, {
  owns,
  async reconcile({ metadata, spec }, { apply }) {
    const kind = owns.find(({ kind }) => kind === spec.kind)
    await apply(kind, metadata.name, JSON.parse(spec.body), { recreate: 'cascade' })
  },
})

async function startOperator() {
  await (await testCluster()).installCrds(GADGET_CRD)
  // No pod here meets this standard, so none is made, and a workload costs the cluster little.
  const namespaceLabels = { 'pod-security.kubernetes.io/enforce': 'restricted' }
  const t = await testOperator(defineOperator({ name: 'wishes', controllers: [wishes] }), { namespaceLabels })
  const apiGroup = ClusterRole.group
  const name = `${t.namespace}-grants`
  await t.apply(ClusterRole, name, {
    rules: [{ apiGroups: [apiGroup], resources: ['roles', 'clusterroles'], verbs: ['escalate', 'bind'] }],
  })
  await t.apply(ClusterRoleBinding, name, {
    roleRef: { apiGroup, kind: 'ClusterRole', name },
    subjects: [{ apiGroup, kind: 'Group', name: `system:serviceaccounts:${t.operatorNamespace}` }],
  })
  // Catching up costs a request for each kind, so all who are waiting share one turn.
  const turns = pLimit(1)
  let next
  const atRest = () =>
    (next ??= turns(async () => {
      await eventually(() => t.operator.idle, { timeout: '5m' })
      next = undefined
      await eventually(() => t.operator.catchUp().then(() => t.operator.idle), { timeout: '5m' })
    }))
  return Object.assign(t, { atRest })
}

/** One case on its way. The first thing to go wrong ends it. */
function trialOf(t, index) {
  const { subject, a, b, ...plan } = caseOf(SEED, index)
  const { kind, immutable, dropsKept } = subject
  const [name, freshName] = ['aged', 'fresh'].map((age) => `${t.namespace}-${index}-${age}`)
  const story = []
  let before
  const ask = (name, body) => t.apply(Wish, name, { spec: { kind: kind.kind, body: JSON.stringify(body) } })
  async function reconciled(name) {
    const { generation } = (await t.get(Wish, name)).metadata
    await t.atRest()
    // A retry or a recreation may take a while longer.
    await eventually(async () => {
      const { result, message } = t.reconciles.findLast(({ object }) => object.name === name) ?? {}
      if (result !== 'success') throw new Error(`the last reconcile of ${name} gave ${result}: ${message}`)
      await t.atRest()
      expect((await t.get(Wish, name)).status?.observedGeneration, 'observedGeneration').toBe(generation)
    })
  }
  return {
    ...plan,
    story,
    failure: undefined,
    describe: (problem) =>
      [
        `SEED=${SEED} CASE=${index}: ${kind.kind}`,
        `A: ${JSON.stringify(a)}`,
        ...story,
        `B: ${JSON.stringify(b)}`,
        problem,
      ].join('\n'),
    async create() {
      await Promise.all([ask(name, a), ask(freshName, b)])
      await Promise.all([reconciled(name), reconciled(freshName)])
    },
    async edit(edit, moment) {
      const live = await t.get(kind, name)
      const [args, input] = commandFor(edit, live, resourceName(kind), `admin-${story.length}`) ?? []
      if (!args) return
      try {
        const edited = await t.cluster.kubectl([...args, '--namespace', t.namespace, '--output=json'], input)
        story.push(`While the operator is ${moment}: ${describeEdit(edit)}`)
        // `kubectl scale` prints the object as it was, and a command that changes nothing may print none.
        return edited ? JSON.parse(edited) : live
      } catch (error) {
        if (/the object has been modified/.test(error.message)) return this.edit(edit, moment)
        // An edit is a guess, and the server may refuse it. Any other failure is this test's.
        if (!/is invalid|Invalid value|unable to find container/.test(error.message)) throw error
      }
    },
    /** Waits for the repair under A, which must leave others' additions in place too. */
    async repaired(edited) {
      await reconciled(name)
      const live = await t.get(kind, name)
      expect(live.metadata.uid, 'the UID after the repair').toBe(edited.metadata.uid)
      expect(additionsIn(live).map(formatPath), 'additions after the repair').toEqual(
        expect.arrayContaining(additionsIn(edited).map(formatPath)),
      )
    },
    read: () => t.get(kind, name),
    async askForB() {
      before = await t.get(kind, name)
      await ask(name, b)
    },
    async compare() {
      await reconciled(name)
      const mayRecreate = !equalJson(immutable?.(a), immutable?.(b)) || dropsKept?.(a, b)
      const check = async () => {
        const [fresh, actual] = await Promise.all([t.get(kind, freshName), t.get(kind, name)])
        const problems = judge({ b, fresh, actual, before, mayRecreate })
        if (problems.length > 0) throw new Error(`It is not as a fresh B:\n${problems.join('\n')}`)
      }
      // The controller that aggregates ClusterRoles may still be on its way.
      await (b.aggregationRule ? eventually(check) : check())
    },
    trigger() {
      for (const each of [name, freshName]) t.operator.trigger(wishes, { name: each, namespace: t.namespace })
    },
    async isQuiet(when) {
      await Promise.all([reconciled(name), reconciled(freshName)])
      const writes = t.writes.filter((write) => [name, freshName].includes(write.name))
      const told = writes.map(({ verb, resource, name, code }) => `${verb} ${resource} ${name} (${code})`)
      if (told.length > 0) throw new Error(`It wrote ${when}: ${told.join(', ')}`)
    },
  }
}

async function play(indexes) {
  await using t = await startOperator()
  const trials = indexes.map((index) => trialOf(t, index))
  const kubectl = pLimit(4)
  let made = 0
  const each = (step) =>
    Promise.all(
      trials.map(async (trial) => {
        try {
          if (!trial.failure) await step(trial)
        } catch (error) {
          trial.failure = trial.describe(error.message)
        }
      }),
    )
  const edit = async (trial, edit, moment) => {
    const edited = await kubectl(() => trial.edit(edit, moment))
    if (edited) made++
    return edited
  }

  await each((trial) => trial.create())
  await each(async (trial) => {
    for (const one of trial.whileRunning) {
      const edited = await edit(trial, one, 'running')
      if (edited) await trial.repaired(edited)
    }
  })
  await t.stop()
  await each(async (trial) => {
    for (const one of trial.whileDown) await edit(trial, one, 'down')
    trial.edited = await trial.read()
    if (!trial.findsB) return
    trial.story.push('B is asked for before the operator starts.')
    await trial.askForB()
  })
  t.clear()
  await t.start()
  await each(async (trial) => {
    if (!trial.findsB) await trial.repaired(trial.edited).then(() => trial.askForB())
    await trial.compare()
  })
  t.clear()
  await each(async (trial) => {
    trial.trigger()
    await trial.isQuiet('when it reconciled once more')
  })
  await t.stop()
  t.clear()
  await t.start()
  await each(async (trial) => {
    await trial.isQuiet('after a restart')
    await trial.compare()
  })
  const planned = trials.flatMap(({ whileRunning, whileDown }) => [...whileRunning, ...whileDown]).length
  return { failures: trials.flatMap(({ failure }) => failure ?? []), made, planned }
}

const indexes = process.env.CASE ? process.env.CASE.split(',').map(Number) : Array.from({ length: RUNS }, (_, i) => i)
const batches = Array.from({ length: Math.ceil(indexes.length / BATCH) }, (_, i) =>
  indexes.slice(i * BATCH, (i + 1) * BATCH),
)

test.for(batches.map((batch) => ({ batch, cases: `${batch[0]} to ${batch.at(-1)}` })))(
  'a child ends as a fresh one does, whatever came before, in cases $cases',
  { timeout: 600_000 },
  async ({ batch }) => {
    const { failures, made, planned } = await play(batch)
    if (failures.length > 0)
      expect.fail(`${failures.length} of ${batch.length} cases failed.\n\n${failures.join('\n\n')}`)
    // If the server refused most edits, this would prove little.
    if (batch.length >= SUBJECTS.length) expect(made).toBeGreaterThan(planned / 2)
  },
)
