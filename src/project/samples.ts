import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { type Manifest, type ManifestObject, readManifests } from '../documents/read.ts'
import { errorAt } from '../documents/text.ts'

/** What `kubectl get -o yaml` adds, and another cluster would refuse or misread. */
function withoutServerFields({ status: _, metadata = {}, ...object }: ManifestObject): ManifestObject {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, selfLink, ...written } = metadata
  const { ownerReferences, deletionTimestamp, deletionGracePeriodSeconds, ...own } = written
  return { ...object, metadata: uid === undefined ? written : own }
}

/** The objects in a project's samples/ folder, by file name, with namespaces and CRDs first. */
export async function readSamples(project: string): Promise<Manifest[]> {
  const folder = join(project, 'samples')
  const names = existsSync(folder) ? await readdir(folder) : []
  // Editors keep their lock and swap files under names that start with a dot.
  const files = names.filter((name) => /^(?!\.|kustomization\.).*\.(ya?ml|json)$/i.test(name)).sort()
  return readSampleFiles(files.map((name) => relative('.', join(folder, name))))
}

/** The same, from any files. */
export async function readSampleFiles(paths: readonly string[]): Promise<Manifest[]> {
  const samples = await readManifests(paths)
  const rank = ({ object }: Manifest): number =>
    ['Namespace', 'CustomResourceDefinition'].includes(object.kind) ? 0 : 1
  return samples
    .map((sample) => {
      const { object, file, line } = sample
      if (typeof object.metadata?.name !== 'string' || !object.metadata.name)
        throw errorAt(file, line, `this ${object.kind} needs metadata.name, as text.`)
      return { ...sample, object: withoutServerFields(object) }
    })
    .sort((a, b) => rank(a) - rank(b))
}
