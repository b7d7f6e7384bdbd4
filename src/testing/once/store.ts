/** What stands behind `store(kind)` in `reconcileOnce`. A write is noted, and changes no given object. */
import type { Call } from '../../client/api.ts'
import { ApiError } from '../../client/errors.ts'
import { createStore, type Store } from '../../client/store.ts'
import { describe } from '../../controller/api/report.ts'
import { cloneJson, fieldOf } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { KubeObject, ObjectKey } from '../../resource/object.ts'
import type { IntendedWrite } from './api.ts'
import { completed, type GivenObjects, type Refuse } from './objects.ts'

export function recordingStore(
  kind: Kind,
  objects: GivenObjects,
  record: (kind: Kind, write: Omit<IntendedWrite, 'kind'>) => void,
  refuse: Refuse,
): Store<Kind> {
  const home = objects.parent.metadata.namespace
  const keyOf = ({ name = '', namespace }: Partial<ObjectKey>): ObjectKey =>
    kind.scope === 'Cluster' ? { name } : { namespace: namespace ?? home ?? 'default', name }
  // A store's replies are the caller's to change.
  const copy = (object: object): KubeObject => cloneJson(object) as KubeObject
  const find = (key: Partial<ObjectKey>): KubeObject | undefined => {
    const entry = objects.find(kind, keyOf(key))
    return entry && copy(entry.object)
  }

  function answer(call: Call): KubeObject {
    const { verb, subresource, body = {} } = call
    const prefix = fieldOf(fieldOf(body, 'metadata'), 'generateName')
    const key = keyOf({ namespace: call.namespace, name: call.name ?? (typeof prefix === 'string' ? prefix : '') })
    const found = call.name === undefined ? undefined : find(key)
    const fail = (code: number, reason: string, why: string): never => {
      const target = { verb, resource: resourceName(kind), ...key }
      throw new ApiError(`Cannot ${verb} ${describe(kind, key)}: ${why}.`, target, { code, reason })
    }
    if (verb === 'get' && subresource)
      refuse(`only an API server can answer a read of "${subresource}". Use testOperator`)
    const mayCreate = (verb === 'create' || verb === 'apply') && !subresource
    if (!found && !mayCreate) fail(404, 'NotFound', 'it is not among the given objects')
    if (found && mayCreate && verb === 'create') fail(409, 'AlreadyExists', 'it is among the given objects')
    if (verb !== 'get') record(kind, { verb, ...key, subresource, body })
    if (found && (verb === 'get' || verb === 'patch')) return found
    return copy(subresource ? body : completed(kind, key, body, objects.now))
  }

  // Only the test can vouch for the link from a kind to its objects' type.
  const client: Parameters<typeof createStore>[0] = {
    call: async <T>(call: Call) => answer(call) as T,
    find: async (_, key) => find(key),
    list: async (_, selection) => objects.list(kind, selection).map(({ object }) => copy(object)),
    async delete(_, key, options) {
      record(kind, { verb: 'delete', ...keyOf(key), options })
      return find(key) !== undefined
    },
  }
  return createStore(client, kind, { namespace: home })
}
