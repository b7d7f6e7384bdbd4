import type { Kind, Scope } from '../resource/kind.ts'

type Declare = <K extends Kind>(apiVersion: string, kind: K['kind'], plural: string, subresource?: 'status') => K

function inScope(scope: Scope): Declare {
  return <K extends Kind>(apiVersion: string, kind: string, plural: string, subresource?: 'status'): K => {
    const [version = '', group = ''] = apiVersion.split('/').reverse()
    return { group, version, apiVersion, kind, plural, scope, hasStatus: subresource === 'status' } as K
  }
}

export const namespaced: Declare = inScope('Namespaced')
export const clusterScoped: Declare = inScope('Cluster')
