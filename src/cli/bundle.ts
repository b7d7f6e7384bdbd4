/** Makes the one file that is shipped. V8 keeps a script's source for good, so every byte of it costs memory. */
import { isIdentifier, isImportSpecifier, type Node } from '@babel/types'
import { build, type Plugin, transform } from 'esbuild'
import { readFile } from 'node:fs/promises'
import { isBuiltin } from 'node:module'
import { compileOptions, explainCompileFailure } from '../project/compile.ts'
import { ENTRY } from '../project/project.ts'
import { nodesOf, spanOf, splice } from './syntax.ts'

/** Names are kept and lines are short, so that a stack trace can be read without a source map. */
const COMPACT = { minifyWhitespace: true, minifySyntax: true, lineLimit: 160, legalComments: 'eof' } as const

function importsOnlyZ(node: Node): boolean {
  if (node.type !== 'ImportDeclaration' || node.source.value !== 'zod' || node.specifiers.length !== 1) return false
  const [only] = node.specifiers
  return isImportSpecifier(only) && isIdentifier(only.imported, { name: 'z' }) && only.local.name === 'z'
}

/**
 * `import { z }` holds on to all of Zod, every language's messages included.
 * `import * as z` means the same, and lets the bundler keep only what is used.
 */
const shakeZod: Plugin = {
  name: 'shake-zod',
  setup(bundler) {
    bundler.onLoad({ filter: /\.m?ts$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8')
      if (!source.includes('zod')) return undefined
      const found = nodesOf(source).find(importsOnlyZ)
      if (!found) return undefined
      const { start, end } = spanOf(found)
      return { contents: splice(source, start, "import * as z from 'zod';", end), loader: 'ts' }
    })
  },
}

/**
 * Importing one of Node's modules reads each of its lazy exports, so `node:http` loads a whole WebSocket client.
 * Taken as CommonJS, it loads only what is used, and only once the code that needs it runs.
 */
const lazyBuiltins: Plugin = {
  name: 'lazy-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^[a-z_]/ }, ({ path, kind }) =>
      kind === 'import-statement' && isBuiltin(path) ? { path, namespace: 'builtin', sideEffects: false } : undefined,
    )
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)})`,
    }))
  },
}

/**
 * V8 sizes its heap for a desktop: it lets garbage reach several times the live data. These keep the young generation
 * at its first size and collect the old one sooner. They are set only where they have been measured, since V8 promises
 * nothing about its flags, and never over the user's own. An embedded operator is not built here, and keeps V8's defaults.
 */
const FRUGAL_HEAP = `if (parseInt(process.versions.node) <= 26) for (const [flag, own] of [
  ["--semi-space-growth-factor=1", /semi.space/], ["--heap-growing-percent=40", /heap.growing/],
]) if (!own.test(process.execArgv + process.env.NODE_OPTIONS)) process.getBuiltinModule("v8").setFlagsFromString(flag);`

/** One character outside Latin-1 doubles the memory of the whole script. */
async function toAscii(code: string): Promise<string> {
  if (!/[\x80-\uFFFF]/.test(code)) return code
  // esbuild leaves such characters in regular expressions, comments and tagged templates. An escape
  // would change a template's raw text, so templates become strings first.
  const lowered = await transform(code, { ...COMPACT, supported: { 'template-literal': false } })
  return lowered.code.replace(/\\\\|\\?([\x80-\uFFFF])/g, (match, char?: string) =>
    char ? `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}` : match,
  )
}

export async function bundle(project: string): Promise<string> {
  const options = compileOptions(project)
  const { outputFiles } = await build({
    ...options,
    ...COMPACT,
    banner: { js: FRUGAL_HEAP + (options.banner?.js ?? '') },
    plugins: [...(options.plugins ?? []), shakeZod, lazyBuiltins],
    stdin: {
      contents: `import operator from './${ENTRY}'\nawait operator.main(process.argv.slice(2))`,
      resolveDir: project,
    },
    // A package's ES modules can be shaken, and its CommonJS cannot.
    mainFields: ['module', 'main'],
  }).catch(explainCompileFailure)
  return toAscii(outputFiles.map(({ text }) => text).join(''))
}
