import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { testCluster } from '../../src/testing/cluster.ts'
import { readOpenApi, renderSchemas, target } from './render.js'

const openApi = await readOpenApi(await testCluster())
const committed = readFileSync(target, 'utf8')
const [, version] = /OpenAPI of Kubernetes (1\.\d+)\./.exec(committed)

test.skipIf(openApi.version !== version)('the schemas are what `npm run schemas` writes', async () => {
  expect(await renderSchemas(openApi)).toBe(committed)
})
