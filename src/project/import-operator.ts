import { join, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { runLoading } from '../client/config/home.ts'
import type { Operator } from '../operator/define-operator.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { isJsonObject } from '../resource/json.ts'
import { ENTRY, OWN_ROOT } from './project.ts'

/** The files and lines of a stack that are in the author's own TypeScript, innermost first. */
export function authorsFrames(stack: string): string[] {
  return [...stack.matchAll(/^ +at (?:async )?(?:.*? \()?(.+\.[cm]?ts:\d+):\d+\)?$/gm)]
    .map(([, place = '']) => place)
    .filter((place) => !place.includes('node_modules') && !place.startsWith(join(OWN_ROOT, 'src', sep)))
}

/** The frames of a stack in the author's files and their packages: not in Node, Setpoint or the bundler's own code. */
function projectFrames(stack: string, compiled: string): string[] {
  const hidden = [compiled, join(OWN_ROOT, 'src', sep), join(OWN_ROOT, 'dist', sep)]
  // The frames from our own call onwards are those of the command that loads the project.
  return stack
    .replace(/\n +at async importCompiled [^]*/, '')
    .split('\n')
    .filter((line) => /^ +at .*:\d+:\d+\)?$/.test(line) && !/[ (]node:/.test(line))
    .map((line) => line.replace(/file:\/\/\S+(?=:\d+:\d+\)?$)/, (url) => fileURLToPath(url)))
    .filter((line) => !hidden.some((path) => line.includes(path)))
}

/** Where an import failed. The author's own line says enough, but a failure inside a package needs the whole stack. */
function whereThrown(error: unknown, compiled: string): string {
  const frames = projectFrames(error instanceof Error ? (error.stack ?? '') : '', compiled)
  const [line] = authorsFrames(frames[0] ?? '')
  if (line) return ` (${line})`
  const cause = error instanceof Error && error.cause ? [`  caused by: ${messageOf(error.cause)}`] : []
  return ['', ...frames.map((frame) => frame.replace(join(process.cwd(), sep), '')), ...cause].join('\n')
}

/** Runs an author's compiled module. What it throws is a mistake in their code or in a package, and not a bug of ours. */
export async function importCompiled(file: string, source: string): Promise<Record<string, unknown>> {
  process.setSourceMapsEnabled(true)
  try {
    return await runLoading(() => import(pathToFileURL(file).href))
  } catch (error) {
    const cause = messageOf(error).replace(/module 'file:.*?\/dist\/(?:(\w+)\/)?index\.js'/, (_, part?: string) =>
      part ? `module 'setpoint/${part}'` : "module 'setpoint'",
    )
    throw new ConfigError(`Cannot load ${source}: ${cause}${whereThrown(error, file)}`)
  }
}

function isOperator(value: unknown): value is Operator {
  return isJsonObject(value) && typeof value.start === 'function' && Array.isArray(value.controllers)
}

export async function importOperator(file: string): Promise<Operator> {
  const { default: operator } = await importCompiled(file, ENTRY)
  if (isOperator(operator)) return operator
  throw new ConfigError(`${ENTRY} exports no operator. End it with \`export default defineOperator({ ... })\`.`)
}
