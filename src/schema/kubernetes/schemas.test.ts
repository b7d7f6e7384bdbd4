import fc from 'fast-check'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { readManifests } from '../../documents/read.ts'
import { parseDuration } from '../../resource/duration.ts'
import { breakingChanges } from '../compat/crds.ts'
import { checkSize } from '../crd-size.ts'
import { crdOf } from '../crd.ts'
import { crdWith, kindOf } from '../fixtures/kinds.ts'
import { immutable } from '../markers.ts'
import { crdsIn } from '../read-crds.ts'
import {
  container,
  duration,
  jobTemplateSpec,
  objectReference,
  persistentVolumeClaimSpec,
  podSpec,
  timestamp,
} from './index.ts'

const fieldOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.a
const changes = (old, next) => breakingChanges([old], [next]).map(({ path, change }) => `${path}: ${change}`)

function withoutEnums(crd) {
  const copy = structuredClone(crd)
  const loose = JSON.stringify(fieldOf(crd), (key, value) => (key === 'enum' ? undefined : value))
  Object.assign(fieldOf(copy), JSON.parse(loose))
  return copy
}

const tutorial = join(process.env.SETPOINT_CRD_CORPUS ?? '', 'kubebuilder-cronjob', 'crd.yaml')

test.skipIf(!existsSync(tutorial))("a kind written with these schemas can replace kubebuilder's CronJob", async () => {
  const [old] = crdsIn(await readManifests([tutorial]), [tutorial])
  const limit = z.int32().min(0).optional()
  const common = z.object({
    jobTemplate: jobTemplateSpec,
    concurrencyPolicy: z.enum(['Allow', 'Forbid', 'Replace']).default('Allow'),
    failedJobsHistoryLimit: limit,
    successfulJobsHistoryLimit: limit,
    startingDeadlineSeconds: z.int().min(0).optional(),
    suspend: z.boolean().optional(),
  })
  const status = z.object({ active: z.array(objectReference), lastScheduleTime: timestamp })
  const parts = z.partialRecord(z.enum(['minute', 'hour', 'dayOfMonth', 'month', 'dayOfWeek']), z.string())
  const versions = [z.string(), parts].map((schedule, i) =>
    kindOf(common.extend({ schedule }), { group: old.spec.group, kind: 'CronJob', version: `v${i + 1}`, status }),
  )
  expect(changes(old, crdOf(versions))).toEqual([])
})

test('compat passes a first default status, and bounds that int32 implies', () => {
  const kind = kindOf(z.object({}))
  expect(changes(crdOf([kind], { reconciled: false }), crdOf([kind]))).toEqual([])
  const int32 = crdWith(z.int().meta({ format: 'int32' }))
  expect(changes(int32, crdWith(z.int32()))).toEqual([])
  expect(changes(int32, crdWith(z.int32().max(9)))).toEqual(['spec.a: maximum changed from none to 9'])
})

test("compat passes Kubernetes' own enums, and no others", () => {
  const crd = crdWith(z.object({ podSpec, persistentVolumeClaimSpec }))
  expect(changes(withoutEnums(crd), crd)).toEqual([])

  const lookalike = crdWith(container.pick({ imagePullPolicy: true }))
  expect(changes(withoutEnums(lookalike), lookalike)).toEqual([expect.stringContaining('is now limited to')])
  const pulling = (...values) => crdWith(container.extend({ imagePullPolicy: z.enum(values).optional() }))
  expect(changes(withoutEnums(pulling('Never')), pulling('Never'))).toEqual([
    'spec.a.imagePullPolicy: is now limited to "Never"',
  ])
  expect(changes(pulling('Never', 'Auto'), crdWith(container))).toEqual([
    'spec.a.imagePullPolicy: no longer allows "Auto"',
  ])
})

test('a CRD with too many templates gets a warning, and then a refusal, that name the field and the remedy', () => {
  const jobs = (length) => crdWith(z.object(Object.fromEntries(Array.from({ length }, (_, i) => [i, jobTemplateSpec]))))
  expect(checkSize(jobs(5))).toBeUndefined()
  expect(checkSize(jobs(6))).toMatch(/--server-side.*v1 spec\.a \(30\d KiB\).*compactJobTemplateSpec/)
  expect(() => checkSize(jobs(31))).toThrow(/at most 1536 KiB.*v1 spec\.a .*compactJobTemplateSpec/)
})

test('a schema can be picked from, and keeps its keywords when it is described or marked', () => {
  expect(fieldOf(crdWith(objectReference.pick({ name: true }))).properties).toEqual({ name: { type: 'string' } })
  expect(fieldOf(crdWith(immutable(objectReference.describe('a'))))['x-kubernetes-map-type']).toBe('atomic')
  expect(fieldOf(crdWith(immutable(timestamp.describe('a')))).format).toBe('date-time')
})

test('every duration that the schema accepts has its milliseconds', () => {
  const units = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 }
  const part = fc.tuple(fc.stringMatching(/^(\d{1,4}(\.\d{0,3})?|\.\d{1,3})$/), fc.constantFrom(...Object.keys(units)))
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
    const expected = parts.reduce((sum, [amount, unit]) => sum + amount * units[unit], 0)
    expect(parseDuration(duration.parse(parts.flat().join('')))).toBe(expected)
  })
  fc.assert(property, { seed: 1 })
  expect(['0', '2160h', '-1m30s', 250].map(parseDuration)).toEqual([0, 90 * 86_400_000, -90_000, 250])
})

test.each(['', '1d', '5min', '1h30', '1 h', 's', '1h-5m', '1..5s', 'soon', '1s\n'])('%j is no duration', (text) => {
  expect(duration.safeParse(text).success).toBe(false)
  expect(() => parseDuration(text)).toThrow('Cannot read the duration')
})
