import type { Command } from 'commander'
import { withExamples } from './program.ts'
import type { InitFlags } from './scaffold/create-project.ts'

export function register(program: Command): void {
  const command = program
    .command('init')
    .summary('make a new operator project')
    .description('Make a small working operator, named after its folder. It never overwrites a file.')
    .argument('<dir>', 'the folder, which is created if need be')
    .option('--kind <Kind>', 'the name of its first kind', 'Site')
    .option('--group <domain>', 'the API group, a domain that you control (default: <name>.example.com)')
    .action(async (dir: string, flags: InitFlags) => {
      const { createProject } = await import('./scaffold/create-project.ts')
      await createProject(dir, flags)
    })
  withExamples(command, 'setpoint init sites', 'setpoint init cache-operator --kind Cache --group acme.io')
}
