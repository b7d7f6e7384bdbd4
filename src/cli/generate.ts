import { type Command, Option } from 'commander'
import { projectOption, repeated, withExamples } from './program.ts'
import type { GenerateFlags } from './install-files.ts'

export function register(program: Command): void {
  const command = program
    .command('generate')
    .summary('write the CRDs, RBAC and Deployment to install/')
    .description(
      'Write install/crds.yml, operator.yml and kustomization.yaml from the declarations. ' +
        'The choices below are saved in package.json, so later runs need no flags.',
    )
    .addOption(projectOption())
    .option('--check', 'write nothing, and exit 1 if a file is out of date')
    .option('--image <ref>', "the operator's image (default: <name>:dev)")
    .option('--namespace <name>', 'the namespace that it runs in (default: <name>-system)')
    .option(
      '--watch-namespace <name>',
      'watch only this namespace, with Roles and no ClusterRole; repeatable',
      repeated,
    )
    .addOption(new Option('--all-namespaces', 'watch every namespace again').conflicts('watchNamespace'))
    .option('--helm', 'also write a Helm chart to install/chart')
    .option('--no-helm', 'remove the chart again')
    .action(async (flags: GenerateFlags) => {
      const { generate } = await import('./install-files.ts')
      await generate(flags)
    })
  withExamples(
    command,
    'setpoint generate --image registry.example.com/sites:1.0 --helm',
    'setpoint generate --namespace team-a --watch-namespace team-a',
    'setpoint generate --check',
  )
}
