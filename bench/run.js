/** `npm run bench`: installs what a fresh clone lacks, then bundles the harness, since Node 20 cannot run TypeScript. */
import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { bootstrap, fail, root } from '../scripts/bootstrap.js'

/** The Node of the operators' images. */
const NODE = 24
const args = process.argv.slice(2)
const bench = join(root, 'bench')
// These take what is there. Tests run beside others that read dist/, so they must not compile.
const asIs = ['--tiny', '--help', '--report'].some((flag) => args.includes(flag))

if (!asIs || !existsSync(join(root, 'dist'))) bootstrap()
const changedAt = (path) => statSync(join(bench, path), { throwIfNoEntry: false })?.mtimeMs ?? 0
if (!asIs && changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing client-node...')
  const install = ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error']
  if (spawnSync('npm', install, { cwd: bench, stdio: ['ignore', 2, 2] }).status !== 0)
    fail('`npm ci` failed in bench/.')
}
if (!asIs) {
  const { toolsPath } = await import('../scripts/tools.mjs')
  const { recentEtcd } = await import('../e2e/fixtures/etcd.js')
  const folders = await Promise.all([recentEtcd(), toolsPath({ tools: [], node: NODE })]).catch((error) =>
    fail(error.message),
  )
  process.env.PATH = folders.join(delimiter)
}

// Inside bench/, so that what is built there finds the peers.
mkdirSync(join(bench, 'dist'), { recursive: true })
const scratch = mkdtempSync(join(bench, 'dist', 'run-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130))

const { build } = await import('esbuild')
await build({
  entryPoints: [join(bench, 'main.ts')],
  outfile: join(scratch, 'main.mjs'),
  bundle: true,
  platform: 'node',
  format: 'esm',
  packages: 'external',
  plugins: [
    {
      // The SDK finds its own files by their location, so the harness uses the compiled one where it lies.
      name: 'compiled-sdk',
      setup: (bundler) =>
        bundler.onResolve({ filter: /^(\.\.\/)+src\// }, ({ path }) => ({
          path: path.replace(/^(\.\.\/)+src\/(.*)\.ts$/, '../../../dist/$2.js'),
          external: true,
        })),
    },
  ],
})
const { main } = await import(join(scratch, 'main.mjs'))
process.exit(await main(args, root, scratch))
