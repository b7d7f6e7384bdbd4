/** `node app/run.js <main|embedded> [flags]` compiles the app into dist/app/, and runs one of its two programs. */
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const [program] = process.argv.splice(2, 1)
await build({
  absWorkingDir: fileURLToPath(new URL('.', import.meta.url)),
  entryPoints: ['main.ts', 'embedded.ts', 'page/main.ts', 'page/style.css', 'page/index.html', 'page/icon.svg'],
  outdir: '../dist/app',
  bundle: true,
  format: 'esm',
  packages: 'external',
  loader: { '.html': 'copy', '.svg': 'copy' },
})

try {
  await import(`../dist/app/${program}.js`)
} catch (error) {
  // A wrong flag, a taken port or a refusal needs no stack trace.
  if (error.code === undefined && error.name !== 'ConfigError' && error.name !== 'ConnectionError') throw error
  const remedy = error.code === 'EADDRINUSE' ? '. Choose another with --port, or 0 for a free one.' : ''
  console.error(`error: ${error.message}${remedy}`)
  process.exitCode = 1
}
