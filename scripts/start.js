/** `npm start`: runs every operator in operators/ under `setpoint dev`, on one local cluster, and the issue tracker's app. */
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { bootstrap, root } from './bootstrap.js'

bootstrap()
const projects = readdirSync(join(root, 'operators'))
  .map((name) => join(root, 'operators', name))
  .filter((folder) => existsSync(join(folder, 'src', 'operator.ts')))
process.argv.splice(2, 0, 'dev', ...projects.flatMap((folder) => ['--project', folder]))
// `dev` runs a command only on its own cluster, and only one.
if (!process.argv.some((word) => /^--(kubeconfig|context|$)/.test(word)))
  process.argv.push('--', process.execPath, join(root, 'operators/issue-tracker/app/run.js'), 'main', '--port=0')
await import('../bin/setpoint.js')
