import type { Command } from 'commander'
import { findProject } from '../project/project.ts'
import { projectOption, withExamples } from './program.ts'

export function register(program: Command): void {
  const command = program
    .command('run')
    .summary('run the operator from source against a cluster')
    .description(
      'Run the operator from source, as its bundle would run, with your own credentials. ' +
        'It installs nothing: apply install/crds.yml first. `setpoint run -- --help` lists the flags.',
    )
    .argument('[flags...]', "the operator's flags, such as --kubeconfig, --context and --namespace")
    .addOption(projectOption())
    .allowUnknownOption()
    .action(async (args: string[], flags: { project?: string }) => {
      const [{ loadOperator }, { claimProcess, homeFromFlags }] = await Promise.all([
        import('../project/load.ts'),
        import('../client/config/home.ts'),
      ])
      const argv = args.filter((arg) => arg !== '--')
      claimProcess(homeFromFlags(argv))
      const operator = await loadOperator(findProject(flags.project))
      await operator.main(argv)
    })
  withExamples(command, 'setpoint run --context staging --namespace team-a')
}
