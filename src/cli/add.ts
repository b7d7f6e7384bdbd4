import type { Command } from 'commander'
import { projectOption, withExamples } from './program.ts'
import type { AddKindFlags } from './scaffold/add-kind.ts'

export function register(program: Command): void {
  const add = program.command('add').description('add a kind to the operator')
  const command = add
    .command('kind')
    .summary('add a kind, wired in, with a sample and a test')
    .description(
      'Add a kind with a controller, or with what the flags name. It is wired into src/operator.ts, ' +
        'gets a sample and a test, and install/ is generated again.',
    )
    .argument('<Kind>', 'its name, in CamelCase')
    .addOption(projectOption())
    .option('--controller', 'with a controller (default, if no other is named)')
    .option('--watcher', 'with a watcher: add, update and delete callbacks')
    .option('--validator', 'with a validating webhook')
    .option('--mutator', 'with a mutating webhook')
    .option('--group <domain>', "the API group (default: that of the operator's other kinds)")
    .option('--version <version>', 'the API version', 'v1')
    .option('--plural <name>', 'its plural (default: the English one, in lower case)')
    .action(async (kind: string, flags: AddKindFlags) => {
      const { addKind } = await import('./scaffold/add-kind.ts')
      await addKind(kind, flags)
    })
  for (const each of [add, command])
    withExamples(each, 'setpoint add kind Backup', 'setpoint add kind Ticket --watcher --validator')
}
