import fc from 'fast-check'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { readManifests } from '../../documents/read.ts'
import { parseDuration } from '../../resource/duration.ts'
import { breakingChanges } from '../compat/crds.ts'
import { checkSize } from '../crd-size.ts'
import { crdWith } from '../fixtures/kinds.ts'
import { crdsIn } from '../read-crds.ts'
import { container, duration, jobTemplateSpec, persistentVolumeClaimSpec, podSpec } from './index.ts'

const fieldOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.a
const changes = (old, next) => breakingChanges([old], [next]).map(({ path, change }) => `${path}: ${change}`)

function withoutEnums(crd) {
  const copy = structuredClone(crd)
  const loose = JSON.stringify(fieldOf(crd), (key, value) => (key === 'enum' ? undefined : value))
  Object.assign(fieldOf(copy), JSON.parse(loose))
  return copy
}

const tutorial = join(process.env.SETPOINT_CRD_CORPUS ?? '', 'kubebuilder-cronjob', 'crd.yaml')

test.skipIf(!existsSync(tutorial))("jobTemplateSpec can replace controller-gen's schema", async () => {
  const [old] = crdsIn(await readManifests([tutorial]), [tutorial])
  const next = structuredClone(old)
  for (const { schema } of next.spec.versions) {
    Object.assign(schema.openAPIV3Schema.properties.spec.properties, {
      jobTemplate: fieldOf(crdWith(jobTemplateSpec)),
      failedJobsHistoryLimit: fieldOf(crdWith(z.int32().min(0))),
    })
  }
  expect(changes(old, next)).toEqual([])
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
