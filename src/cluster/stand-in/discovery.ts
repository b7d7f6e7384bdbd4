import { get } from 'node:https'
import { json } from 'node:stream/consumers'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { Access } from '../credentials.ts'

/** What the stand-in needs to know of its API server. */
export interface ServerFacts {
  /** Such as 34, for Kubernetes 1.34. */
  readonly minor: number
  /** Each kind that can be watched and deleted, at its preferred version. */
  readonly kinds: readonly Kind[]
}

interface Group {
  readonly versions: readonly { readonly groupVersion: string }[]
}

interface Resource {
  readonly name: string
  readonly kind: string
  readonly namespaced: boolean
  readonly verbs: readonly string[]
}

/** Asks the server, so that the kinds of a Kubernetes newer than this code are collected too. */
export async function discoverServer(access: Access): Promise<ServerFacts> {
  const { minor } = await read<{ minor: string }>(access, '/version')
  const { groups } = await read<{ groups: Group[] }>(access, '/apis')
  const kinds = new Map<string, Kind>()
  // A group lists its preferred version first.
  for (const apiVersion of ['v1', ...groups.flatMap(({ versions }) => versions.map((each) => each.groupVersion))]) {
    const [version = '', group = ''] = apiVersion.split('/').reverse()
    // These are the core group's Events under a second name.
    if (group === 'events.k8s.io') continue
    const { resources } = await read<{ resources: Resource[] }>(access, `/${group ? 'apis' : 'api'}/${apiVersion}`)
    for (const { name: plural, kind, namespaced, verbs } of resources) {
      const key = resourceName({ group, plural })
      if (kinds.has(key) || !verbs.includes('watch') || !verbs.includes('delete')) continue
      const hasStatus = resources.some(({ name }) => name === `${plural}/status`)
      kinds.set(key, {
        group,
        version,
        apiVersion,
        kind,
        plural,
        hasStatus,
        scope: namespaced ? 'Namespaced' : 'Cluster',
      })
    }
  }
  return { minor: parseInt(minor), kinds: [...kinds.values()] }
}

function read<T>({ server, ca, token }: Access, path: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${token}` }
    get(server + path, { ca, headers, agent: false, signal: AbortSignal.timeout(60_000) }, (response) => {
      if (response.statusCode === 200) return resolve(json(response) as Promise<T>)
      reject(new Error(`The local cluster answered ${response.resume().statusCode} for ${path}.`))
    }).on('error', reject)
  })
}
