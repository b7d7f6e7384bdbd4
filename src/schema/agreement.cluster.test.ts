import fc from 'fast-check'
import { beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { cloneJson } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import { testCluster } from '../testing/cluster.ts'
import { arbitrarySchema } from './fixtures/arbitrary-schema.ts'
import { constructs } from './fixtures/constructs.ts'
import { kindOf } from './fixtures/kinds.ts'
import { validateSpec } from './validate.ts'

const cluster = await testCluster()

/** One kind with an optional field for each schema, since installing a CRD is the slow part. */
function kindWith(kind: string, schemas: z.ZodType[]) {
  const shape = Object.fromEntries(schemas.map((schema, index) => [`f${index}`, schema.optional()]))
  return kindOf(z.object(shape), { group: 'agreement.example.com', kind, scope: 'Cluster' })
}

/** The object as the server would store it, or undefined if it refuses. */
async function stored(kind: Kind, spec: object) {
  return cluster.client.apply(kind, { metadata: { name: 'probe' }, spec }, { dryRun: true }).catch((error) => {
    if (!/is invalid|failed to create typed patch|duplicate entries/.test(error.message)) throw error
  })
}

const Constructs = kindWith(
  'Construct',
  constructs.map(([, schema]) => schema),
)
beforeAll(() => cluster.installCrds(Constructs))

test.each(constructs.map((row, index) => [...row, `f${index}`] as const))(
  'the API server enforces %s',
  async (_, _schema, accepted, refused, field) => {
    for (const value of accepted) {
      const object = await stored(Constructs, { [field]: value })
      expect(object?.spec).toEqual({ [field]: value })
      expect(validateSpec(Constructs, object)).toBeUndefined()
    }
    for (const value of refused)
      expect(await stored(Constructs, { [field]: value }), JSON.stringify(value)).toBeUndefined()
  },
)

test('for random schemas, the API server accepts what Zod accepts and stores what Zod would give', async () => {
  const samples = fc.sample(arbitrarySchema, { seed: 7, numRuns: 120 })
  const Random = kindWith(
    'Random',
    samples.map(({ schema }) => schema),
  )
  await cluster.installCrds(Random)
  const verdicts = { accepted: 0, refused: 0 }
  for (const [index, { schema, values }] of samples.entries()) {
    const field = `f${index}`
    const checks = fc.sample(values, { seed: index, numRuns: 6 }).map(async (sample) => {
      const spec = cloneJson({ [field]: sample })
      const [parsed, object] = [schema.safeParse(spec[field]), await stored(Random, spec)]
      expect(object !== undefined, JSON.stringify(spec)).toBe(parsed.success)
      verdicts[object ? 'accepted' : 'refused']++
      if (!object) return
      expect(object.spec).toMatchObject({ [field]: parsed.data })
      expect(validateSpec(Random, object)).toBeUndefined()
    })
    await Promise.all(checks)
  }
  expect(Math.min(verdicts.accepted, verdicts.refused)).toBeGreaterThan(100)
})
