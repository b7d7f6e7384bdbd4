import type { Client } from '../client/api.ts'
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding, SubjectAccessReview } from '../kinds/access.ts'
import { ServiceAccount } from '../kinds/core.ts'
import type { KubeObject, ObjectKey } from '../resource/object.ts'
import { untilNoProblem } from './poll.ts'

const WEEK = 7 * 24 * 3600

/** A bearer token of an existing ServiceAccount. */
export async function tokenFor(client: Client, { name, namespace }: ObjectKey): Promise<string> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { expirationSeconds: WEEK } }
  const call = { verb: 'create', kind: ServiceAccount, name, namespace, subresource: 'token', body } as const
  return (await client.call<{ status: { token: string } }>(call)).status.token
}

/** Waits until the bindings among some applied objects are in force: the authorizer reads them from a cache. */
export async function untilAuthorized(client: Client, applied: readonly KubeObject[]): Promise<void> {
  const check = async ({ kind, metadata }: KubeObject): Promise<void> => {
    const { roleRef, subjects } = await client.get(kind === 'RoleBinding' ? RoleBinding : ClusterRoleBinding, metadata)
    const { namespace } = metadata
    const account = subjects?.find((subject) => subject.kind === 'ServiceAccount')
    const role = await (roleRef.kind === 'Role'
      ? client.find(Role, { name: roleRef.name, namespace })
      : client.find(ClusterRole, { name: roleRef.name }))
    const rule = role?.rules?.findLast(({ resources }) => resources)
    if (!account || !rule) return
    const user = `system:serviceaccount:${account.namespace ?? namespace}:${account.name}`
    const [resource, subresource] = rule.resources?.[0]?.split('/') ?? []
    const [verb, group, name] = [rule.verbs[0], rule.apiGroups?.[0], rule.resourceNames?.[0]]
    const spec = { user, resourceAttributes: { namespace, verb, group, resource, subresource, name } }
    await untilNoProblem(async () => {
      const { status } = await client.create(SubjectAccessReview, { spec })
      return status?.allowed ? undefined : `the ${kind} ${metadata.name} has no effect`
    })
  }
  await Promise.all(applied.filter(({ kind }) => kind === 'RoleBinding' || kind === 'ClusterRoleBinding').map(check))
}
