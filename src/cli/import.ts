import { connect } from '../client/connect.ts'
import { type Manifest, readManifests } from '../documents/read.ts'
import { CustomResourceDefinition } from '../kinds/extension.ts'
import { ConfigError } from '../resource/errors.ts'
import { writeModules } from '../schema/import/write-modules.ts'
import { crdsIn } from '../schema/read-crds.ts'
import { print, progress } from './output.ts'

interface ImportFlags {
  readonly out: string
  readonly fromCluster?: boolean
  readonly kubeconfig?: string
  readonly context?: string
}

export async function importCrds(sources: string[], options: ImportFlags): Promise<void> {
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
