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

/** Looks for a shared package near the importer, then beside this command. */
function findSharedPackages(linkShared: boolean): Plugin {
  return {
    name: 'packages',
    setup(build) {
      build.onResolve({ filter: SHARED }, async ({ path, kind, resolveDir, pluginData }) => {
        if (pluginData) return undefined
        for (const folder of [resolveDir, OWN_ROOT]) {
          if (!folder) continue
          const found = await build.resolve(path, { kind, resolveDir: folder, pluginData: true })
          if (found.errors.length > 0) continue
          if (!linkShared) return found
          return { path: kind === 'require-call' ? found.path : pathToFileURL(found.path).href, external: true }
        }
        return undefined
      })
    },
  }
}

/** @param linkShared - Import Setpoint and Zod from where they are, instead of copying them in. */
export function compileOptions(project: string, { linkShared = false } = {}): BuildOptions & { write: false } {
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
      ...(!linkShared && { SETPOINT_BUNDLE: 'true' }),
    },
    // Linked files are loaded by Node, which does not know the `module` condition.
    conditions: linkShared ? [] : undefined,
    plugins: [findSharedPackages(linkShared)],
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
  const isNative = errors.some(({ text }) => text.startsWith('No loader is configured for ".node" files'))
  throw new ConfigError(
    `Cannot compile the operator.\n${texts.map((text) => text.replace(/^\S+ \[ERROR\] /, '').trimEnd()).join('\n')}` +
      (missing ? '\nRun `npm install`, or add the missing package.' : '') +
      (isNative
        ? '\nA native addon cannot be bundled, and runs on only one platform. Use a JavaScript or WebAssembly package.'
        : ''),
  )
}
