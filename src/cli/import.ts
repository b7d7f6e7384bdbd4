import type { Command } from 'commander'
import type { Manifest } from '../documents/read.ts'
import { ConfigError } from '../resource/errors.ts'
import { print, progress } from './output.ts'
import { withExamples } from './program.ts'

interface ImportFlags {
  readonly out: string
  readonly fromCluster?: boolean
  readonly kubeconfig?: string
  readonly context?: string
}

export function register(program: Command): void {
  const command = program
    .command('import')
    .description("turn other projects' CRDs into typed kinds to own, watch or reconcile")
    .argument('<crd...>', 'YAML or JSON files, folders, or - for stdin; from a cluster, names of CRDs or API groups')
    .requiredOption('-o, --out <dir>', 'the folder for the modules, one for each CRD')
    .option('--from-cluster', "read the CRDs from the kubeconfig's cluster")
    .option('--kubeconfig <file>', 'the kubeconfig; implies --from-cluster')
    .option('--context <name>', "the kubeconfig's context; implies --from-cluster")
    .action(run)
  withExamples(
    command,
    'setpoint import cert-manager.crds.yaml --out src/kinds',
    'setpoint import --from-cluster certificates.cert-manager.io gateway.networking.k8s.io --out src/kinds',
    'helm template keda ./keda --include-crds | setpoint import - --out src/kinds',
  )
}

async function run(sources: string[], options: ImportFlags): Promise<void> {
  const { readManifests } = await import('../documents/read.ts')
  const { crdsIn } = await import('../schema/read-crds.ts')
  const { writeModules } = await import('../schema/import/write-modules.ts')
  const fromCluster = options.fromCluster ?? (options.kubeconfig ?? options.context) !== undefined
  const url = sources.find((source) => /^https?:\/\//.test(source))
  if (url) throw new ConfigError(`Cannot read ${url}: download it first, or pipe it to \`setpoint import -\`.`)
  const manifests = await progress('Reading CRDs', () =>
    fromCluster ? installedCrds(sources, options) : readManifests(sources),
  )
  for (const { path, exports } of await writeModules(crdsIn(manifests, sources), options.out)) {
    print(`${path}: ${exports.join(', ')}`)
  }
}

async function installedCrds(names: readonly string[], { kubeconfig, context }: ImportFlags): Promise<Manifest[]> {
  const { connect } = await import('../client/connect.ts')
  const { CustomResourceDefinition } = await import('../kinds/extension.ts')
  const client = await connect({ kubeconfig, context })
  try {
    const manifests: Manifest[] = []
    for (const name of names) {
      // A get first, so that a user who may not list CRDs can still import one by name.
      const exact = await client.find(CustomResourceDefinition, { name })
      const all = exact ? [] : await client.list(CustomResourceDefinition, { metadataOnly: true })
      const group = all.filter(({ metadata }) => metadata.name.replace(/^[^.]*\./, '') === name)
      if (!exact && group.length === 0) {
        throw new ConfigError(`${client.server} has no CRD or API group "${name}". \`kubectl get crds\` lists them.`)
      }
      const crds = exact
        ? [exact]
        : await Promise.all(group.map(({ metadata }) => client.get(CustomResourceDefinition, metadata)))
      manifests.push(...crds.map((crd) => ({ object: { ...crd, metadata: {} }, file: crd.metadata.name, line: 1 })))
    }
    return manifests
  } finally {
    await client.close()
  }
}
