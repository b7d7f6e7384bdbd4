import { existsSync } from 'node:fs'
import { link } from 'node:fs/promises'
import { basename, join } from 'node:path'
import pLimit from 'p-limit'
import { register } from 'prom-client'
import type { Operator } from '../operator/define-operator.ts'
import { importCompiled, importOperator } from '../project/import-operator.ts'
import { withCompiled } from '../project/load.ts'
import { ENTRY } from '../project/project.ts'
import { readSamples } from '../project/samples.ts'
import { ConfigError } from '../resource/errors.ts'
import { isJsonObject } from '../resource/json.ts'
import type { VerifyTarget } from './target.ts'
import type { Verification } from './verification.ts'

export type LoadedProject = Pick<VerifyTarget, 'fresh' | 'samples' | 'verification'>

const VERIFY_ENTRY = 'src/verify.ts'
const KEYS = ['scenarios', 'fields', 'stays', 'ignore', 'skip', 'services', 'outside', 'prepare']

const importing = pLimit(1)

/** Each instance of an author's module declares its metrics again, which prom-client's global registry refuses. */
function leavingNoMetrics<T>(load: () => Promise<T>): Promise<T> {
  return importing(async () => {
    const earlier = register.getMetricsAsArray().map(({ name }) => register.getSingleMetric(name))
    register.clear()
    try {
      return await load()
    } finally {
      register.clear()
      for (const metric of earlier) if (metric) register.registerMetric(metric)
    }
  })
}

async function loadVerification(project: string): Promise<Verification> {
  if (!existsSync(join(project, VERIFY_ENTRY))) return {}
  const { default: verification } = await withCompiled(project, VERIFY_ENTRY, (file) =>
    leavingNoMetrics(() => importCompiled(file, VERIFY_ENTRY)),
  )
  if (!isJsonObject(verification))
    throw new ConfigError(`${VERIFY_ENTRY} must end with \`export default defineVerification({ ... })\`.`)
  const unknown = Object.keys(verification).find((key) => !KEYS.includes(key))
  if (unknown) throw new ConfigError(`${VERIFY_ENTRY} has the key "${unknown}". The keys are ${KEYS.join(', ')}.`)
  return verification
}

/** Compiles a project once. Each `fresh()` evaluates the result anew, so no variable of the author's survives. */
export async function withProject<T>(project: string, use: (loaded: LoadedProject) => Promise<T>): Promise<T> {
  const samples = (await readSamples(project)).map(({ object, file }) => ({ object, file: basename(file) }))
  const verification = await loadVerification(project)
  return withCompiled(project, ENTRY, (file) => {
    let instances = 0
    const fresh = (): Promise<Operator> =>
      leavingNoMetrics(async () => {
        // Node keeps one instance for each path.
        const path = file.replace(/\.mjs$/, `-${instances++}.mjs`)
        await link(file, path)
        return importOperator(path)
      })
    return use({ fresh, samples, verification })
  })
}
