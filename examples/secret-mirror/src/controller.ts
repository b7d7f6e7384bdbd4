/**
 * Leaves no registration behind, wherever the operator crashes.
 *
 * A namespace enters status as Pending before the registry hears of it, and leaves only once the registry has
 * forgotten it. A copy is made before it is registered, and deleted after it is unregistered.
 */
import { type ContextWith, defineController, type ObjectOf, type StatusOf, watching } from 'setpoint'
import { Namespace, Secret } from 'setpoint/kinds'
import { callRegistry } from './registry.ts'
import { SecretMirror } from './secret-mirror.ts'

type Mirror = ObjectOf<typeof SecretMirror>
type MirrorContext = ContextWith<{ parent: typeof SecretMirror; owns: typeof Secret; reads: typeof Namespace }>
type States = Map<string, 'Pending' | 'Registered'>

export const secretMirrorController = defineController(SecretMirror, {
  owns: [Secret],
  watches: [Namespace, watching(Secret, { metadataOnly: true })],

  // Each namespace has an `attempt` of its own, so that a bad one does not hold up the others.
  async reconcile(mirror, context) {
    const { apply, attempt, children, get, remove, setStatus } = context
    const { name } = mirror.metadata
    const source = await get(Secret, mirror.spec.source)
    const selected = await selectedNamespaces(mirror, context)
    const states = statesOf(mirror, children(Secret))

    const leaving = [...states.keys()].filter((namespace) => !selected.has(namespace))
    const joining: string[] = []
    if (source) {
      for (const namespace of selected)
        await attempt(async () => {
          await apply(Secret, { namespace, name }, { type: source.type, data: source.data }, { recreate: 'cascade' })
          if (states.get(namespace) !== 'Registered') joining.push(namespace)
        })
    }

    for (const namespace of [...joining, ...leaving]) states.set(namespace, 'Pending')
    await setStatus(statusOf(states))

    for (const namespace of joining)
      await attempt(async () => {
        await callRegistry('PUT', { namespace, name }, context)
        states.set(namespace, 'Registered')
      })
    for (const namespace of leaving)
      await attempt(async () => {
        await callRegistry('DELETE', { namespace, name }, context)
        states.delete(namespace)
      })

    // Not prune(): a copy stays while it may be registered, and while its source is missing.
    for (const { metadata } of children(Secret)) {
      const { namespace } = metadata
      if (!selected.has(namespace) && !states.has(namespace)) await attempt(() => remove(Secret, { namespace, name }))
    }

    const message = `There is no Secret ${mirror.spec.source.namespace}/${mirror.spec.source.name}.`
    await setStatus(statusOf(states), source ? undefined : { ready: false, reason: 'SourceMissing', message })
  },

  // The copies are children, so Kubernetes deletes them once this has returned.
  async finalize(mirror, context) {
    const { name } = mirror.metadata
    for (const namespace of statesOf(mirror, context.children(Secret)).keys())
      await callRegistry('DELETE', { namespace, name }, context)
  },
})

async function selectedNamespaces({ metadata, spec }: Mirror, { list }: MirrorContext): Promise<Set<string>> {
  const namespaces = await list(Namespace, { labels: spec.namespaceSelector })
  const selected = new Set(namespaces.filter((it) => !it.metadata.deletionTimestamp).map((it) => it.metadata.name))
  // There, the copy would be the source itself.
  if (metadata.name === spec.source.name) selected.delete(spec.source.namespace)
  return selected
}

/** A restore from backup drops status. Any copy may then be registered. */
function statesOf({ status }: Mirror, copies: readonly ObjectOf<typeof Secret>[]): States {
  if (status?.copies) return new Map(status.copies.map(({ namespace, state }) => [namespace, state]))
  return new Map(copies.map(({ metadata }) => [metadata.namespace, 'Pending']))
}

function statusOf(states: States): StatusOf<typeof SecretMirror> {
  const copies = [...states].map(([namespace, state]) => ({ namespace, state }))
  copies.sort((a, b) => (a.namespace < b.namespace ? -1 : 1))
  return { copies, registered: copies.filter(({ state }) => state === 'Registered').length }
}
