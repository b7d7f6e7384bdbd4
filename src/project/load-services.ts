import { existsSync } from 'node:fs'
import { relative, resolve } from 'node:path'
import { ConfigError } from '../resource/errors.ts'
import { isJsonObject } from '../resource/json.ts'
import type { ServiceOverride } from '../services/service.ts'
import { importCompiled } from './import-operator.ts'
import { withCompiled } from './load.ts'

/** The absolute path of the module that `--services` names. */
export function findServices(path: string): string {
  if (!existsSync(path)) throw new ConfigError(`Cannot use --services ${path}: there is no such file.`)
  return resolve(path)
}

/** The settings and replacements that a module exports. `project` and `file` are absolute. */
export async function loadServices(project: string, file: string): Promise<ServiceOverride[]> {
  const entry = relative(project, file)
  const { default: overrides } = await withCompiled(project, entry, (compiled) => importCompiled(compiled, entry))
  if (Array.isArray(overrides) && overrides.every(isOverride)) return overrides
  throw new ConfigError(
    `${entry} must export a list as its default, such as \`[backend.withSettings({ ... }), mailer.withValue(fake)]\`.`,
  )
}

function isOverride(value: unknown): value is ServiceOverride {
  return isJsonObject(value) && isJsonObject(value['service'])
}
