/** How a project's TypeScript becomes JavaScript, the same way for every command. Types are not checked. */
import { type BuildOptions, formatMessages, type Message, type Plugin } from 'esbuild'
import { pathToFileURL } from 'node:url'
import { ConfigError } from '../resource/errors.ts'
import { OWN_ROOT } from './project.ts'

/** Packages of which the operator and the command must share one instance. */
const SHARED = /^(setpoint|zod|prom-client|@opentelemetry\/api)(\/|$)/

/** Bundled CommonJS expects these. */
const COMMON_JS_NAMES =
  'import{createRequire as __setpointRequire}from"node:module";const require=__setpointRequire(import.meta.url);'

export interface CompileOptions {
  /** Another folder from which to find packages, for a tree with no node_modules, such as another git revision's. */
  readonly packagesFrom?: string
  /** Import Setpoint and Zod from where they are, instead of copying them in. */
  readonly linkShared?: boolean
}

/** Looks for a package near the importer, then in `packagesFrom`, then, if it is shared, beside this command. */
function findPackages({ packagesFrom, linkShared }: CompileOptions): Plugin {
  return {
    name: 'packages',
    setup(build) {
      build.onResolve({ filter: packagesFrom ? /^[^./]/ : SHARED }, async ({ path, kind, resolveDir, pluginData }) => {
        if (pluginData) return undefined
        const shared = SHARED.test(path)
        for (const folder of [resolveDir, packagesFrom, shared && OWN_ROOT]) {
          if (!folder) continue
          const found = await build.resolve(path, { kind, resolveDir: folder, pluginData: true })
          if (found.errors.length > 0) continue
          if (!shared || !linkShared) return found
          return { path: kind === 'require-call' ? found.path : pathToFileURL(found.path).href, external: true }
        }
        return undefined
      })
    },
  }
}

export function compileOptions(project: string, options: CompileOptions = {}): BuildOptions & { write: false } {
  return {
    absWorkingDir: project,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20.19',
    banner: { js: COMMON_JS_NAMES },
    define: {
      __dirname: 'import.meta.dirname',
      __filename: 'import.meta.filename',
      ...(!options.linkShared && { SETPOINT_BUNDLE: 'true' }),
    },
    // Linked files are loaded by Node, which does not know the `module` condition.
    conditions: options.linkShared ? [] : undefined,
    plugins: [findPackages(options)],
    logLevel: 'silent',
    write: false,
  }
}

/** Rethrows esbuild's failure as one that shows the file, the line and the cause. */
export async function explainCompileFailure(error: unknown): Promise<never> {
  if (!(error instanceof Error) || !('errors' in error)) throw error
  // esbuild's failures carry its messages.
  const errors = (error.errors as Message[]).slice(0, 5).map((message) => ({ ...message, notes: [] }))
  const texts = await formatMessages(errors, { kind: 'error', color: false })
  const missing = errors.some(({ text }) => /^Could not resolve "[^./]/.test(text))
  throw new ConfigError(
    `Cannot compile the operator.\n${texts.map((text) => text.replace(/^\S+ \[ERROR\] /, '').trimEnd()).join('\n')}` +
      (missing ? '\nRun `npm install`, or add the missing package.' : ''),
  )
}
