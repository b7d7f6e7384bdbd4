// Node 20 cannot run TypeScript, so the chaos run is bundled first.
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'

process.chdir(join(import.meta.dirname, '..'))
const outfile = join(process.cwd(), 'node_modules', '.cache', `chaos-${process.pid}.mjs`)
const options = { bundle: true, platform: 'node', format: 'esm', packages: 'external' }
await build({ ...options, entryPoints: ['scripts/chaos/main.ts'], outfile })
const { main } = await import(pathToFileURL(outfile).href).finally(() => rm(outfile))
process.exitCode = await main(process.argv.slice(2))
