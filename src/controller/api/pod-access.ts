import type { Client } from '../../client/api.ts'
import type { Pods } from '../../client/streams/api.ts'
import { createPods } from '../../client/streams/pods.ts'
import { Pod } from '../../kinds/core.ts'
import { ConfigError, TerminalError } from '../../resource/errors.ts'
import { isJsonObject } from '../../resource/json.ts'
import type { Access } from './access.ts'
import { WaitingError } from './errors.ts'
import { type Limits, limitsProblem, type PodAccess, type PodRight, unknownOption } from './uses.ts'

/** A WebSocket upgrade is a GET, and from Kubernetes 1.35 the server asks for `create` as well. */
const GRANTS: Readonly<Record<PodRight, Pick<Access, 'subresource' | 'verbs'>>> = {
  exec: { subresource: 'exec', verbs: ['get', 'create'] },
  logs: { subresource: 'log', verbs: ['get'] },
  portForward: { subresource: 'portforward', verbs: ['get', 'create'] },
}

/**
 * Declares what a handler may do inside pods, for the option `pods`. Each right is `true`, or limited to `namespaces` or `names`.
 * It grants nothing on the Pod objects themselves.
 *
 * @example
 * ```ts
 * const reloader = defineController(Site, {
 *   pods: podAccess({ exec: { names: ['web-0'] }, logs: true }),
 *   async reconcile(site, { pods }) {
 *     await pods.exec('web-0', ['nginx', '-s', 'reload'])
 *   },
 * })
 * ```
 */
export function podAccess<Right extends PodRight>(rights: Readonly<Record<Right, true | Limits>>): PodAccess<Right> {
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot declare access to pods: ${problem}.`)
  }
  if (!isJsonObject(rights)) refuse('give an object such as { exec: true }')
  const unknown = unknownOption(rights, Object.keys(GRANTS))
  if (unknown) refuse(unknown)
  const access = (Object.keys(rights) as Right[]).map((right): Access => {
    const given: true | Limits = rights[right]
    if (given !== true && !isJsonObject(given)) refuse(`${right} must be true, or have "namespaces" or "names"`)
    const limits: Limits = given === true ? {} : given
    const problem = unknownOption(limits, ['namespaces', 'names']) ?? limitsProblem(Pod, limits)
    return problem ? refuse(`in ${right}, ${problem}`) : { kind: Pod, ...GRANTS[right], ...limits }
  })
  return { access, bind: (client, namespace) => bind(client, namespace, Object.keys(rights)) }
}

function bind(client: Client, namespace: string | undefined, rights: readonly string[]): Pods {
  // An administrator's kubeconfig, as under `plan`, would allow what RBAC is going to refuse.
  const checked = client.intercept({
    stream(call, next) {
      const [right = ''] = Object.entries(GRANTS).find(([, each]) => each.subresource === call.subresource) ?? []
      if (rights.includes(right)) return next(call)
      throw new TerminalError(`Cannot use pods/${call.subresource}: add "${right}: true" to podAccess().`)
    },
  })
  return createPods(checked, { namespace, notRun: (message) => new WaitingError(message) })
}
