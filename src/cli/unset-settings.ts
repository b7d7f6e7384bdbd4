/** An operator stops at its start without a required setting. Without a word from us, that shows only as a crashing pod. */
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { servicesIn } from '../operator/services.ts'
import { settingsOf } from '../services/settings.ts'

/** What to tell a person whose operator.yml lacks some required settings, if it does. */
export function unsetSettings(operator: OperatorDeclaration, manifests: string = ''): string | undefined {
  const words = new Set(manifests.split(/[^\w-]+/))
  // Any variable may come from a whole Secret or ConfigMap.
  if (words.has('envFrom')) return undefined
  const unset = servicesIn(operator)
    .flatMap((service) => settingsOf(operator.name, service))
    .filter(({ isRequired }) => isRequired)
    .filter(({ flag, variable }) => ![`--${flag}`, variable, `${variable}_FILE`].some((word) => words.has(word)))
  if (unset.length === 0) return undefined
  return [
    "The operator does not start without these settings. Set them in its deployment(), with a Kustomize patch, or in the chart's values:",
    ...unset.map(({ variable }) => variable),
  ].join('\n  ')
}
