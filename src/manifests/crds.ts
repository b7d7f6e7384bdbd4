import { type CrdPlan, crdPlans } from '../webhook/manifests.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type Crd, crdOf } from '../schema/crd.ts'
import type { InstallOptions } from './manifest.ts'
import { webhookInstall } from './webhooks.ts'

/** A kind that is only read or watched is someone else's to install, even if it came from `defineKind`. */
function plansOf(operator: OperatorDeclaration, options: InstallOptions): CrdPlan[] {
  const { controllers, watchers, kinds = [] } = operator
  const used = [...controllers, ...watchers].flatMap(({ kind, owns }) => [kind, ...owns])
  const plans = crdPlans([...used.filter(({ optional }) => !optional), ...kinds], webhookInstall(operator, options))
  return plans.sort((a, b) => (resourceName(a.storage) < resourceName(b.storage) ? -1 : 1))
}

/** The storage version of each kind whose CRD the operator installs. */
export function definedKinds(operator: OperatorDeclaration): Kind[] {
  return plansOf(operator, {}).map(({ storage }) => storage)
}

export function crdsOf(operator: OperatorDeclaration, options: InstallOptions = {}): Crd[] {
  const loops = [...operator.controllers, ...operator.watchers]
  return plansOf(operator, options).map(({ storage, versions, conversion }) =>
    crdOf([storage, ...versions.filter(({ version }) => version !== storage.version)], {
      conversion,
      reconciled: loops.some(
        ({ kind, conditions }) => resourceName(kind) === resourceName(storage) && conditions !== false,
      ),
    }),
  )
}
