// Compiles the inspector's page into a module of strings, so that it travels inside an operator's single file.
import { buildSync } from 'esbuild'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const path = (file) => fileURLToPath(new URL(`../src/inspector/${file}`, import.meta.url))

function compile(entry) {
  const options = { bundle: true, minify: true, format: 'esm', target: 'es2023', write: false }
  return buildSync({ ...options, entryPoints: [path(entry)] }).outputFiles[0].text
}

const assets = {
  HTML: readFileSync(path('page/index.html'), 'utf8').replace(/\n\s*/g, ' '),
  SCRIPT: compile('page/main.ts'),
  STYLE: compile('page/page.css'),
}
const lines = Object.entries(assets).map(([name, text]) => `export const ${name}: string = ${JSON.stringify(text)}\n`)
const code = `// Made from page/ by scripts/build-inspector.js.\n${lines.join('')}`
const target = path('assets.generated.ts')
if (!existsSync(target) || readFileSync(target, 'utf8') !== code) writeFileSync(target, code)
