/** Fills in aggregated ClusterRoles, such as `admin` and `view`, and the Secrets that ask for a ServiceAccount's token. */
import { ClusterRole } from '../../kinds/access.ts'
import { Secret, ServiceAccount } from '../../kinds/core.ts'
import { sortedJson } from '../../resource/json.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import { tokenFor } from '../service-account.ts'
import { type Controller, controllerFor, isSame } from './controller.ts'

const ACCOUNT = 'kubernetes.io/service-account.name'

export const aggregatedRoles: Controller = controllerFor(
  ClusterRole,
  { watches: [ClusterRole] },
  async ({ metadata: { name }, aggregationRule, rules: before }, { client, objects }) => {
    if (!aggregationRule) return
    const others = objects
      .list(ClusterRole)
      .filter(({ metadata }) => metadata.name !== name)
      .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    const all = (aggregationRule.clusterRoleSelectors ?? [])
      .flatMap((selector) => others.filter(({ metadata }) => matchesLabels(requirementsOf(selector), metadata.labels)))
      .flatMap((role) => role.rules ?? [])
    const rules = [...new Map(all.map((rule) => [sortedJson(rule), rule])).values()]
    const options = { force: true, fieldManager: 'clusterrole-aggregation-controller' }
    if (!isSame(before, rules)) await client.apply(ClusterRole, { metadata: { name }, rules }, options)
  },
)

export const tokenSecrets: Controller = controllerFor(Secret, {}, async ({ metadata }, { client, ca }) => {
  const { namespace, annotations: { [ACCOUNT]: name } = {} } = metadata
  if (!name) return
  // Only the metadata of Secrets is watched.
  const secret = await client.get(Secret, metadata)
  if (secret.type !== 'kubernetes.io/service-account-token' || secret.data?.token) return
  const account = await client.find(ServiceAccount, { name, namespace })
  if (!account) return client.delete(Secret, metadata, { uid: metadata.uid })
  return client.patch(Secret, metadata, {
    metadata: { uid: metadata.uid, annotations: { 'kubernetes.io/service-account.uid': account.metadata.uid } },
    stringData: { token: await tokenFor(client, account.metadata), namespace, 'ca.crt': ca },
  })
})
