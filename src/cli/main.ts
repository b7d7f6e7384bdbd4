/** The `setpoint` command. Each command loads its heavy code inside its action, so that `--help` is instant. */
import { Command } from 'commander'
import { ownPackage } from '../project/project.ts'
import { register as add } from './add.ts'
import { register as build } from './build.ts'
import { register as cluster } from './cluster.ts'
import { register as compat } from './compat.ts'
import { register as dev } from './dev.ts'
import { register as generate } from './generate.ts'
import { register as importCrds } from './import.ts'
import { register as init } from './init.ts'
import { register as plan } from './plan.ts'
import { runProgram, withExamples } from './program.ts'
import { register as run } from './run.ts'
import { register as verify } from './verify.ts'

const commands: readonly ((program: Command) => void)[] = [
  init,
  add,
  importCrds,
  dev,
  verify,
  generate,
  compat,
  plan,
  build,
  run,
  cluster,
]

const program = new Command('setpoint')
  .description('Write, run and ship Kubernetes operators in TypeScript.')
  .version(ownPackage().version)
  .enablePositionalOptions()
  .exitOverride()
for (const register of commands) register(program)
withExamples(program, 'setpoint init my-operator', 'setpoint dev --help')
await runProgram(program, process.argv.slice(2))
