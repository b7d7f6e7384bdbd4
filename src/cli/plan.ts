import { claimProcess, homeAt } from '../client/config/home.ts'
import { readManifests } from '../documents/read.ts'
import { formatChange, formatSummary } from '../plan/format.ts'
import { planOperator } from '../plan/plan.ts'
import { loadOperator } from '../project/load.ts'
import { findServices, loadServices } from '../project/load-services.ts'
import { findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { note, paint, print, progress, warn } from './output.ts'

interface Flags {
  readonly project?: string
  readonly kubeconfig?: string
  readonly context?: string
  readonly namespace?: readonly string[]
  readonly filename?: readonly string[]
  readonly services?: string
  readonly output: 'diff' | 'json'
}

export async function plan(object: string | undefined, flags: Flags): Promise<void> {
  const { kubeconfig, context, namespace: namespaces, filename, output } = flags
  const manifests = filename && (await readManifests(filename))
  if (manifests?.length === 0) throw new ConfigError(`There is no object in ${filename?.join(', ')}.`)
  claimProcess({ ...homeAt({ kubeconfig, context }), readOnly: true })
  const project = findProject(flags.project)
  const operator = await loadOperator(project)
  const services = flags.services === undefined ? [] : await loadServices(project, findServices(flags.services))
  const result = await progress(`Planning ${operator.name}`, () =>
    planOperator(operator, { kubeconfig, context, namespaces, object, manifests, services }),
  )
  if (output === 'json') print(JSON.stringify(result, null, 2))
  else for (const change of result.changes) print(`${coloured(await formatChange(change))}\n`)
  for (const warning of result.warnings) warn(warning)
  for (const error of result.errors) note(`${paint('red', 'error:', process.stderr)} ${error}`)
  if (output !== 'json') print(formatSummary(result))
  process.exitCode = result.errors.length > 0 ? 2 : result.changes.length > 0 ? 1 : 0
}

function coloured(text: string): string {
  return text
    .replace(/^.*/, (line) => paint('bold', line))
    .replace(/^- .*/gm, (line) => paint('red', line))
    .replace(/^\+ .*/gm, (line) => paint('green', line))
}
