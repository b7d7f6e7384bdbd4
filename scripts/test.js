/** `npm test`: installs what a fresh clone lacks, the control plane and other tools included, then runs Vitest. */
import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { bootstrap, fail, root } from './bootstrap.js'

bootstrap()
const { toolsPath } = await import('./tools.mjs')
const PATH = await toolsPath().catch((error) => fail(error.message))
const vitest = join(root, 'node_modules', 'vitest', 'vitest.mjs')
// The control plane is most of the tests' CPU, and much of that is Go's garbage collector.
const options = { cwd: root, stdio: 'inherit', env: { GOGC: '300', ...process.env, PATH } }
process.exit(spawnSync(process.execPath, [vitest, 'run', ...process.argv.slice(2)], options).status ?? 1)
