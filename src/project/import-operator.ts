import { pathToFileURL } from 'node:url'
import { runLoading } from '../client/config/home.ts'
import type { Operator } from '../operator/define-operator.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { isJsonObject } from '../resource/json.ts'
import { ENTRY, OWN_ROOT } from './project.ts'

/** The files and lines of a stack that are in the author's own TypeScript, innermost first. */
export function authorsFrames(stack: string): string[] {
  return [...stack.matchAll(/^ +at (?:async )?(?:.*? \()?(.+\.[cm]?ts:\d+):\d+\)?$/gm)]
    .map(([, place = '']) => place)
    .filter((place) => !place.includes('node_modules') && !place.startsWith(`${OWN_ROOT}/src/`))
}

/** Runs an author's compiled module. What it throws is their mistake, so it is reported with their line. */
export async function importCompiled(file: string, source: string): Promise<Record<string, unknown>> {
  process.setSourceMapsEnabled(true)
  try {
    return await runLoading(() => import(pathToFileURL(file).href))
  } catch (error) {
    const [line] = authorsFrames(error instanceof Error ? (error.stack ?? '') : '')
    const cause = messageOf(error).replace(/module 'file:.*?\/dist\/(?:(\w+)\/)?index\.js'/, (_, part?: string) =>
      part ? `module 'setpoint/${part}'` : "module 'setpoint'",
    )
    throw new ConfigError(`Cannot load ${source}: ${cause}${line ? ` (${line})` : ''}`)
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
