/** `npm start`: runs every operator in operators/ under `setpoint dev`, on one local cluster. */
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { bootstrap, root } from './bootstrap.js'

bootstrap()
const projects = readdirSync(join(root, 'operators'))
  .map((name) => join(root, 'operators', name))
  .filter((folder) => existsSync(join(folder, 'src', 'operator.ts')))
process.argv.splice(2, 0, 'dev', ...projects.flatMap((folder) => ['--project', folder]))
await import('../bin/setpoint.js')
