import { claimProcess, homeFromFlags } from '../client/config/home.ts'
import { loadOperator } from '../project/load.ts'
import { findProject } from '../project/project.ts'

export async function run(args: string[], flags: { project?: string }): Promise<void> {
  const argv = args.filter((arg) => arg !== '--')
  claimProcess(homeFromFlags(argv))
  const operator = await loadOperator(findProject(flags.project))
  await operator.main(argv)
}
