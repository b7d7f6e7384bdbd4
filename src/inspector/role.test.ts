import { expect, test } from 'vitest'
import { ConfigMap, Deployment, Pod, Secret } from '../kinds/index.ts'
import { id, newHistory, plain, report, self, subject, write } from './fixtures/reports.ts'

const [secret, web] = [id(Secret, 's'), id(Deployment, 'web')]
const changed = (object, ...fields) => ({ cause: 'changed', object, fields })
const updating = (object, more?) => write({ spec: { template: 1 } }, { spec: { template: 2 } }, { ...object, ...more })
const status = updating(self, { subresource: 'status' })
const rotation = { triggers: [changed(secret, 'data.token')], writes: [updating(web), status] }

/** The timeline, oldest first, of runs that are a second apart unless they say when. */
function play(...runs) {
  const history = newHistory()
  runs.forEach((run, i) => history.record(report({ startedAt: i * 1000, ...run }), plain))
  return history.timeline(subject()).toReversed()
}

const rolesAfterRotation = (...runs) =>
  play(rotation, ...runs)
    .slice(1)
    .map(({ role }) => role)

test('the echo, the pods and the progress of a rollout are effects of the edit', () => {
  const rollout = [
    { triggers: [changed(web, 'status.replicas')], writes: [status] },
    { triggers: [changed(web, 'spec.template')] },
    { triggers: [changed(web, 'metadata.annotations.revision', 'status.replicas')], writes: [status] },
    { triggers: [{ cause: 'created', object: id(Pod, 'p') }, changed(id(Pod, 'p'), 'spec.nodeName')] },
    { triggers: [changed(web, 'status.readyReplicas')], writes: [updating(id(ConfigMap, 'next-step'))] },
    { triggers: [{ cause: 'requeue' }] },
  ]
  expect(play(rotation, ...rollout).map(({ role }) => role)).toEqual(['cause', ...Array(6).fill('effect')])
})

test('another edit in the middle of a rollout is a cause, and its trigger is named first', () => {
  const [, second] = play(rotation, { triggers: [changed(web, 'status.replicas'), changed(secret, 'data.token')] })
  expect(second).toMatchObject({ role: 'cause', triggers: [{ object: { name: 's' } }, { object: { name: 'web' } }] })
})

test("someone's edit of what the operator has just written is a cause", () => {
  const echo = { triggers: [changed(web, 'spec.template')] }
  expect(rolesAfterRotation(echo, { triggers: [changed(web, 'spec.template')] })).toEqual(['effect', 'cause'])
  expect(rolesAfterRotation({ ...echo, writes: [updating(web, { reverted: 'argo' })] })).toEqual(['cause'])
  const labelling = { writes: [write({}, { metadata: { labels: { child: 'used' } } }, secret)] }
  const entering = { triggers: [{ cause: 'created', object: secret }] }
  expect(play(labelling, entering, rotation).map(({ role }) => role)).toEqual(['cause', 'effect', 'cause'])
  const ensuring = { writes: [write(undefined, {}, { ...secret, verb: 'create' })] }
  expect(play(ensuring, rotation)[1].role).toBe('cause')
})

test("a handler's own write to its object is no edit, but one that comes with it is", () => {
  const marking = { writes: [write({}, { metadata: { annotations: { seen: 'yes' } } }, self)] }
  const roleAfter = (...fields) => play(marking, { triggers: [changed(undefined, ...fields)] })[1].role
  expect(roleAfter('metadata.annotations.seen', 'status.phase')).toBe('effect')
  expect(roleAfter('metadata.annotations.seen', 'spec.text')).toBe('cause')
})

test('a failure, its end, and a change long after are never folded away', () => {
  const triggers = [changed(web, 'status.replicas')]
  const runs = [
    { triggers, result: 'error', message: 'No.' },
    { triggers: [{ cause: 'retry' }] },
    { triggers, startedAt: 9e6 },
  ]
  expect(rolesAfterRotation(...runs)).toEqual([undefined, undefined, undefined])
})
