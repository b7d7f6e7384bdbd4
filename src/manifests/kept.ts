/** Deleting a CRD deletes every object of its kind, and deleting a Namespace everything in it. No tool may do that in passing. */
import type { InstallObject } from './manifest.ts'

/** Argo CD and Flux prune what leaves their source, as a CRD does when its install moves to another tool. */
const BY_GITOPS = {
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
}

/** Marks a CRD or a Namespace to be kept, and gives any other object as it is. */
export function kept(object: InstallObject, more: Readonly<Record<string, string>> = {}): InstallObject {
  if (object.kind !== 'CustomResourceDefinition' && object.kind !== 'Namespace') return object
  const annotations = { ...object.metadata.annotations, ...BY_GITOPS, ...more }
  return { ...object, metadata: { ...object.metadata, annotations } }
}
