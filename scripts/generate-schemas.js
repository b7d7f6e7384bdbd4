/** `npm run schemas`: writes the Zod schemas of `setpoint/schemas` from the OpenAPI of the local API server. */
import { writeFileSync } from 'node:fs'
import { testCluster } from 'setpoint/testing'
import { readOpenApi, renderSchemas, target } from './schemas/render.js'

const cluster = await testCluster()
writeFileSync(target, await renderSchemas(await readOpenApi(cluster)))
await cluster.client.close()
