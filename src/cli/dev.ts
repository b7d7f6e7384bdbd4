import { type Command, Option } from 'commander'
import type { DevFlags } from './dev/develop.ts'
import { repeated, withExamples } from './program.ts'

export function register(program: Command): void {
  const command = program
    .command('dev')
    .summary('run the operator on a local cluster, and reload it on save')
    .description(
      'Start a local cluster, run the operator as its own ServiceAccount, apply samples/, and print a line for each ' +
        'reconcile. Saving a file reloads the operator and keeps the cluster. KUBECONFIG is never used by itself.',
    )
    .option(
      '-C, --project <dir>',
      "an operator's folder; repeat it to run several (default: the current one)",
      repeated,
    )
    .option('--kubeconfig <file>', 'use this cluster in place of a local one')
    .option('--context <name>', 'use this context of your kubeconfig in place of a local cluster')
    .option('--webhook-url <url>', 'where that cluster reaches the webhooks on this machine')
    .option('--webhook-bind-address <address>', 'where they listen (default: :9443 with --webhook-url)')
    .option('--no-samples', 'do not apply samples/')
    .addOption(
      new Option('--log-level <level>', "the operator's own log")
        .choices(['debug', 'info', 'warn', 'error', 'silent'])
        .default('info'),
    )
    .action(async (flags: DevFlags) => {
      const { develop } = await import('./dev/develop.ts')
      await develop(flags)
    })
  withExamples(command, 'setpoint dev', 'setpoint dev --context kind-kind --no-samples')
}
