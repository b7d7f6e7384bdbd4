/**
 * The process that holds one version of an author's operator. Their crashes, leaks and endless loops end with it.
 * It starts before it is needed and imports the SDK meanwhile, which is what makes a reload quick.
 */
import { crdsOf } from '../../manifests/crds.ts'
import { installObjects } from '../../manifests/install.ts'
import type { InstallObject, InstallOptions } from '../../manifests/manifest.ts'
import type { Operator } from '../../operator/define-operator.ts'
import type { RunningOperator, StartOptions } from '../../operator/options.ts'
import { importOperator } from '../../project/import-operator.ts'
import type { ServiceOverride } from '../../services/service.ts'
import { surviveClosedPipes } from '../output.ts'
import { describeFailure } from '../program.ts'
import { reporter } from './report-line.ts'

/** What an operator needs in the cluster. */
export interface Loaded {
  readonly name: string
  readonly crds: readonly InstallObject[]
  readonly objects: readonly InstallObject[]
  readonly hasWebhooks: boolean
}

/** What the parent may ask, each at most once and in this order. */
export interface Requests {
  warm(modules: readonly string[]): Promise<void>
  load(request: { file: string; install: InstallOptions; services?: string }): Promise<Loaded>
  start(options: StartOptions): Promise<RunningOperator['urls']>
  ready(_: null): Promise<void>
  stop(_: null): Promise<void>
}

export type WorkerMessage =
  { readonly line: string } | { readonly answers: keyof Requests; readonly value?: unknown; readonly failure?: string }

let operator: Operator | undefined
let overrides: ServiceOverride[] = []
let running: Promise<RunningOperator> | undefined

function send(message: WorkerMessage): void {
  process.send?.(message, undefined, undefined, () => {})
}

const requests: Requests = {
  async warm(modules) {
    await Promise.allSettled(modules.map((url) => import(url)))
  },
  async load({ file, install, services }) {
    operator = await importOperator(file)
    if (services)
      overrides = await (await import('../../project/load-services.ts')).loadServices(process.cwd(), services)
    const [crds, objects] = [crdsOf(operator, install), installObjects(operator, install)]
    return { name: operator.name, crds, objects, hasWebhooks: operator.webhooks.length > 0 }
  },
  async start(options) {
    running = operator?.start({
      ...options,
      services: overrides,
      wholeProcess: true,
      ...reporter(options.logLevel, (line) => send({ line })),
    })
    const started = await running
    started?.stopped.catch((error: unknown) => {
      console.error(describeFailure(error))
      process.exit(1)
    })
    return started?.urls ?? {}
  },
  ready: async () => (await running)?.ready(),
  stop: async () => (await running)?.stop(),
}

surviveClosedPipes()
// Ctrl-C reaches the whole process group. The parent decides the order of stopping.
process.on('SIGINT', () => {})
process.on('disconnect', () => process.exit())
process.on('message', ({ name, argument }: { name: keyof Requests; argument: never }) => {
  requests[name](argument).then(
    (value) => send({ answers: name, value }),
    (error: unknown) => send({ answers: name, failure: describeFailure(error) }),
  )
})
