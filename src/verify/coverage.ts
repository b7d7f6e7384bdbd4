/** Says what a run of `verify` did not look at, so that "No findings" is not taken for more than it is. */
import * as builtIn from '../kinds/index.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import type { ProxiedRequest } from '../testing/proxy/proxy.ts'
import type { Baseline } from './baseline.ts'
import { changedKinds, distinct, parentKinds, type VerifyTarget } from './target.ts'
import type { Check } from './verification.ts'

/** Why a check that was asked for can have no case. */
export const NOTHING_TO_TRY: Readonly<Partial<Record<Check, string>>> = {
  repair: 'no scenario ends with a child made by apply',
  path: 'no sample of a kind from defineKind has a spec field that can change',
  convert: 'the operator declares no conversion',
}

/** Warns of each declared kind that no scenario brings into play. It needs a clean run of every scenario to tell. */
export function warnOfUnusedKinds({ operator, warn }: VerifyTarget, baselines: readonly Baseline[]): void {
  const runs = baselines.flatMap(({ firstRun }) => firstRun ?? [])
  if (runs.length < baselines.length) return
  const missingFrom = (seen: readonly { readonly kind: Kind }[], kinds: readonly Kind[]): Kind[] =>
    kinds.filter((kind) => !seen.some((each) => resourceName(each.kind) === resourceName(kind)))
  const loops = [...operator.controllers, ...operator.watchers]
  const declared = distinct(loops.flatMap(({ owns, writes }) => [...owns, ...writes.map(({ kind }) => kind)]))
  const objects = runs.flatMap(({ snapshots }) => snapshots.flatMap(({ things }) => things))
  const idle = missingFrom(objects, parentKinds(operator))
  for (const { kind } of idle)
    warn(`No scenario has any ${kind}, so its handlers never ran. Add a sample or a step that makes one.`)
  for (const { kind } of missingFrom(
    runs.flatMap(({ writes }) => writes.flat()),
    declared,
  ))
    warn(
      `The operator declares ${kind}, but writes none in any scenario, so no fault or edit met one. ` +
        'Add a sample or a step that needs one.',
    )
}

/** Warns of each custom kind that is written but not declared, as by `applyAll`. No run watches such a kind. */
export function warnOfUncomparedKinds({ operator, warn }: VerifyTarget, writes: readonly ProxiedRequest[]): void {
  const compared = changedKinds(operator)
  const builtInGroups = new Set(Object.values<Kind>(builtIn).map(({ group }) => group))
  for (const { group = '', resource } of writes)
    if (!builtInGroups.has(group) && !compared.some((kind) => kind.group === group && kind.plural === resource))
      warn(`The operator writes ${resource}.${group}, which no check compares. List that kind in a controller's owns.`)
}
