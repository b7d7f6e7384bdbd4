import type { OperatorDeclaration } from '../operator/declaration.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type Crd, crdOf } from '../schema/crd.ts'
import { conversionOf } from '../webhook/configuration.ts'
import { groupVersions, type Versions } from '../webhook/conversion/conversion.ts'
import { type InstallOptions, webhookInstall } from './manifest.ts'

/** A kind that is only read or watched is someone else's to install, even if it came from `defineKind`. */
function ownKinds({ controllers, watchers, webhooks, kinds = [] }: OperatorDeclaration): Versions[] {
  const used = [...controllers, ...watchers].flatMap(({ kind, owns }) => [kind, ...owns])
  const all = [...used.filter(({ optional }) => !optional), ...kinds, ...webhooks.map(({ kind }) => kind)]
  return groupVersions(all, webhooks).sort((a, b) => (resourceName(a.storage) < resourceName(b.storage) ? -1 : 1))
}

/** The storage version of each kind whose CRD the operator installs. */
export function definedKinds(operator: OperatorDeclaration): Kind[] {
  return ownKinds(operator).map(({ storage }) => storage)
}

export function crdsOf(operator: OperatorDeclaration, options: InstallOptions = {}): Crd[] {
  const loops = [...operator.controllers, ...operator.watchers]
  return ownKinds(operator).map((own) =>
    crdOf(own.versions, {
      conversion: conversionOf(webhookInstall(operator, options), own),
      reconciled: loops.some(
        ({ kind, conditions }) => resourceName(kind) === resourceName(own.storage) && conditions !== false,
      ),
    }),
  )
}
