import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { MINOR } from '../../src/cluster/binaries.ts'
import { testCluster } from '../../src/testing/cluster.ts'
import { readOpenApi, renderSchemas, target } from './render.js'

const openApi = await readOpenApi(await testCluster())
const committed = readFileSync(target, 'utf8')

test("the schemas come from the local cluster's default version", () => {
  expect(committed).toContain(`OpenAPI of Kubernetes ${MINOR}.`)
})

test.skipIf(openApi.version !== MINOR)('the schemas are what `npm run schemas` writes', async () => {
  expect(await renderSchemas(openApi)).toBe(committed)
})
