import { assertType, expectTypeOf, test } from 'vitest'
import { z } from 'zod'
import {
  type BodyOf,
  defineController,
  defineKind,
  immutable,
  listMap,
  parseDuration,
  requeueAfter,
} from '../../index.ts'
import type { ObjectOf } from '../../index.ts'
import { CronJob, Deployment, Job, PersistentVolumeClaim, Pod, Service } from '../../kinds/index.ts'
import * as schemas from './index.ts'

const App = defineKind({
  group: 'example.com',
  version: 'v1',
  kind: 'App',
  spec: z.object({
    job: schemas.jobTemplateSpec,
    pod: immutable(schemas.podTemplateSpec),
    small: schemas.compactPodTemplateSpec,
    sidecars: listMap(z.array(schemas.container), 'name').default([]),
    overrides: schemas.container.omit({ name: true }).partial().optional(),
    resources: schemas.resourceRequirements.default({}),
    affinity: schemas.affinity.optional(),
    tolerations: z.array(schemas.toleration).optional(),
    password: schemas.secretKeySelector,
    claim: schemas.persistentVolumeClaimSpec,
    service: schemas.serviceSpec,
    strategy: schemas.deploymentStrategy.optional(),
    interval: schemas.duration.default('1h30m'),
  }),
  status: z.object({ active: z.array(schemas.objectReference) }),
})

test("a parent's read-only values pass to apply with no cast", () => {
  defineController(App, {
    owns: [CronJob, Deployment, Job, PersistentVolumeClaim, Pod, Service],
    async reconcile({ spec }, { apply, setStatus }) {
      const job = await apply(Job, 'a', spec.job)
      await apply(Job, 'a', { metadata: { labels: spec.job.metadata?.labels }, spec: spec.job.spec })
      await apply(CronJob, 'a', { spec: { schedule: '@daily', jobTemplate: spec.job } })
      await apply(Deployment, 'a', { spec: { selector: {}, template: spec.pod, strategy: spec.strategy } })
      await apply(Pod, 'a', spec.small)
      await apply(PersistentVolumeClaim, 'a', { spec: spec.claim })
      await apply(Service, 'a', { spec: spec.service })
      const env = [{ name: 'PASSWORD', valueFrom: { secretKeyRef: spec.password } }]
      const main = { name: 'main', env, resources: spec.resources, ...spec.overrides }
      const { affinity, tolerations } = spec
      await apply(Pod, 'a', { spec: { containers: [main, ...spec.sidecars], affinity, tolerations } })
      await setStatus({ active: [{ kind: job.kind, name: job.metadata.name }] })
      expectTypeOf(parseDuration(spec.interval)).toBeNumber()
      return requeueAfter(spec.interval)
    },
  })
})

test('the types are exact', () => {
  type Spec = ObjectOf<typeof App>['spec']
  expectTypeOf<Spec['sidecars'][number]['name']>().toEqualTypeOf<string>()
  expectTypeOf<Spec['sidecars'][number]['image']>().toEqualTypeOf<string | undefined>()
  type Body = BodyOf<typeof App>['spec']
  expectTypeOf<Body['interval']>().toEqualTypeOf<string | undefined>()
  // @ts-expect-error A template is an object.
  assertType<Body['pod']>('banana')
  // @ts-expect-error The field is misspelt.
  assertType<Body['pod']>({ spec: { containers: [], securityContxt: {} } })
  // @ts-expect-error A container needs a name.
  assertType<Body['sidecars']>([{ image: 'a' }])
  // @ts-expect-error This is not a duration.
  schemas.duration.default('5min')
})
