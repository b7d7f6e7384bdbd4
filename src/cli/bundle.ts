/** Makes the one file that is shipped. V8 keeps a script's source for good, so its size is memory. */
import { build, type Plugin, transform } from 'esbuild'
import { readFile } from 'node:fs/promises'
import { compileOptions, explainCompileFailure } from '../project/compile.ts'
import { ENTRY } from '../project/project.ts'

/** Names are kept and lines are short, so that a stack trace can be read without a source map. */
const COMPACT = { minifyWhitespace: true, minifySyntax: true, lineLimit: 160, legalComments: 'eof' } as const

/**
 * `import { z }` holds on to all of Zod, every language's messages included.
 * `import * as z` means the same, and lets the bundler keep only what is used.
 */
const shakeZod: Plugin = {
  name: 'shake-zod',
  setup(bundler) {
    bundler.onLoad({ filter: /\.m?ts$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8')
      const found = /^import \{ *z *\}(?= from ['"]zod['"])/m.exec(source)
      if (!found) return undefined
      const before = source.slice(0, found.index)
      // After a backtick outside a comment, the match may be an author's text.
      if (/^(?!\s*(\/\/|\/?\*)).*`/m.test(before)) return undefined
      return { contents: `${before}import * as z${source.slice(found.index + found[0].length)}`, loader: 'ts' }
    })
  },
}

/** One character outside Latin-1 doubles the memory of the whole script. */
export async function toAscii(code: string): Promise<string> {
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
    plugins: [...(options.plugins ?? []), shakeZod],
    stdin: {
      contents: `import operator from './${ENTRY}'\nawait operator.main(process.argv.slice(2))`,
      resolveDir: project,
    },
    // A package's ES modules can be shaken, and its CommonJS cannot.
    mainFields: ['module', 'main'],
  }).catch(explainCompileFailure)
  return toAscii(outputFiles.map(({ text }) => text).join(''))
}
