import { ConfigError } from '../resource/errors.ts'
import { resourceName } from '../resource/kind.ts'
import { groupVersions, type Versions } from '../webhook/conversion/conversion.ts'
import type { OperatorDeclaration } from './declaration.ts'

/** A kind that is only read or watched is someone else's to install, even if it came from `defineKind`. */
export function ownKinds({ controllers, watchers, webhooks, kinds = [] }: OperatorDeclaration): Versions[] {
  const used = [...controllers, ...watchers].flatMap(({ kind, owns }) => [kind, ...owns])
  const all = [...used.filter(({ optional }) => !optional), ...kinds, ...webhooks.map(({ kind }) => kind)]
  return groupVersions(all, webhooks).sort((a, b) => (resourceName(a.storage) < resourceName(b.storage) ? -1 : 1))
}

/** Refuses versions that make no CRD, and names that two kinds of a group share, since only one would be served. */
export function checkKinds(operator: OperatorDeclaration): void {
  const taken = new Map<string, string>()
  for (const { storage, versions } of ownKinds(operator)) {
    const { group, kind, plural } = storage
    const shortNames = versions.flatMap(({ definition }) => definition?.shortNames ?? [])
    for (const name of new Set([kind, `${kind}List`, plural, kind.toLowerCase(), ...shortNames])) {
      const other = taken.get(`${group} ${name}`)
      if (other)
        throw new ConfigError(
          `Cannot serve both ${other} and ${resourceName(storage)} as "${name}". Rename one of them.`,
        )
      taken.set(`${group} ${name}`, resourceName(storage))
    }
  }
}
