import { type Command, Option } from 'commander'
import { findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { note, paint, print, progress, warn } from './output.ts'
import { failsWith, projectOption, repeated, withExamples } from './program.ts'

interface Flags {
  readonly project?: string
  readonly kubeconfig?: string
  readonly context?: string
  readonly namespace?: readonly string[]
  readonly filename?: readonly string[]
  readonly output: 'diff' | 'json'
}

export function register(program: Command): void {
  const command = program
    .command('plan')
    .summary('show what this version would change in a cluster')
    .description(
      'Run the handlers once against a live cluster, with your own credentials and every write a server-side dry run, ' +
        'and print a diff for each object. Exits with 0 for no changes, 1 for changes and 2 for an error.',
    )
    .argument('[kind/name]', 'plan for this object alone')
    .addOption(projectOption())
    .option('--kubeconfig <file>', 'the kubeconfig (default: as for kubectl)')
    .option('--context <name>', "the kubeconfig's context (default: the current one)")
    .option('-n, --namespace <name>', 'look only here; repeatable (default: everywhere)', repeated)
    .option(
      '-f, --filename <path>',
      'try a manifest that is not applied yet: a file, a folder or -; repeatable',
      repeated,
    )
    .addOption(new Option('-o, --output <format>', 'how to print it').choices(['diff', 'json']).default('diff'))
    .action(run)
  withExamples(
    failsWith(command, 2),
    'setpoint plan --context production',
    'setpoint plan site/blog -n team-a',
    'setpoint plan -f samples/site.yaml -o json',
  )
}

async function run(object: string | undefined, flags: Flags): Promise<void> {
  const { kubeconfig, context, namespace: namespaces, filename, output } = flags
  const [{ loadOperator }, { readManifests }, { planOperator }, { formatChange, formatSummary }] = await Promise.all([
    import('../project/load.ts'),
    import('../documents/read.ts'),
    import('../plan/plan.ts'),
    import('../plan/format.ts'),
  ])
  const manifests = filename && (await readManifests(filename))
  if (manifests?.length === 0) throw new ConfigError(`There is no object in ${filename?.join(', ')}.`)
  const { claimProcess, homeAt } = await import('../client/config/home.ts')
  claimProcess({ ...homeAt({ kubeconfig, context }), readOnly: true })
  const operator = await loadOperator(findProject(flags.project))
  const plan = await progress(`Planning ${operator.name}`, () =>
    planOperator(operator, { kubeconfig, context, namespaces, object, manifests }),
  )
  if (output === 'json') print(JSON.stringify(plan, null, 2))
  else for (const change of plan.changes) print(`${coloured(await formatChange(change))}\n`)
  for (const warning of plan.warnings) warn(warning)
  for (const error of plan.errors) note(`${paint('red', 'error:', process.stderr)} ${error}`)
  if (output !== 'json') print(formatSummary(plan))
  process.exitCode = plan.errors.length > 0 ? 2 : plan.changes.length > 0 ? 1 : 0
}

function coloured(text: string): string {
  return text
    .replace(/^.*/, (line) => paint('bold', line))
    .replace(/^- .*/gm, (line) => paint('red', line))
    .replace(/^\+ .*/gm, (line) => paint('green', line))
}
